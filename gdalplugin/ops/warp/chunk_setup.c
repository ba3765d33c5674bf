#include "gdalplugin/ops/warp/chunk_setup.h"

#include <stdlib.h>

#include "cuda/warp/taps.h"
#include "gdalplugin/gdal/release.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/support/system.h"
#include "gdalplugin/ops/warp/scale.h"
#include "gdalplugin/ops/warp/sources.h"

#define SEARCH_BYTES (8 * MIB)
enum { SEARCH_BLOCK = 512, CUTLINE_CONTAINS_WINDOW = 2 };

static Tiling search_tasks(const Warp *warp, Window window, size_t unit_bytes)
{
    const size_t pixel =
        (size_t)(warp->task.setup->args.bands + 1) * (size_t)pixel_size(warp->task.setup->type) +
        sizeof(float);
    const size_t most = unit_bytes / 2 / pixel + 1;
    return tiling_of_blocks(window, SEARCH_BLOCK, SEARCH_BLOCK, SEARCH_BYTES / pixel, most);
}

static bool initial_is_nodata(const WarpSetup *setup)
{
    const Raster pixel = {setup->initial, {0, 0, 1, 1}, 1, setup->type};
    return raster_has_nodata(&pixel, 0, 0, setup->nodata[0].destination);
}

static int task_count(const ChunkState *state)
{
    return 1 + tiling_count(&state->source_tasks) + tiling_count(&state->destination_tasks);
}

static void undo_tasks(Warp *warp, int chunk)
{
    ChunkState *state = &warp->states[chunk];
    state->next_task = 0;
    state->unfinished_tasks = task_count(state);
    state->failed = false;
    state->pixels_left = (int64_t)window_pixels(warp->task.chunks[chunk].part);
}

void chunk_setup_plan(Warp *warp, int chunk, size_t unit_bytes)
{
    const WarpSetup *setup = warp->task.setup;
    ChunkState *state = &warp->states[chunk];
    const bool single_band = setup->args.bands == 1;
    bool looks_at_destination = false;
    if (setup->args.destination.has_nodata) {
        if (!single_band || !has_unmasked_loop(setup) ||
            (warp->task.starts_fresh && initial_is_nodata(setup)))
            state->destination_found = FOUND_NODATA;
        else
            looks_at_destination = !warp->task.starts_fresh;
    }
    /* In GDAL's other loops, a mask that rejects nothing changes nothing. */
    const bool absence_shows = setup->args.method == WARP_LANCZOS || setup->has_mask_band ||
                               (has_unmasked_loop(setup) && !state->destination_found);
    if (setup->has_source_nodata && !absence_shows)
        state->source_found = FOUND_NODATA;

    if (setup->source_alpha.band || (setup->has_source_nodata && absence_shows))
        state->source_tasks = search_tasks(warp, warp->task.chunks[chunk].source, unit_bytes);
    if (looks_at_destination)
        state->destination_tasks =
            search_tasks(warp, warp->task.chunks[chunk].destination, unit_bytes);
    undo_tasks(warp, chunk);
}

typedef struct {
    const WarpSetup *setup;
    const Chunk *chunk;
    ChunkState *state;
} Subject;

static void find_scales(const Mapping *mapping, void *context)
{
    const Subject *subject = context;
    chunk_scales(subject->setup, subject->chunk, mapping, subject->state->scales);
}

static void try_corners(const Mapping *mapping, void *context)
{
    const Subject *subject = context;
    const Window window = subject->chunk->source;
    for (int corner = 0; corner < 4 && !subject->state->corner_fails; corner++)
        subject->state->corner_fails =
            isnan(map_point(mapping, window.x + (corner & 1) * window.width,
                            window.y + (corner >> 1) * window.height)
                      .x);
}

/* GDAL's own masker multiplies a plane of ones. */
static bool rasterise_cutline(const WarpSetup *setup, Window window, float **plane)
{
    __typeof__(internals.cutline_masker) masker_that_tells =
        gdal_has(WARP_DROPS_CONTAINING_CUTLINE) ? internals.cutline_masker : NULL;
    const size_t pixels = window_pixels(window);
    *plane = bytes_unset(pixels * sizeof **plane);
    if (!*plane)
        return false;
    for (size_t i = 0; i < pixels; i++)
        (*plane)[i] = 1;
    int cover = 0;
    const CPLErr result =
        masker_that_tells
            ? masker_that_tells(setup->options, 1, GDT_Byte, window.x, window.y, window.width,
                                window.height, NULL, TRUE, *plane, &cover)
            : gdal.GDALWarpCutlineMasker((void *)setup->options, 1, GDT_Byte, window.x, window.y,
                                         window.width, window.height, NULL, TRUE, *plane);
    if (cover == CUTLINE_CONTAINS_WINDOW) {
        free(*plane);
        *plane = NULL;
    }
    return result == CE_None;
}

static void set_up_geometry(Warp *warp, Lane *lane, int chunk)
{
    WarpSetup *setup = warp->task.setup;
    Subject subject = {setup, &warp->task.chunks[chunk], &warp->states[chunk]};
    const WorkerRaster *worker = chunk_worker(warp, subject.chunk);
    subject.state->scales[0] = subject.state->scales[1] = 1;
    if (setup->args.method != WARP_NEAREST)
        with_mapping(&setup->transformer, lane, TO_SOURCE, worker, find_scales, &subject);
    const bool may_be_masked = setup->has_source_nodata || setup->has_mask_band ||
                               setup->source_alpha.band || setup->options->hCutline;
    if (may_be_masked && setup->args.method <= WARP_LANCZOS && gdal_has(WARP_RESCUES_EDGE_PIXELS))
        with_mapping(&setup->transformer, lane, TO_DESTINATION, worker, try_corners, &subject);
    if (setup->options->hCutline &&
        !rasterise_cutline(setup, subject.chunk->source, &subject.state->cutline))
        lane_fail(lane, "the cutline could not be rasterised");
}

AlphaBand fetch_source_alpha(const Warp *warp, const WarpSources *sources, Lane *lane,
                             const Raster *data)
{
    const WarpAlpha *alpha = &warp->task.setup->source_alpha;
    const float inverse_max = (float)(1 / alpha->max);
    if (sources->alpha)
        return (AlphaBand){node_fetch(sources->alpha, lane, data->window), 0, inverse_max};
    return (AlphaBand){alpha->band ? *data : (Raster){0}, warp->task.setup->args.bands,
                       inverse_max};
}

static unsigned look_through(Lane *lane, FindMaskedArgs *args)
{
    unsigned found = 0;
    args->found = lane_alloc(lane, sizeof found);
    lane_fill(lane, args->found, 0, sizeof found);
    lane_launch(lane, &warp_find_masked, args, args->raster.window.width,
                args->raster.window.height);
    lane_download(lane, &found, args->found, sizeof found);
    return found;
}

static unsigned sought_in_source(const WarpSetup *setup)
{
    GDALRasterBandH alpha = setup->source_alpha.band;
    const bool may_be_nan = alpha && pixel_is_float(band_type(alpha));
    return (setup->has_source_nodata ? FOUND_NODATA : 0) | (alpha ? FOUND_TRANSLUCENT : 0) |
           (may_be_nan && warp_filters(setup) ? FOUND_NAN_ALPHA : 0);
}

static void do_task(Warp *warp, Lane *lane, int chunk, int task, const BandNodata *nodata)
{
    const WarpSetup *setup = warp->task.setup;
    ChunkState *state = &warp->states[chunk];
    const int source_tasks = tiling_count(&state->source_tasks);
    const int mark = lane_mark(lane);
    if (task == 0) {
        set_up_geometry(warp, lane, chunk);
    } else if (task <= source_tasks && sought_in_source(setup) & ~state->source_found) {
        FindMaskedArgs args = {.bands = setup->has_source_nodata ? setup->args.bands : 0,
                               .nodata = nodata};
        const WarpSources *sources = warp_sources_of(warp, chunk);
        args.raster = node_fetch(sources->data, lane, tiling_tile(&state->source_tasks, task - 1));
        args.alpha = fetch_source_alpha(warp, sources, lane, &args.raster);
        state->source_found |= look_through(lane, &args);
    } else if (task > source_tasks && !state->destination_found) {
        FindMaskedArgs args = {.bands = 1, .nodata = nodata, .is_destination = true};
        args.raster = warp_fetch_below(
            warp, lane, tiling_tile(&state->destination_tasks, task - 1 - source_tasks));
        state->destination_found |= look_through(lane, &args);
    }
    if (lane_mark(lane) != mark)
        lane_release(lane, mark);
}

bool chunk_acquire(Warp *warp, Lane *lane, int chunk, const BandNodata *nodata)
{
    ChunkState *state = &warp->states[chunk];
    const int tasks = task_count(state);
    pthread_mutex_lock(&warp->lock);
    state->users++;
    while (state->unfinished_tasks > 0 && !state->failed) {
        if (state->next_task == tasks) {
            pthread_cond_wait(&warp->set_up, &warp->lock);
            continue;
        }
        const int task = state->next_task++;
        pthread_mutex_unlock(&warp->lock);
        do_task(warp, lane, chunk, task, nodata);
        pthread_mutex_lock(&warp->lock);
        state->failed = state->failed || !lane_ok(lane);
        if (--state->unfinished_tasks == 0 || state->failed)
            pthread_cond_broadcast(&warp->set_up);
        if (state->failed && !lane_ok(lane))
            job_decline(lane_job(lane), "%s", lane_failure(lane));
    }
    const bool failed = state->failed;
    pthread_mutex_unlock(&warp->lock);
    return !failed || lane_fail(lane, "a chunk could not be set up");
}

/* A node above may fetch the pixels again, and the chunk is then set up again. */
void chunk_release(Warp *warp, int chunk, size_t pixels)
{
    ChunkState *state = &warp->states[chunk];
    pthread_mutex_lock(&warp->lock);
    state->pixels_left -= (int64_t)pixels;
    const bool is_over = --state->users == 0 && state->pixels_left <= 0;
    if (state->users == 0 && (state->failed || (is_over && state->cutline))) {
        free(state->cutline);
        state->cutline = NULL;
        undo_tasks(warp, chunk);
    }
    pthread_mutex_unlock(&warp->lock);
    if (is_over)
        warp_sources_release(warp, chunk);
}
