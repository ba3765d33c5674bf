/* The VRT is read swath by swath as stock would read it, but the resampled reads that result are
 * only noted. If they fill each swath and nothing alters their pixels afterwards, they are the
 * whole copy, and can run at once. Otherwise stock's loop goes ahead, and meets the hooks as usual.
 */
#include "gdalplugin/ops/resample/whole_copy.h"

#include <stdlib.h>

#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/io/band_io.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/io/vrt_description.h"
#include "gdalplugin/ops/resample/input.h"
#include "gdalplugin/ops/resample/session.h"
#include "gdalplugin/ops/resample/source_window.h"

enum { MARKS = 3 };

typedef struct {
    const WholeCopy *copy;
    Session *session;
    Swaths swaths;
    int bands;
    HostBuffer decoy; /* for the swath at hand, laid out as stock's */
    uint64_t marks[MARKS];

    Reads reads;
    Member *members;
    Placement *placements;
    GDALRasterBandH *targets;

    int swath, bands_seen; /* of the rehearsal */
    bool spoilt, read_failed;

    bool performed;
    Choice choice;
    RunResult result;
    Progress progress;
} Rehearsal;

/* Values that any rounding, clamping or masking of the buffer would change. */
static void make_marks(Rehearsal *rehearsal)
{
    const PixelType type = rehearsal->decoy.type;
    const double values[MARKS] = {pixel_highest(type), pixel_lowest(type), 77.3};
    for (int i = 0; i < MARKS; i++)
        store_sample(type, rehearsal->marks, (size_t)i, values[i]);
}

static size_t marks_size(const Rehearsal *rehearsal)
{
    const size_t pixels = window_pixels(rehearsal->decoy.area);
    return (pixels < MARKS ? pixels : MARKS) * (size_t)pixel_size(rehearsal->decoy.type);
}

static bool is_next_in_swath(const Rehearsal *rehearsal, const Request *request)
{
    const HostBuffer *decoy = &rehearsal->decoy;
    const HostBuffer *buffer = &request->buffer;
    const int sources_asked = source_window_count();
    return sources_asked <= 1 && (sources_asked == 1 || rehearsal->bands_seen > 0) &&
           buffer->bands <= rehearsal->bands - rehearsal->bands_seen &&
           buffer->data == host_buffer_at(decoy, 0, 0, rehearsal->bands_seen) &&
           buffer->type == decoy->type && buffer->pixel_space == decoy->pixel_space &&
           buffer->line_space == decoy->line_space &&
           (buffer->bands == 1 || buffer->band_space == decoy->band_space) &&
           window_equal(buffer->area, decoy->area);
}

/* The first swath sets the members, and the first band of each swath its geometry. */
static bool note(Rehearsal *rehearsal, const Request *request)
{
    const Reads *reads = &request->reads;
    const Window swath = tiling_tile(&rehearsal->swaths.tiling, rehearsal->swath);
    Placement *placement = &rehearsal->placements[rehearsal->swath];
    if (rehearsal->bands_seen == 0)
        *placement = (Placement){reads->placements[0].geometry, swath.x, swath.y};
    if (rehearsal->bands_seen == 0 && rehearsal->swath == 0) {
        rehearsal->reads.method = reads->method;
        rehearsal->reads.result = reads->result;
    }
    bool agrees = reads->method == rehearsal->reads.method &&
                  reads->result == rehearsal->reads.result &&
                  geometry_equal(&placement->geometry, &reads->placements[0].geometry);
    for (int i = 0; i < reads->member_count; i++, rehearsal->bands_seen++) {
        Member *member = &rehearsal->members[rehearsal->bands_seen];
        if (rehearsal->swath == 0)
            *member = reads->members[i];
        agrees &= member->band == reads->members[i].band &&
                  member->together == reads->members[i].together;
        memcpy(host_buffer_at(&rehearsal->decoy, 0, 0, rehearsal->bands_seen), rehearsal->marks,
               marks_size(rehearsal));
    }
    return agrees;
}

/* Failing a read that goes anywhere else keeps its unfilled buffer out of the block cache. */
static CPLErr record(void *context, const Request *request)
{
    Rehearsal *rehearsal = context;
    /* Choosing now lets CUDA start during the rest of the rehearsal. */
    rehearsal->spoilt = rehearsal->spoilt || !is_next_in_swath(rehearsal, request) ||
                        !note(rehearsal, request) ||
                        (rehearsal->swath == 0 &&
                         session_choose(rehearsal->session, &request->reads) != CHOICE_PLUGIN);
    return rehearsal->spoilt ? CE_Failure : CE_None;
}

/* Whether these bands were all noted, and still bear their marks. */
static bool is_unaltered(const Rehearsal *rehearsal, int first, int count)
{
    bool unaltered =
        !rehearsal->spoilt && rehearsal->bands_seen == first + count && source_window_count() == 0;
    for (int band = first; unaltered && band < first + count; band++)
        unaltered = memcmp(host_buffer_at(&rehearsal->decoy, 0, 0, band), rehearsal->marks,
                           marks_size(rehearsal)) == 0;
    return unaltered;
}

static bool read_swath(Rehearsal *rehearsal, int swath, Interceptor interceptor)
{
    HostBuffer *decoy = &rehearsal->decoy;
    const Window window = tiling_tile(&rehearsal->swaths.tiling, swath);
    const int together = rehearsal->swaths.interleaved ? rehearsal->bands : 1;
    decoy->area = (Window){0, 0, window.width, window.height};
    decoy->line_space = decoy->pixel_space * window.width;
    decoy->band_space = rehearsal->swaths.interleaved ? decoy->line_space * window.height : 0;
    bool succeeded = true;
    rehearsal->session->interceptor = interceptor;
    rehearsal->session->interceptor_context = rehearsal;
    for (int number = 1; succeeded && number <= rehearsal->bands; number += together) {
        rehearsal->read_failed =
            gdal.GDALDatasetRasterIOEx(
                rehearsal->copy->source, GF_Read, window.x, window.y, window.width, window.height,
                host_buffer_at(decoy, 0, 0, number - 1), window.width, window.height,
                (GDALDataType)decoy->type, together, together == 1 ? &number : NULL,
                decoy->pixel_space, decoy->line_space, decoy->band_space, NULL) != CE_None;
        succeeded = !rehearsal->read_failed &&
                    (interceptor != record || is_unaltered(rehearsal, number - 1, together));
    }
    rehearsal->session->interceptor = NULL;
    return succeeded;
}

/* A read that needs no resampling is really made, and a driver may report its failure only once. */
static bool rehearse(Rehearsal *rehearsal)
{
    ErrorLog log = ERROR_LOG_INITIALIZER;
    ErrorTrap trap;
    error_trap_begin(&trap, &log);
    gdal.CPLErrorReset();
    bool plain = true;
    for (int swath = 0; plain && swath < rehearsal->reads.placement_count; swath++) {
        rehearsal->swath = swath;
        rehearsal->bands_seen = 0;
        source_window_count();
        plain = read_swath(rehearsal, swath, record);
    }
    if (rehearsal->read_failed && !rehearsal->spoilt && gdal.CPLGetLastErrorType() >= CE_Failure)
        rehearsal->choice = CHOICE_ERROR;
    error_trap_end(&trap);
    error_log_replay(&log, rehearsal->choice == CHOICE_ERROR ? CE_Failure : CE_None);
    return plain;
}

/* Compares handles only, because a noted one may have been closed since. */
static bool members_belong_to(const Rehearsal *rehearsal, GDALDatasetH dataset)
{
    const int count = dataset ? gdal.GDALGetRasterCount(dataset) : 0;
    for (int i = 0; i < rehearsal->bands; i++) {
        int tried = 0;
        while (tried < count && gdal.GDALGetRasterBand(dataset, (i + tried) % count + 1) !=
                                    rehearsal->members[i].band)
            tried++;
        if (tried == count)
            return false;
    }
    return true;
}

/* Runs inside a read of the VRT: only then is the source certain to stay open. */
static CPLErr perform(void *context, const Request *request)
{
    Rehearsal *rehearsal = context;
    Session *session = rehearsal->session;
    GDALRasterBandH band = request->reads.members[0].band;
    if (rehearsal->performed)
        return CE_None;
    rehearsal->performed = true;
    if (!members_belong_to(rehearsal, gdal.GDALGetBandDataset(band)) ||
        must_read_as_stock(band, request->reads.method))
        return CE_None;
    session->busy = true;
    rehearsal->choice = session_choose(session, &rehearsal->reads);
    if (rehearsal->choice == CHOICE_PLUGIN)
        rehearsal->result = rising_progress(0, NULL, &rehearsal->progress)
                                ? reads_run(&session->job, &rehearsal->reads, rehearsal->targets,
                                            NULL, &rehearsal->progress)
                                : RUN_CANCELLED;
    session->busy = false;
    return CE_None;
}

static CPLErr conclude(Rehearsal *rehearsal)
{
    Job *job = &rehearsal->session->job;
    WholeCopy again = *rehearsal->copy;
    job_count(job, "runs", 1);
    switch (rehearsal->result) {
    case RUN_DONE: job->pixels += window_pixels(rehearsal->swaths.tiling.area); return CE_None;
    case RUN_CANCELLED: return whole_copy_interrupted();
    case RUN_WRITE_FAILED: return CE_Failure;
    case RUN_ABANDONED: break;
    }
    rehearsal->session->choice = CHOICE_STOCK;
    again.progress = rising_progress;
    again.progress_arg = &rehearsal->progress;
    return job_result_of_stock(job, whole_copy_by_stock(&again));
}

static bool prepare(Rehearsal *rehearsal)
{
    GDALDatasetH destination = rehearsal->copy->destination;
    const Tiling *tiling = &rehearsal->swaths.tiling;
    const size_t bands = (size_t)rehearsal->bands;
    const PixelType type = band_type(gdal.GDALGetRasterBand(destination, 1));
    const GSpacing size = pixel_size(type);
    const size_t plane = window_pixels(tiling_tile(tiling, 0)) * (size_t)size;
    if (plane == 0 || pixel_is_complex(type))
        return false;
    rehearsal->decoy =
        (HostBuffer){.data = calloc(rehearsal->swaths.interleaved ? bands : 1, plane),
                     .bands = rehearsal->bands,
                     .type = type,
                     .pixel_space = size};
    rehearsal->members = calloc(bands, sizeof(Member));
    rehearsal->targets = calloc(bands, sizeof(GDALRasterBandH));
    rehearsal->placements = calloc((size_t)tiling_count(tiling), sizeof(Placement));
    rehearsal->reads = (Reads){.members = rehearsal->members,
                               .member_count = rehearsal->bands,
                               .placements = rehearsal->placements,
                               .placement_count = tiling_count(tiling)};
    if (!rehearsal->decoy.data || !rehearsal->members || !rehearsal->targets ||
        !rehearsal->placements)
        return false;
    make_marks(rehearsal);
    for (int i = 0; i < rehearsal->bands; i++) {
        rehearsal->targets[i] = gdal.GDALGetRasterBand(destination, i + 1);
        if (band_type(rehearsal->targets[i]) != type)
            return false;
    }
    return true;
}

static bool take_in_session(Session *session, const WholeCopy *copy, CPLErr *result)
{
    Rehearsal rehearsal = {.copy = copy,
                           .session = session,
                           .bands = gdal.GDALGetRasterCount(copy->source),
                           .choice = CHOICE_STOCK,
                           .progress = {copy->progress, copy->progress_arg, 0}};
    if (whole_copy_swaths(copy, &rehearsal.swaths) && prepare(&rehearsal) && rehearse(&rehearsal))
        read_swath(&rehearsal, 0, perform);
    if (rehearsal.choice != CHOICE_STOCK)
        *result = rehearsal.choice == CHOICE_PLUGIN ? conclude(&rehearsal) : CE_Failure;
    free(rehearsal.decoy.data);
    free(rehearsal.members);
    free(rehearsal.targets);
    free(rehearsal.placements);
    return rehearsal.choice != CHOICE_STOCK;
}

bool take_resampled_copy(const WholeCopy *copy, CPLErr *result)
{
    /* Verification compares request by request, so it needs stock's loop. */
    const Options options = options_read();
    if (options.mode == MODE_OFF || options.verify || !vrt_only_resamples(copy->source))
        return false;
    Session *session = session_current();
    if (session && session->copied == copy->source)
        return take_in_session(session, copy, result);

    Session own;
    session_begin(&own, copy->source);
    if (!take_in_session(&own, copy, result))
        *result = whole_copy_by_stock(copy);
    session_end(&own);
    return true;
}
