#include "gdalplugin/ops/warp/run.h"

#include <stdlib.h>

#include "cuda/warp/output.h"
#include "gdalplugin/ops/coordinates/smoothness.h"
#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/support/system.h"
#include "gdalplugin/ops/warp/estimate.h"
#include "gdalplugin/ops/warp/piece.h"
#include "gdalplugin/ops/warp/sources.h"
#include "gdalplugin/ops/warp/chunk_setup.h"

/* Below this, transforming every point costs less than asking PROJ about the operation. */
#define LEAST_PIXELS_FOR_CURVES 1000000
#define MOST_TRACED_BYTES host_allowance(256 * MIB)

/* `mode` is left out because the last bit of a weight can decide its ties. */
static bool may_fit_curves(const WarpRun *run)
{
    const WarpSetup *setup = run->setup;
    return !setup->transformer.approximated && setup->precision == 0 &&
           setup->args.method != WARP_MODE && setup->args.method != WARP_SUM &&
           chunk_pixels(run->chunks, run->chunk_count) >= LEAST_PIXELS_FOR_CURVES &&
           run->job->options.fits_coordinates && transformer_is_smooth(&setup->transformer);
}

/* While CUDA starts: coordinates, and decoding. */
static bool prepare_unit(void *context, Lane *lane, int index)
{
    WarpRun *run = context;
    const WarpUnit *unit = &run->units[index];
    const bool traces =
        run->setup->args.method != WARP_SUM && run->traced_bytes < MOST_TRACED_BYTES;
    for (int i = 0; i < unit->piece_count; i++) {
        Piece *piece = &run->pieces[unit->first_piece + i];
        const Chunk *chunk = &run->chunks[piece->chunk];
        if (window_is_empty(chunk->source))
            continue;
        Traced *traced =
            traces ? trace_piece(run, lane, chunk, piece->window, run->fits_curves) : NULL;
        if (traced)
            run->traced_bytes +=
                2 * (span_list_bytes(&traced->lists[0]) + span_list_bytes(&traced->lists[1]));
        piece->traced = traced;
        if (!run->enough_read_ahead &&
            !source_read_ahead(run->shared_sources.data, lane, chunk->source))
            run->enough_read_ahead = true;
    }
    return traces || !run->enough_read_ahead;
}

static bool replaces_every_sample(const WarpRun *run, const WarpUnit *unit)
{
    const bool alpha_stays = run->setup->destination_alpha.band && run->empty_keeps_alpha;
    size_t covered = 0;
    for (int i = 0; i < unit->piece_count; i++) {
        const Piece *piece = &run->pieces[unit->first_piece + i];
        if (!alpha_stays || !window_is_empty(run->chunks[piece->chunk].source))
            covered += window_pixels(piece->window);
    }
    return run->starts_fresh && covered == window_pixels(unit->window);
}

static bool compute_unit(void *context, Lane *lane, int index)
{
    WarpRun *run = context;
    const WarpSetup *setup = run->setup;
    const WarpUnit *unit = &run->units[index];
    if (!warp_sources_await(run, lane, run->pieces[unit->first_piece].chunk))
        return false;
    const size_t bands = (size_t)setup->args.bands;
    const bool has_nodata = setup->has_source_nodata || setup->args.destination.has_nodata;
    const BandNodata *nodata =
        has_nodata ? lane_send(lane, setup->nodata, bands * sizeof *nodata) : NULL;
    const size_t pixel_bytes = bands * (size_t)pixel_size(setup->type);
    const bool replaces = replaces_every_sample(run, unit);
    const Raster canvas =
        replaces ? lane_alloc_raster(lane, unit->window, canvas_bands(setup), setup->type)
                 : sink_read(run->sink, lane, unit->window);
    const unsigned char *first = setup->initial;
    const void *initial = NULL;
    if (replaces && memcmp(first, first + 1, pixel_bytes - 1) == 0)
        lane_fill(lane, canvas.samples, *first, raster_bytes(&canvas));
    else if (run->starts_fresh)
        initial = lane_send(lane, first, pixel_bytes);
    for (int i = 0; i < unit->piece_count; i++)
        if (!lane_ok(lane) || !compute_piece(run, lane, &run->pieces[unit->first_piece + i],
                                             &canvas, nodata, initial))
            return false;
    return sink_write(run->sink, lane, &canvas);
}

static int CPL_STDCALL pass_on_progress(double complete, const char *message, void *context)
{
    WarpRun *run = context;
    const GDALWarpOptions *options = run->setup->options;
    run->progress_reached = complete;
    return !options->pfnProgress || options->pfnProgress(complete, message, options->pProgressArg);
}

static bool plan(WarpRun *run)
{
    run->states = calloc((size_t)run->chunk_count, sizeof *run->states);
    run->fits_curves = may_fit_curves(run);
    /* In a thumbnail, one pixel takes much of the source. */
    job_limit_lanes(run->job, MAX_LANES,
                    1.5 * largest_pixel_bytes(run->setup, run->chunks, run->chunk_count));
    if (!run->sink || !run->states || !warp_sources_plan(run))
        return false;
    Window area = {0, 0, 0, 0};
    for (int chunk = 0; chunk < run->chunk_count; chunk++) {
        chunk_setup_plan(run, chunk);
        area = window_union(area, run->chunks[chunk].destination);
    }
    if (run->unit_count > 1 && run->job->lanes > 1)
        transformer_allow_copies(&run->setup->transformer, area);
    return true;
}

RunResult warp_run(WarpRun *run)
{
    pthread_mutex_init(&run->lock, NULL);
    pthread_cond_init(&run->surveyed, NULL);
    run->progress_reached = run->progress.base;
    if (!plan(run)) {
        job_decline(run->job, OUT_OF_HOST_MEMORY);
        return RUN_ABANDONED;
    }
    const Plan units = {
        .unit_count = run->unit_count,
        .context = run,
        .compute = compute_unit,
        .prepare = run->reads_chunks ? NULL : prepare_unit,
        .progress = pass_on_progress,
        .progress_arg = run,
        .progress_base = run->progress.base,
        .progress_scale = run->progress.scale,
        .done = run->done,
    };
    const RunResult result = pass_on_progress(run->progress.base, "", run)
                                 ? pipeline_run(run->job, &units)
                                 : RUN_CANCELLED;
    if (result == RUN_CANCELLED)
        error_cancelled();
    /* From here on the count is of pieces that are not in the sink. */
    for (int chunk = 0; chunk < run->chunk_count; chunk++)
        run->states[chunk].unfinished_pieces = 0;
    for (int i = 0; i < run->piece_count; i++)
        run->states[run->pieces[i].chunk].unfinished_pieces +=
            !piece_is_written(run, &run->pieces[i]);
    run->has_run = true;
    return result;
}

bool piece_is_written(const WarpRun *run, const Piece *piece)
{
    return piece->computed && run->done[piece->unit];
}

bool chunk_is_written(const WarpRun *run, int chunk)
{
    return run->has_run && run->states[chunk].unfinished_pieces == 0 && !run->states[chunk].refused;
}

/* Appends the band's nodata value to one list, and what it is moved to to the other. */
static void describe_avoidance(const WarpSetup *setup, int band, char lists[2][256])
{
    double sample = 0;
    store_sample(setup->type, &sample, 0, setup->nodata[band].avoided);
    nudge(setup->type, &sample, 0);
    const double values[2] = {setup->nodata[band].avoided, load_sample(setup->type, &sample, 0)};
    for (int i = 0; i < 2; i++) {
        const size_t length = strlen(lists[i]);
        gdal.CPLsnprintf(lists[i] + length, sizeof lists[i] - length, length ? ",%g" : "%g",
                         values[i]);
    }
}

void warn_of_avoided_nodata(const WarpRun *run, int chunk)
{
    const WarpSetup *setup = run->setup;
    const unsigned status = run->states[chunk].status;
    if (!status || !setup->args.rules.avoids_everywhere)
        return;
    char lists[2][256] = {"", ""};
    if (status & STATUS_AVOIDED_JOINTLY)
        for (int band = 0; band < setup->args.bands; band++)
            describe_avoidance(setup, band, lists);
    else
        describe_avoidance(setup, __builtin_ctz(status), lists);
    /* Word for word GDAL's message, which scripts may match. */
    gdal.CPLError(
        CE_Warning, CPLE_AppDefined,
        "Value %s in the source dataset has been changed to %s in the destination dataset "
        "to avoid being treated as NoData. To avoid this, select a different NoData value "
        "for the destination dataset.",
        lists[0], lists[1]);
}

void warp_run_close(WarpRun *run)
{
    warp_sources_close(run);
    for (int i = 0; i < run->piece_count; i++)
        traced_free(run->pieces[i].traced);
    for (int chunk = 0; run->states && chunk < run->chunk_count; chunk++)
        free(run->states[chunk].cutline);
    free(run->states);
    free(run->pieces);
    free(run->units);
    free(run->done);
}
