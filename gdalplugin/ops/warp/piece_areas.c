/* The methods that take a statistic of the box under each output pixel. */
#include <stdlib.h>

#include "cuda/warp/box.h"
#include "gdalplugin/gdal/release.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/ops/warp/estimate.h"
#include "gdalplugin/ops/warp/piece.h"

enum { MANY_TALLIES = 2048 };

typedef struct {
    const PieceJob *job;
    Coordinates near, far;
    uint8_t *wraps;
    bool any;
} WrapSearch;

static double wrap_threshold(const WarpArgs *args)
{
    return min_int(2, args->source.window.width / 10);
}

/* Whether the box has one side at each end of the window, as when it crosses the antimeridian. */
static bool spans_the_window(const WrapSearch *search, int column, int row, double low, double high)
{
    const WarpArgs *args = &search->job->args;
    const double threshold = wrap_threshold(args);
    const double beyond = args->source.window.width - high;
    if (!gdal_has(WARP_WRAPS_BY_NEXT_PIXEL))
        return low * args->axes[0].scale < threshold && beyond * args->axes[0].scale < threshold;
    return beyond < threshold && column + 1 < search->near.window.x + search->near.window.width &&
           2 * low - point_at(&search->near, column + 1, row).x < threshold;
}

static void find_wraps(const Mapping *mapping, void *context)
{
    WrapSearch *search = context;
    const WarpArgs *args = &search->job->args;
    uint8_t *wraps = search->wraps;
    for (int row = args->piece.y; row < args->piece.y + args->piece.height; row++) {
        for (int column = args->piece.x; column < args->piece.x + args->piece.width; column++) {
            const Point a = point_at(&search->near, column, row);
            const Point b = point_at(&search->far, column, row);
            const double low = a.x < b.x ? a.x : b.x;
            *wraps =
                spans_the_window(search, column, row, low, a.x < b.x ? b.x : a.x) &&
                near_window(args, a) && near_window(args, b) &&
                (!gdal_has(WARP_CONFIRMS_WRAP) || map_point(mapping, column + 0.5, row).x < low);
            search->any = search->any || *wraps;
            wraps++;
        }
    }
}

/* A plane on the host that the caller frees, or NULL if no box wraps. */
static uint8_t *wrapping_boxes(PieceJob *job, const Traced *traced, const Bounds *bounds)
{
    const WarpArgs *args = &job->args;
    const double reach = wrap_threshold(args) / fmin(1, args->axes[0].scale) + 1;
    if (args->source.window.x != 0 || bounds->greatest_x < args->source.window.width - reach)
        return NULL;
    WrapSearch search = {job, span_list_view(&traced->lists[0]), span_list_view(&traced->lists[1]),
                         bytes_unset(window_pixels(args->piece)), false};
    if (!search.wraps)
        lane_fail(job->lane, OUT_OF_HOST_MEMORY);
    with_mapping(&job->warp->task.setup->transformer, job->lane, TO_SOURCE,
                 chunk_worker(job->warp, job->chunk), find_wraps, &search);
    if (search.any)
        return search.wraps;
    free(search.wraps);
    return NULL;
}

static double tally_bytes(const WarpArgs *args, int tallies)
{
    return (double)window_pixels(args->piece) * tallies * sizeof(Tally);
}

/* Repeats a launch that met more distinct values than a thread holds, with ever larger tables.
 * That is safe because a box's result replaces the pixel, and blends with nothing. */
static PieceResult count_modes(PieceJob *job, int tallies, double bytes_in_use)
{
    WarpArgs *args = &job->args;
    Kernel *kernel = typed_kernel(warp_mode, job->warp->task.setup->type);
    const int mark = lane_mark(job->lane);
    PieceResult result = PIECE_DONE;
    while (piece_fits(job, bytes_in_use + tally_bytes(args, tallies), &result)) {
        args->scratch_items = tallies;
        args->scratch = tallies ? lane_alloc(job->lane, (size_t)tally_bytes(args, tallies)) : NULL;
        if (!(piece_launch(job, kernel, args, args, true) & STATUS_TALLIES_FULL))
            break;
        lane_release(job->lane, mark);
        tallies = tallies < MANY_TALLIES ? 8 * max_int(tallies, LOCAL_TALLIES) : 2 * tallies;
        if (launches_should_overlap(job->steps) && tallies > job->warp->tallies)
            job->warp->tallies = tallies;
    }
    return result;
}

static PieceResult compute_boxes(PieceJob *job, Traced *traced, Window needed, const uint8_t *wraps)
{
    WarpArgs *args = &job->args;
    const size_t pixels = window_pixels(args->piece);
    const double bytes =
        source_bytes(job, needed) +
        (double)(span_list_bytes(&traced->lists[0]) + span_list_bytes(&traced->lists[1]) + pixels);
    PieceResult result = PIECE_DONE;
    const int tallies = job->warp->tallies;
    if (!piece_fits(job, bytes + tally_bytes(args, tallies), &result))
        return result;
    const Spread spread = chunk_spread(job->warp->task.setup, job->chunk);
    job->steps = steps_per_tap(job->warp->task.setup) *
                 fmin(spread.taps[0] * spread.taps[1], (double)window_pixels(needed));
    args->coordinates = send_coordinates(job, traced, 0);
    args->far_corners = send_coordinates(job, traced, 1);
    args->wraps = wraps ? lane_send(job->lane, wraps, pixels) : NULL;
    fetch_source(job, needed);
    piece_begin(job);
    const bool may_meet_nan = args->method >= WARP_MEDIAN && args->method <= WARP_Q3 &&
                              pixel_is_float(job->warp->task.setup->type);
    if (args->method == WARP_MODE)
        result = count_modes(job, tallies, bytes);
    else if (piece_launch(job, &warp_area, args, args, may_meet_nan) & STATUS_NAN_IN_SORT)
        refuse_chunk(job,
                     "a quantile meets NaN that is not nodata, which GDAL sorts unpredictably");
    if (result == PIECE_DONE)
        piece_end(job);
    return result;
}

PieceResult compute_areas(PieceJob *job, Traced *traced)
{
    const Window window = job->args.source.window;
    Bounds bounds = traced->lists[0].bounds;
    bounds_include(&bounds, traced->lists[1].bounds.least_x, traced->lists[1].bounds.least_y);
    bounds_include(&bounds, traced->lists[1].bounds.greatest_x, traced->lists[1].bounds.greatest_y);
    uint8_t *wraps = wrapping_boxes(job, traced, &bounds);
    if (wraps) {
        bounds.least_x = window.x;
        bounds.greatest_x = window.x + window.width;
    }
    const Window needed = bounds_to_window(&bounds, window, 2, 2);
    PieceResult result = PIECE_DONE;
    if (window_is_empty(needed)) {
        piece_begin(job);
        piece_end(job);
    } else {
        result = compute_boxes(job, traced, needed, wraps);
    }
    free(wraps);
    return result;
}
