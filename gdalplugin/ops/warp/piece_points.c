/* The methods that sample around a point: nearest, bilinear, cubic, cubicspline and lanczos. */
#include <stdlib.h>

#include "cuda/filters.h"
#include "cuda/warp/lanczos_weights.h"
#include "gdalplugin/gdal/release.h"
#include "gdalplugin/support/system.h"
#include "gdalplugin/ops/warp/estimate.h"
#include "gdalplugin/ops/warp/piece.h"

/* A tap this near the position divides one rounding error by another. */
#define ILL_CONDITIONED 1e-6

typedef enum { BY_NEAREST, BY_BILINEAR, BY_CUBIC, BY_FILTER, BY_LANCZOS } Sampler;

static Sampler sampler_of(const WarpArgs *args)
{
    const Window window = args->source.window;
    if (args->method == WARP_NEAREST ||
        (!args->unmasked_path && (window.width == 1 || window.height == 1)))
        return BY_NEAREST;
    if (uses_four_samples(args->method, args->axes[0].scale, args->axes[1].scale))
        return args->method == WARP_CUBIC ? BY_CUBIC : BY_BILINEAR;
    if (args->unmasked_path &&
        (args->axes[0].radius > window.width || args->axes[1].radius > window.height))
        return BY_BILINEAR;
    return args->method == WARP_LANCZOS ? BY_LANCZOS : BY_FILTER;
}

static Kernel *kernel_of(Sampler sampler, const WarpArgs *args)
{
    const PixelType type = args->source.raster.type;
    switch (sampler) {
    case BY_NEAREST: return &warp_nearest;
    case BY_BILINEAR: return typed_kernel(warp_bilinear, type);
    case BY_CUBIC: return cubic_kernel(args);
    case BY_FILTER: return typed_kernel(warp_filter, type);
    default: return typed_kernel(warp_lanczos, type);
    }
}

static const double *send_centred_weights(Lane *lane, const FilterAxis *axis)
{
    const size_t bytes = (2 * (size_t)axis->radius + 1) * sizeof(double);
    double *weights = lane_staging(lane, bytes);
    for (int k = -axis->radius; weights && k <= axis->radius; k++)
        weights[k + axis->radius] = lanczos_filter(k * axis->scale, false);
    return lane_send(lane, weights, bytes);
}

static void prepare_shrinking_axis(Lane *lane, FilterAxis *axis)
{
    if (!gdal_has(WARP_LANCZOS_FOLLOWS_PHASE)) {
        axis->centred_weights = send_centred_weights(lane, axis);
        return;
    }
    const double third = cos(PI / 3 * axis->scale);
    axis->step_cosine[0] = (4 * third * third - 3) * third;
    axis->step_cosine[1] = third;
    for (int n = 0; n < 2; n++)
        axis->step_sine[n] = sqrt(1 - axis->step_cosine[n] * axis->step_cosine[n]);
}

/* The GPU's sine may differ from libm's in the last bit. That shows in double-precision output,
 * and in any type where aligned grids put taps right on the position. */
static bool needs_host_sines(PieceJob *job)
{
    const WarpArgs *args = &job->args;
    const PixelType part = pixel_component(job->warp->task.setup->type);
    if (args->axes[0].centred_weights && args->axes[1].centred_weights)
        return false;
    if (pixel_size(part) == 8)
        return true;
    BoundaryArgs boundaries = {args->coordinates,     0.5, 1, ILL_CONDITIONED, false, 0,
                               new_list(job->lane, 0)};
    lane_launch(job->lane, &warp_find_boundaries, &boundaries, args->piece.width,
                args->piece.height);
    /* Chance alone gives 4 * ILL_CONDITIONED of the points, far enough off to be harmless. */
    const double by_chance = 4 * ILL_CONDITIONED * (double)window_pixels(args->piece);
    return fetch_list(job->lane, boundaries.found, 0, NULL) >
           3 * by_chance + fmin(6, 30 * by_chance);
}

static void sines_of(const FilterAxis *axis, double position, int size, double *last_angle,
                     double *values)
{
    const FilterTaps taps = lanczos_taps(axis, position, size);
    const double angle = lanczos_angle(axis, &taps);
    if (angle != *last_angle) {
        values[0] = sin(angle);
        values[1] = axis->scale < 1 ? cos(angle) : 0;
        *last_angle = angle;
    }
}

static const LanczosSines *send_sines(PieceJob *job, const SpanList *list)
{
    const WarpArgs *args = &job->args;
    const Window piece = args->piece;
    const Window window = args->source.window;
    const Coordinates coordinates = span_list_view(list);
    const size_t bytes = window_pixels(piece) * sizeof(LanczosSines);
    const double began = seconds_now();
    LanczosSines *sines = lane_staging(job->lane, bytes);
    LanczosSines current = {{0}};
    double last_angles[2] = {NAN, NAN};
    for (int y = 0; sines && y < piece.height; y++) {
        for (int x = 0; x < piece.width; x++) {
            const Point point = point_at(&coordinates, piece.x + x, piece.y + y);
            if (inside_window(&window, point)) {
                sines_of(&args->axes[0], point.x - window.x, window.width, &last_angles[0],
                         current.values);
                sines_of(&args->axes[1], point.y - window.y, window.height, &last_angles[1],
                         current.values + 2);
            }
            sines[piece_index(args, x, y)] = current;
        }
    }
    job_add_time(lane_job(job->lane), STAGE_COORDINATES, began);
    return lane_send(job->lane, sines, bytes);
}

static int taps_of(const WarpArgs *args, int axis)
{
    const Window window = args->source.window;
    return min_int(2 * args->axes[axis].radius + 1, axis ? window.height : window.width);
}

static size_t row_sum_bytes(const WarpArgs *args, int channels)
{
    return window_pixels(args->piece) * (size_t)channels * (size_t)taps_of(args, 1) *
           sizeof(RowSum);
}

/* With few pixels and long filters, each row of each pixel's taps gets a thread. */
static void launch_by_rows(PieceJob *job, int channels)
{
    WarpArgs *args = &job->args;
    const Window piece = args->piece;
    args->row_capacity = taps_of(args, 1);
    args->row_sums = lane_alloc(job->lane, row_sum_bytes(args, channels));
    lane_launch_steps(job->lane, &warp_filter_weights, args, piece.width, piece.height,
                      5.0 * args->scratch_items);
    lane_launch_steps(job->lane, typed_kernel(warp_filter_rows, args->source.raster.type), args,
                      channels * args->row_capacity, (int)window_pixels(piece), taps_of(args, 0));
    job->steps = (double)channels * args->row_capacity;
    piece_launch(job, &warp_filter_columns, args, args, false);
    job_count(lane_job(job->lane), "pieces_by_rows", 1);
}

PieceResult compute_points(PieceJob *job, Traced *traced)
{
    WarpArgs *args = &job->args;
    Lane *lane = job->lane;
    const Sampler sampler = sampler_of(args);
    const SpanList *list = &traced->lists[0];
    const Window needed = bounds_to_window(&list->bounds, args->source.window,
                                           args->axes[0].radius + 2, args->axes[1].radius + 2);
    if (window_is_empty(needed)) {
        piece_begin(job);
        piece_end(job);
        return PIECE_DONE;
    }
    const size_t pixels = window_pixels(args->piece);
    const int channels = args->bands * parts_of(job->warp->task.setup->type);
    const int weights = sampler >= BY_FILTER ? taps_of(args, 0) + taps_of(args, 1) : 0;
    /* Only a GPU gains by it, but GDAL_CUDA_MODE=host is there to test what a GPU would do. */
    const bool by_rows = sampler == BY_FILTER &&
                         spreads_rows(args->method, (double)pixels, taps_of(args, 1)) &&
                         (!lane_is_on_host(lane) || lane_job(lane)->options.mode == MODE_HOST);
    args->scratch_items = by_rows                    ? weights + WEIGHT_TOTALS
                          : weights > 2 * LOCAL_TAPS ? weights
                                                     : 0;
    const size_t scratch_bytes = pixels * (size_t)args->scratch_items * sizeof(double);
    const double bytes = source_bytes(job, needed) +
                         (double)(span_list_bytes(list) + scratch_bytes) +
                         (by_rows ? (double)row_sum_bytes(args, channels) : 0);
    PieceResult result = PIECE_DONE;
    if (!piece_fits(job, bytes, &result))
        return result;
    args->coordinates = send_coordinates(job, traced, 0);

    for (int axis = 0; sampler == BY_LANCZOS && axis < 2; axis++)
        if (args->axes[axis].scale < 1)
            prepare_shrinking_axis(lane, &args->axes[axis]);
    if (sampler == BY_LANCZOS && needs_host_sines(job)) {
        if (!piece_fits(job, bytes + (double)(pixels * sizeof(LanczosSines)), &result))
            return result;
        args->sines = send_sines(job, list);
    }
    fetch_source(job, needed);
    args->scratch = scratch_bytes ? lane_alloc(lane, scratch_bytes) : NULL;
    piece_begin(job);
    job->steps = channels * (weights ? (double)taps_of(args, 0) * taps_of(args, 1) : 16);
    if (by_rows)
        launch_by_rows(job, channels);
    else
        piece_launch(job, kernel_of(sampler, args), args, args, false);
    piece_end(job);
    return PIECE_DONE;
}
