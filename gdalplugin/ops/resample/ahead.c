#include "gdalplugin/ops/resample/ahead.h"

#include <stdlib.h>

#include "gdalplugin/io/band_io.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/ops/resample/input.h"
#include "gdalplugin/ops/resample/source_window.h"
#include "gdalplugin/support/system.h"

/* What one run should make and read, and what all stores together may hold. */
#define RUN_OUTPUT_BYTES (48 * MIB)
#define RUN_SOURCE_BYTES (512 * MIB)
#define MOST_STORED_BYTES host_allowance(384 * MIB)

enum { MAX_STREAMS = 32, MOST_WASTED_RUNS = 3 };

typedef struct {
    uint64_t turn; /* when it was last asked for; 0 for never */
    bool together;
    int slot; /* its band in the store, from 1; 0 for none */
} Demand;

/* The requests to one dataset. */
typedef struct {
    /* A pool of open files may reuse a handle for another file, so the name counts too. */
    GDALDatasetH dataset;
    char *name;
    ResampleMethod method;
    PixelType result;
    bool hopeless;
    uint64_t last_use;

    Window window; /* of the latest request; the turn counts its changes */
    uint64_t turn;
    Tiling cells; /* of no columns until a pattern shows */
    Demand *demands;
    int band_count;

    Placement *placements; /* for the stored cells */
    int first_cell, cell_count;
    HostBuffer store;
    int turns_served, wasted_runs;
} Stream;

struct Ahead {
    Window area;
    uint64_t clock;
    Stream streams[MAX_STREAMS];
};

Ahead *ahead_open(Window area)
{
    Ahead *ahead = calloc(1, sizeof *ahead);
    if (ahead)
        ahead->area = area;
    return ahead;
}

static size_t stored_bytes(const Stream *stream)
{
    return stream->store.data ? host_buffer_bytes(&stream->store) : 0;
}

static void empty_store(Stream *stream)
{
    free(stream->store.data);
    free(stream->placements);
    stream->store.data = NULL;
    stream->placements = NULL;
    stream->cell_count = 0;
}

static void stream_close(Stream *stream)
{
    empty_store(stream);
    free(stream->demands);
    free(stream->name);
    *stream = (Stream){0};
}

void ahead_close(Ahead *ahead)
{
    for (int i = 0; ahead && i < MAX_STREAMS; i++)
        stream_close(&ahead->streams[i]);
    free(ahead);
}

/* The request's stream, if need be in place of the one unused for longest. May be NULL. */
static Stream *stream_of(Ahead *ahead, const Reads *request)
{
    GDALDatasetH dataset = dataset_of_bands(&request->members[0].band, 1);
    if (!dataset)
        return NULL;
    const char *name = gdal.GDALGetDescription(dataset);
    Stream *oldest = ahead->streams;
    for (Stream *stream = ahead->streams; stream < ahead->streams + MAX_STREAMS; stream++) {
        if (stream->dataset == dataset && stream->method == request->method &&
            stream->result == request->result && strcmp(stream->name, name) == 0)
            return stream;
        if (stream->last_use < oldest->last_use)
            oldest = stream;
    }
    stream_close(oldest);
    *oldest = (Stream){.dataset = dataset,
                       .name = strdup(name),
                       .method = request->method,
                       .result = request->result,
                       .band_count = gdal.GDALGetRasterCount(dataset)};
    oldest->demands = calloc((size_t)oldest->band_count, sizeof(Demand));
    if (oldest->name && oldest->demands)
        return oldest;
    stream_close(oldest);
    return NULL;
}

static Demand *demand_for(const Stream *stream, const Member *member)
{
    return &stream->demands[gdal.GDALGetBandNumber(member->band) - 1];
}

/* The number of the cell that is exactly `window`, or -1. */
static int cell_number(const Tiling *cells, Window window)
{
    if (cells->columns == 0 || !window_holds(cells->area, window))
        return -1;
    const int number = tiling_index(cells, window.x, window.y);
    return window_equal(tiling_tile(cells, number), window) ? number : -1;
}

/* Two successive windows make a pattern if both are cells of the size of the first. */
static void observe(Stream *stream, Window area, const Reads *request, Window window)
{
    if (!window_equal(window, stream->window)) {
        if (cell_number(&stream->cells, window) < 0 && stream->turn > 0) {
            const Tiling cells = tiling_make(area, stream->window.width, stream->window.height);
            if ((int64_t)cells.columns * cells.rows <= INT32_MAX &&
                cell_number(&cells, stream->window) >= 0 && cell_number(&cells, window) >= 0) {
                empty_store(stream);
                stream->cells = cells;
            }
        }
        stream->window = window;
        stream->turn++;
        stream->turns_served++;
    }
    for (int i = 0; i < request->member_count; i++) {
        const Member *member = &request->members[i];
        Demand *demand = demand_for(stream, member);
        const int slot = demand->together == member->together ? demand->slot : 0;
        *demand = (Demand){stream->turn, member->together, slot};
    }
}

static bool copy_out(const Stream *stream, const Reads *request, int cell, const HostBuffer *buffer)
{
    const int index = cell - stream->first_cell;
    if (index < 0 || index >= stream->cell_count ||
        !geometry_equal(&stream->placements[index].geometry, &request->placements[0].geometry))
        return false;
    const int first_slot = demand_for(stream, &request->members[0])->slot;
    bool consecutive = true;
    for (int i = 0; i < request->member_count; i++) {
        const int slot = demand_for(stream, &request->members[i])->slot;
        if (slot == 0)
            return false;
        consecutive &= slot == first_slot + i;
    }
    const Placement *placement = &stream->placements[index];
    HostBuffer from = stream->store;
    HostBuffer to = *buffer;
    from.area = to.area;
    from.bands = to.bands = consecutive ? request->member_count : 1;
    for (int i = 0; i < request->member_count; i += to.bands) {
        const int band = demand_for(stream, &request->members[i])->slot - 1;
        from.data = host_buffer_at(&stream->store, placement->x, placement->y, band);
        to.data = host_buffer_at(buffer, 0, 0, i);
        host_buffer_copy(&to, &from);
    }
    return true;
}

/* The bands asked for at this window or the one before, which are given their slots. */
static int list_members(Stream *stream, Member *members)
{
    int count = 0;
    for (int i = 0; i < stream->band_count; i++) {
        Demand *demand = &stream->demands[i];
        demand->slot = 0;
        if (demand->turn > 0 && demand->turn + 1 >= stream->turn) {
            members[count++] =
                (Member){gdal.GDALGetRasterBand(stream->dataset, i + 1), demand->together};
            demand->slot = count;
        }
    }
    return count;
}

/* Predicts whole rows of cells, from that of `cell` on, and returns the window that they fill. */
static Window predict(Stream *stream, const Reads *request, const Origin *origin, int cell,
                      int bands)
{
    const Tiling *cells = &stream->cells;
    const Geometry *sample = &request->placements[0].geometry;
    const double row_bytes =
        (double)cells->area.width * cells->tile_height * bands * pixel_size(stream->result);
    const double shrinkage =
        sample->x.exact_size * sample->y.exact_size / sample->x.pixels / sample->y.pixels;
    const double affordable = fmin(RUN_OUTPUT_BYTES, RUN_SOURCE_BYTES / shrinkage) / row_bytes;
    const int row = cell / cells->columns;
    const int count = (int)fmin(ceil(affordable), cells->rows - row) * cells->columns;

    Window filled = {0};
    stream->first_cell = row * cells->columns;
    stream->placements = calloc((size_t)count, sizeof(Placement));
    for (; stream->placements && stream->cell_count < count; stream->cell_count++) {
        Placement *placement = &stream->placements[stream->cell_count];
        *placement = source_window_predict(
            origin, tiling_tile(cells, stream->first_cell + stream->cell_count));
        filled = window_union(filled, placement_window(placement));
    }
    return filled;
}

/* Drops the stores that the copy has gone past, and then allocates within what is left. */
static bool allocate_store(Ahead *ahead, Stream *stream, Window window, int bands)
{
    size_t total = 0;
    for (Stream *other = ahead->streams; other < ahead->streams + MAX_STREAMS; other++) {
        if (other != stream && other->store.area.y + other->store.area.height <= window.y)
            empty_store(other);
        total += stored_bytes(other);
    }
    const size_t bytes = window_pixels(window) * (size_t)bands * (size_t)pixel_size(stream->result);
    void *data = bytes > 0 && total + bytes <= MOST_STORED_BYTES ? malloc(bytes) : NULL;
    stream->store = host_buffer_packed(data, window, bands, stream->result);
    return data != NULL;
}

/* RUN_DONE also if there is nothing worth running; the store is then empty. */
static RunResult refill(Ahead *ahead, Stream *stream, Job *job, const Reads *request,
                        const Origin *origin, int cell)
{
    stream->wasted_runs += stream->store.data && stream->turns_served < 2;
    stream->turns_served = 0;
    empty_store(stream);
    Member *members = calloc((size_t)stream->band_count, sizeof *members);
    if (!members)
        return RUN_DONE;
    Reads reads = {stream->method, stream->result, members, list_members(stream, members), NULL, 0};
    const Window window = predict(stream, request, origin, cell, reads.member_count);
    reads.placements = stream->placements;
    reads.placement_count = stream->cell_count;

    RunResult result = RUN_DONE;
    stream->hopeless = stream->wasted_runs >= MOST_WASTED_RUNS || reads_unsupported(&reads) ||
                       must_read_as_stock(members[0].band, stream->method) ||
                       !allocate_store(ahead, stream, window, reads.member_count);
    if (!stream->hopeless) {
        result = reads_run(job, &reads, NULL, &stream->store, NULL);
        job_count(job, "runs", 1);
    }
    if (stream->hopeless || result != RUN_DONE)
        empty_store(stream);
    free(members);
    return result;
}

bool ahead_serve(Ahead *ahead, Job *job, const Reads *request, const HostBuffer *buffer,
                 bool *abandoned)
{
    Origin origin;
    Stream *stream = source_window_origin(&request->placements[0].geometry, &origin)
                         ? stream_of(ahead, request)
                         : NULL;
    if (!stream)
        return false;
    stream->last_use = ++ahead->clock;
    observe(stream, ahead->area, request, origin.window);
    const int cell = cell_number(&stream->cells, origin.window);
    if (cell < 0 || stream->hopeless)
        return false;
    if (copy_out(stream, request, cell, buffer))
        return true;
    *abandoned = refill(ahead, stream, job, request, &origin, cell) != RUN_DONE;
    return copy_out(stream, request, cell, buffer);
}
