#include "gdalplugin/ops/warp/piece.h"

#include <stdlib.h>

#include "gdalplugin/gdal/release.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/ops/warp/sources.h"
#include "gdalplugin/ops/warp/chunk_setup.h"
#include "gdalplugin/support/memory.h"

/* Kernels index a piece's source with an int. */
#define MOST_PIECE_BYTES 1e9
/* A filter this long comes from a scale that makes no sense. */
#define LONGEST_RADIUS 1e8

PieceResult refuse_chunk(PieceJob *job, const char *reason)
{
    job->state->refused = true;
    job_decline(lane_job(job->lane), "%s", reason);
    if (!job->warp->task.leaves_chunks)
        lane_fail(job->lane, "%s", reason);
    return PIECE_DONE;
}

bool piece_fits(PieceJob *job, double bytes, PieceResult *result)
{
    const bool divisible = window_pixels(job->args.piece) > 1;
    const double most =
        divisible ? (double)job->room : (double)lane_job(job->lane)->options.memory / 3;
    if (bytes <= fmin(most, MOST_PIECE_BYTES))
        return true;
    *result = divisible ? PIECE_TOO_LARGE : refuse_chunk(job, PIXEL_TOO_LARGE);
    return false;
}

void piece_begin(PieceJob *job)
{
    const Window piece = job->args.piece;
    CanvasArgs *canvas = &job->canvas;
    const bool has_alpha = job->warp->task.setup->destination_alpha.band &&
                           !(chunk_may_be_skipped(job->chunk) && job->warp->task.empty_keeps_alpha);
    canvas->piece = piece;
    canvas->density =
        has_alpha ? lane_alloc(job->lane, window_pixels(piece) * sizeof(float)) : NULL;
    job->args.destination.density = canvas->density;
    if (canvas->initial || canvas->density)
        lane_launch(job->lane, &warp_prime_canvas, canvas, piece.width, piece.height);
}

void piece_end(PieceJob *job)
{
    if (job->canvas.density)
        lane_launch(job->lane, &warp_store_alpha, &job->canvas, job->args.piece.width,
                    job->args.piece.height);
}

unsigned piece_launch(PieceJob *job, Kernel *kernel, void *args, WarpArgs *within,
                      bool needs_status)
{
    unsigned status = 0;
    const bool may_warn = within->destination.has_nodata && within->rules.avoids_everywhere &&
                          !within->unmasked_path && !job->state->status;
    within->status = needs_status || may_warn ? lane_alloc(job->lane, sizeof status) : NULL;
    if (within->status)
        lane_fill(job->lane, within->status, 0, sizeof status);
    lane_launch_steps(job->lane, kernel, args, within->piece.width, within->piece.height,
                      job->steps);
    if (within->status)
        lane_download(job->lane, &status, within->status, sizeof status);
    job->state->status |= status & (2 * STATUS_AVOIDED_JOINTLY - 1);
    return status;
}

int *new_list(Lane *lane, int capacity)
{
    int *list = lane_alloc(lane, (size_t)(1 + capacity) * sizeof(int));
    lane_fill(lane, list, 0, sizeof(int));
    return list;
}

int fetch_list(Lane *lane, const int *list, int capacity, int *items)
{
    int count = 0;
    if (lane_download(lane, &count, list, sizeof count) && count <= capacity)
        lane_download(lane, items, list + 1, (size_t)count * sizeof *items);
    return lane_ok(lane) ? count : 0;
}

static PieceResult compute_window(PieceJob *job, Window window, Traced *traced)
{
    job->args.piece = window;
    if (window_is_empty(job->chunk->source)) {
        piece_begin(job);
        piece_end(job);
        return PIECE_DONE;
    }
    if (job->args.method == WARP_SUM)
        return compute_sums(job);
    Traced *own =
        traced ? NULL
               : trace_piece(job->warp, job->lane, job->chunk, window, job->warp->fits_curves);
    traced = traced ? traced : own;
    PieceResult result = PIECE_DONE;
    if (traced && (traced->lists[0].irregular || traced->lists[1].irregular))
        refuse_chunk(job, IRREGULAR_ROW);
    else if (traced)
        result = is_area_method(job->args.method) ? compute_areas(job, traced)
                                                  : compute_points(job, traced);
    traced_free(own);
    return result;
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is the logarithm of the window's area */
static void compute_or_halve(const PieceJob *whole, Window window, Traced *traced)
{
    PieceJob job = *whole;
    const int mark = lane_mark(job.lane);
    if (job.state->refused && !job.warp->task.leaves_chunks)
        lane_fail(job.lane, "another piece of the chunk was refused");
    if (job.state->refused || !lane_ok(job.lane))
        return;
    const PieceResult result = compute_window(&job, window, traced);
    lane_release(job.lane, mark);
    if (result == PIECE_TOO_LARGE) {
        Window halves[2];
        window_halve(window, halves);
        compute_or_halve(whole, halves[0], NULL);
        compute_or_halve(whole, halves[1], NULL);
    }
}

/* Settles which of GDAL's loops the chunk would take. */
static void choose_loop(PieceJob *job)
{
    const WarpSetup *setup = job->warp->task.setup;
    const ChunkState *state = job->state;
    WarpArgs *args = &job->args;
    const bool has_density = state->source_found & FOUND_TRANSLUCENT || state->cutline;
    args->source.window = job->chunk->source;
    args->source.masked = state->source_found & FOUND_NODATA || has_density || setup->has_mask_band;
    args->unmasked_path =
        has_unmasked_loop(setup) && !args->source.masked && !state->destination_found;
    args->typed_nearest =
        args->method == WARP_NEAREST &&
        (has_unmasked_loop(setup) ||
         (setup->type == PIXEL_I8 && !setup->general_case && gdal_has(WARP_HAS_INT8_LOOPS)));
    if (state->source_found & FOUND_NAN_ALPHA && warp_filters(setup))
        refuse_chunk(job,
                     "the source's alpha is NaN, which GDAL's filters each take in their own way");
    for (int axis = 0; axis < 2; axis++) {
        const double scale = state->scales[axis];
        const double radius =
            scale < 1 ? ceil(filter_radius(args->method) / scale) : filter_radius(args->method);
        if (scale > 1 / LONGEST_RADIUS && radius < LONGEST_RADIUS)
            args->axes[axis] = (FilterAxis){.scale = scale, .radius = (int)radius};
        else
            refuse_chunk(job, "the chunk's scale is not positive");
    }
}

static CanvasArgs canvas_args(const Warp *warp, const Raster *canvas, const void *initial)
{
    const WarpSetup *setup = warp->task.setup;
    const WarpAlpha *alpha = &setup->destination_alpha;
    /* GDAL adds a tenth against truncation, for some integer types. */
    const bool padded = alpha->band && band_type(alpha->band) <= PIXEL_I32;
    return (CanvasArgs){
        .raster = *canvas,
        .bands = setup->args.bands,
        .initial = initial,
        .alpha = {*canvas, setup->args.bands, (float)(1 / alpha->max)},
        .starts_clear = setup->alpha_starts_clear,
        .alpha_scale = (float)alpha->max + (padded ? 0.1F : 0),
    };
}

/* The piece's coordinates, if they were found while CUDA started. */
static Traced *take_traced(Warp *warp, int chunk, Window window)
{
    pthread_mutex_lock(&warp->lock);
    Traced **link = &warp->states[chunk].traced;
    while (*link && !window_equal((*link)->window, window))
        link = &(*link)->next;
    Traced *traced = *link;
    if (traced)
        *link = traced->next;
    pthread_mutex_unlock(&warp->lock);
    return traced;
}

/* A piece that is refused half way must leave the pixels that stock will blend with. */
static void compute_over_old_pixels(PieceJob *job, Window window, Traced *traced)
{
    Warp *warp = job->warp;
    const Raster *canvas = &job->canvas.raster;
    const Raster before = lane_alloc_raster(job->lane, window, canvas->bands, canvas->type);
    lane_copy(job->lane, &before, canvas);
    compute_or_halve(job, window, traced);
    if (job->state->refused) {
        lane_copy(job->lane, canvas, &before);
        return;
    }
    pthread_mutex_lock(&warp->lock);
    if (!window_list_add(&warp->blended, window))
        lane_fail(job->lane, OUT_OF_HOST_MEMORY);
    pthread_mutex_unlock(&warp->lock);
}

void compute_piece(Warp *warp, Lane *lane, int chunk, const Raster *canvas,
                   const BandNodata *nodata, const void *initial)
{
    const size_t unit_bytes = lane_job(lane)->unit_bytes;
    PieceJob job = {
        .warp = warp,
        .lane = lane,
        .chunk = &warp->task.chunks[chunk],
        .state = &warp->states[chunk],
        .sources = warp_sources_of(warp, chunk),
        .steps = 1,
        .args = warp->task.setup->args,
        .canvas = canvas_args(warp, canvas, initial),
        .room = raster_bytes(canvas) < unit_bytes / 2 ? unit_bytes - raster_bytes(canvas)
                                                      : unit_bytes / 2,
    };
    job.args.nodata = nodata;
    job.args.destination.raster = *canvas;
    const Window window = window_intersection(job.chunk->part, canvas->window);
    const bool has_source = !window_is_empty(job.chunk->source);
    if (has_source && chunk_acquire(warp, lane, chunk, nodata))
        choose_loop(&job);
    Traced *traced = take_traced(warp, chunk, window);
    if (warp->task.leaves_chunks && !warp->task.starts_fresh)
        compute_over_old_pixels(&job, window, traced);
    else
        compute_or_halve(&job, window, traced);
    traced_free(traced);
    if (has_source)
        chunk_release(warp, chunk, window_pixels(window));
}
