#include "gdalplugin/vrt/resampled.h"

#include "gdalplugin/support/memory.h"
#include "gdalplugin/vrt/bands.h"
#include "gdalplugin/vrt/dry_run.h"

typedef struct {
    DryRun dry_run;
    const BandReads *asked;
    GDALDatasetH dataset;
    GDALRasterBandH *bands; /* of `dataset`, which has the pixels */
    int *numbers;
    HostBuffer buffer; /* that GDAL would fill; its pages are not touched */

    Reads reads;
    Member *members;
    Placement *placements;
    int bands_seen; /* of the window at hand */
} Listening;

static bool samplings_equal(const Sampling *a, const Sampling *b)
{
    return a->offset == b->offset && a->size == b->size && a->exact_offset == b->exact_offset &&
           a->exact_size == b->exact_size && a->pixels == b->pixels;
}

/* Any other band may be closed by the time that the job runs, and its pixels changed on their way.
 */
static bool is_band_or_overview(GDALRasterBandH band, GDALRasterBandH of)
{
    for (int level = 0; band != of && level < gdal.GDALGetOverviewCount(of); level++)
        if (gdal.GDALGetOverview(of, level) == band)
            return true;
    return band == of;
}

/* The first window sets the members, and the first band of each window its geometry. */
static bool note_read(DryRun *run, const Reads *read, const HostBuffer *buffer)
{
    Listening *listening = (Listening *)run;
    Reads *all = &listening->reads;
    const Geometry *geometry = &read->placements[0].geometry;
    Placement *placement = &listening->placements[all->placement_count];
    const int first = listening->bands_seen;
    if (first + read->member_count > all->member_count ||
        buffer->data != host_buffer_at(&listening->buffer, 0, 0, first) ||
        !window_equal(buffer->area, listening->buffer.area) ||
        buffer->type != listening->buffer.type)
        return false;
    if (first == 0)
        placement->geometry = *geometry;
    if (first == 0 && all->placement_count == 0) {
        all->method = read->method;
        all->result = read->result;
    }
    bool agrees = read->method == all->method && read->result == all->result &&
                  samplings_equal(&placement->geometry.x, &geometry->x) &&
                  samplings_equal(&placement->geometry.y, &geometry->y);
    for (int i = 0; i < read->member_count; i++) {
        Member *member = &listening->members[listening->bands_seen++];
        if (all->placement_count == 0 &&
            is_band_or_overview(read->members[i].band, listening->bands[first + i]))
            *member = read->members[i];
        agrees &=
            member->band == read->members[i].band && member->together == read->members[i].together;
    }
    return agrees;
}

/* As VRTSimpleSource::RasterIO and DatasetRasterIO. False if the source adds nothing to the window.
 */
static bool find_read(const VrtSource *source, Window window, Window *from,
                      GDALRasterIOExtraArg *extra, Window *to)
{
    bool failed = false;
    *extra = (GDALRasterIOExtraArg){.nVersion = 1,
                                    .eResampleAlg = algorithm_of_method(source->method),
                                    .bFloatingPointWindowValidity = TRUE};
#define REQUEST                                                                                    \
    source->object, window.x, window.y, window.width, window.height, window.width, window.height
#define RESULTS                                                                                    \
    &extra->dfXOff, &extra->dfYOff, &extra->dfXSize, &extra->dfYSize, &from->x, &from->y,          \
        &from->width, &from->height, &to->x, &to->y, &to->width, &to->height, &failed
    const int reads = internals.source_window
                          ? internals.source_window(REQUEST, (int)extra->eResampleAlg, RESULTS)
                          : internals.old_source_window(REQUEST, RESULTS);
#undef REQUEST
#undef RESULTS
    *to = window_moved(*to, window.x, window.y);
    return reads;
}

static bool listen_to_window(Listening *listening, const VrtSource *source, Window window)
{
    const BandSet *set = &listening->asked->set;
    GDALRasterIOExtraArg extra;
    Window from = {0};
    Window to = {0};
    if (!find_read(source, window, &from, &extra, &to))
        return true;
    HostBuffer *buffer = &listening->buffer;
    *buffer = host_buffer_planar(buffer->data, (Window){0, 0, to.width, to.height}, set->count,
                                 listening->asked->type);
    listening->bands_seen = 0;
    const int at_once = asks_one_by_one(set->asking) ? 1 : set->count;
    CPLErr result = CE_None;
    for (int i = 0; result == CE_None && i < set->count; i += at_once) {
        void *data = host_buffer_at(buffer, 0, 0, i);
        const GDALDataType type = (GDALDataType)buffer->type;
        result =
            set->asking == ASK_BANDS
                ? gdal.GDALRasterIOEx(listening->bands[i], GF_Read, from.x, from.y, from.width,
                                      from.height, data, to.width, to.height, type, 0, 0, &extra)
                : gdal.GDALDatasetRasterIOEx(
                      listening->dataset, GF_Read, from.x, from.y, from.width, from.height, data,
                      to.width, to.height, type, at_once, listening->numbers + i, 0, 0, 0, &extra);
    }
    Placement *placement = &listening->placements[listening->reads.placement_count++];
    placement->x = to.x;
    placement->y = to.y;
    return result == CE_None && listening->bands_seen == set->count;
}

static bool listen_to_windows(Listening *listening, const VrtSource *source, const Tiling *met)
{
    CallFrame frame;
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    call_enter(&frame, CALL_DRY_RUN, NULL, &listening->dry_run);
    bool is_resampled = true;
    for (int i = 0; is_resampled && i < tiling_count(met); i++)
        is_resampled = listen_to_window(listening, source, tiling_tile(met, i));
    call_leave(&frame);
    error_trap_end(&trap);
    return is_resampled;
}

static bool fill_a_rectangle(const Reads *reads)
{
    Window all = {0};
    size_t pixels = 0;
    for (int i = 0; i < reads->placement_count; i++) {
        all = window_union(all, placement_window(&reads->placements[i]));
        pixels += window_pixels(placement_window(&reads->placements[i]));
    }
    return pixels > 0 && pixels == window_pixels(all);
}

static Window outer_window(const double exact[4], Window within)
{
    const double left = fmax(floor(exact[0]), within.x);
    const double top = fmax(floor(exact[1]), within.y);
    return (Window){(int)left, (int)top,
                    (int)(fmin(ceil(exact[0] + exact[2]), within.x + within.width) - left),
                    (int)(fmin(ceil(exact[1] + exact[3]), within.y + within.height) - top)};
}

/* A dry run may really read, and some drivers tell of a failure only once. */
static bool bears_a_dry_run(GDALRasterBandH band)
{
    return read_freedom(band) == READ_FREELY || object_is(band, "VRTWarpedRasterBand");
}

Node *resampled_node(Graph *graph, const VrtSource *source, const BandReads *reads)
{
    const BandSet *set = &reads->set;
    if (!reads->windows || source->method == RESAMPLE_NEAREST ||
        source->method == RESAMPLE_METHOD_COUNT || source->masked || source->uses_mask)
        return graph_refuse(graph,
                            "a VRT's source is off its grid, so its pixels depend on the request");
    if (!job_may_resample_on_cpu(graph->job, (double)window_pixels(reads->area)) &&
        job_lacks_gpu(graph->job))
        return graph_refuse(graph, job_lacks_gpu(graph->job));
    GDALDatasetH listed = dataset_of_bands(set->bands, set->count);
    const Tiling met = tiling_around(reads->windows, outer_window(source->to, reads->area));
    const size_t count = (size_t)set->count;
    Listening listening = {
        {.resample = note_read},
        reads,
        listed ? hold_for_graph(graph, listed) : NULL,
        graph_alloc(graph, count, sizeof(GDALRasterBandH)),
        graph_alloc(graph, count, sizeof(int)),
        .members = graph_alloc(graph, count, sizeof(Member)),
        .placements = graph_alloc(graph, (size_t)tiling_count(&met) + 1, sizeof(Placement))};
    if (!listening.dataset || !listening.bands || !listening.numbers || !listening.members ||
        !listening.placements)
        return graph_refuse(graph, "a resampled source cannot be kept open");
    for (size_t i = 0; i < count; i++) {
        listening.numbers[i] = gdal.GDALGetBandNumber(set->bands[i]);
        listening.bands[i] = gdal.GDALGetRasterBand(listening.dataset, listening.numbers[i]);
        if (!listening.bands[i] || !bears_a_dry_run(listening.bands[i]))
            return graph_refuse(graph, "a resampled source must be read in stock's order");
    }
    listening.reads = (Reads){.members = listening.members,
                              .member_count = set->count,
                              .placements = listening.placements};
    const size_t most_pixels = window_pixels(tiling_largest(&met));
    listening.buffer.data = bytes_unset(most_pixels * count * (size_t)pixel_size(reads->type));
    const bool is_resampled = listening.buffer.data && listen_to_windows(&listening, source, &met);
    free(listening.buffer.data);
    if (!is_resampled || !fill_a_rectangle(&listening.reads))
        return graph_refuse(graph,
                            "GDAL does not resample a VRT's source in one way for all of it");
    return reads_node(graph, &listening.reads, false, node_of_bands);
}
