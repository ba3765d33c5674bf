/* `sum`: goes through the chunk's source in strips, and spreads those that reach the piece. */
#include <stdlib.h>

#include "cuda/warp/quad.h"
#include "cuda/warp/taps.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/ops/warp/piece.h"

/* For each output pixel that a source pixel covers, as cost.h counts. */
enum { CLIPPING_STEPS = 20 };

enum { MOST_STRIP_ROWS = 256, MOST_CUT = 2048, SEAM_STEPS = 10 };

/* The two images of a discontinuity in a source pixel's top or bottom side. */
typedef struct {
    double left_x, right_x, y;
} Seam;

static Seam find_seam(const Mapping *mapping, const SumArgs *args, double left, double y,
                      double left_image)
{
    const double scale = args->warp.axes[0].scale;
    const bool left_side = within_chunk_columns(&args->chunk, scale, left_image);
    Seam seam = {0, 0, 0};
    double right = left + 1;
    for (int step = 0; step < SEAM_STEPS; step++) {
        const double middle = (left + right) / 2;
        const Point image = map_point(mapping, middle, y);
        seam.y = image.y;
        if (within_chunk_columns(&args->chunk, scale, image.x) == left_side) {
            left = middle;
            seam.left_x = image.x;
        } else {
            right = middle;
            seam.right_x = image.x;
        }
    }
    return seam;
}

/* Keeps the part of the quad on the chunk's side of the seam, with the area of both parts. Like
 * GDAL, this leaves the seam in the coordinates of the whole output. */
static void cut_quad(const Mapping *mapping, const SumArgs *args, Quad *quad)
{
    const double x = args->warp.source.window.x + quad->i;
    const double y = args->warp.source.window.y + quad->j;
    const Seam top = find_seam(mapping, args, x, y, quad->x[0]);
    const Seam bottom = find_seam(mapping, args, x, y + 1, quad->x[3]);
    Quad left = *quad;
    Quad right = *quad;
    left.x[1] = top.left_x;
    left.x[2] = bottom.left_x;
    right.x[0] = top.right_x;
    right.x[3] = bottom.right_x;
    left.y[1] = right.y[0] = top.y;
    left.y[2] = right.y[3] = bottom.y;
    *quad = within_chunk_columns(&args->chunk, args->warp.axes[0].scale, quad->x[0]) ? left : right;
    quad->area = quad_area(&left) + quad_area(&right);
}

typedef struct {
    const SumArgs *args;
    Coordinates corners;
    int count;
    int indices[MOST_CUT];
    Quad quads[MOST_CUT];
} CutPixels;

static void cut_quads(const Mapping *mapping, void *context)
{
    CutPixels *cut = context;
    const SumArgs *args = cut->args;
    for (int n = 0; n < cut->count; n++) {
        quad_of(&cut->corners, &args->warp.source.window, &args->chunk,
                args->strip.x + cut->indices[n] % args->strip.width,
                args->strip.y + cut->indices[n] / args->strip.width, &cut->quads[n]);
        cut_quad(mapping, args, &cut->quads[n]);
    }
}

static void spread_strip(PieceJob *job, SumArgs args, Window strip, const SpanList *corners,
                         CutPixels *cut)
{
    Lane *lane = job->lane;
    const int mark = lane_mark(lane);
    fetch_source(job, strip);
    args.warp.source = job->args.source;
    args.warp.coordinates = span_list_send(corners, lane);
    args.strip = args.warp.source.raster.window;
    args.capacity = MOST_CUT;
    args.cut = new_list(lane, MOST_CUT);
    const double covered = (1 + job->state->scales[0]) * (1 + job->state->scales[1]);
    lane_launch_steps(lane, &warp_sum_spread, &args, strip.width, strip.height,
                      CLIPPING_STEPS * fmin(covered, (double)window_pixels(job->args.piece)));

    cut->args = &args;
    cut->corners = span_list_view(corners);
    cut->count = fetch_list(lane, args.cut, MOST_CUT, cut->indices);
    if (cut->count > MOST_CUT) {
        refuse_chunk(job, "a discontinuity runs along the source's rows");
    } else if (cut->count > 0) {
        with_mapping(&job->warp->task.setup->transformer, lane, TO_DESTINATION,
                     chunk_worker(job->warp, job->chunk), cut_quads, cut);
        args.quads = lane_send(lane, cut->quads, (size_t)cut->count * sizeof(Quad));
        lane_launch(lane, &warp_sum_spread, &args, cut->count, 1);
    }
    cut->args = NULL;
    lane_release(lane, mark);
}

/* A cut quad may land a chunk's offset away from its corners, so the test allows for that. */
static bool may_reach_piece(const PieceJob *job, const Bounds *bounds)
{
    const Window piece = job->args.piece;
    const Window chunk = job->chunk->destination;
    return bounds->least_x <= piece.x + piece.width && bounds->greatest_x + chunk.x >= piece.x &&
           bounds->least_y <= piece.y + piece.height && bounds->greatest_y + chunk.y >= piece.y;
}

static void spread_source(PieceJob *job, const SumArgs *args, int strip_rows, CutPixels *cut)
{
    const Window window = job->chunk->source;
    const Tiling strips = tiling_make(window, INT32_MAX, strip_rows);
    for (int i = 0; i < tiling_count(&strips) && lane_ok(job->lane) && !job->state->refused; i++) {
        const Window strip = tiling_tile(&strips, i);
        SpanList corners;
        span_list_init(&corners, (Window){strip.x, strip.y, strip.width + 1, strip.height + 1});
        Trace trace = {.first_column = window.x, .columns = window.width + 1, .list = &corners};
        run_trace(job->warp, job->lane, job->chunk, TO_DESTINATION, &trace);
        if (corners.irregular)
            refuse_chunk(job, IRREGULAR_ROW);
        else if (lane_ok(job->lane) && may_reach_piece(job, &corners.bounds))
            spread_strip(job, *args, strip, &corners, cut);
        span_list_free(&corners);
    }
}

PieceResult compute_sums(PieceJob *job)
{
    const WarpSetup *setup = job->warp->task.setup;
    const Window window = job->chunk->source;
    const size_t sum_bytes = window_pixels(job->args.piece) * sizeof(double) *
                             sums_per_pixel(job->args.bands * parts_of(setup->type));
    PieceResult result = PIECE_DONE;
    if (!piece_fits(job, 2 * (double)sum_bytes, &result))
        return result;
    const double row_bytes = source_bytes(job, (Window){0, 0, window.width, 1}) +
                             (setup->transformer.approximated ? 2.0 : sizeof(Point)) * window.width;
    const int strip_rows =
        (int)fmax(1, fmin(MOST_STRIP_ROWS, (double)job->room / 2 / row_bytes - 1));
    CutPixels *cut = malloc(sizeof *cut);
    if (!cut) {
        lane_fail(job->lane, OUT_OF_HOST_MEMORY);
        return PIECE_DONE;
    }
    piece_begin(job);
    SumArgs args = {
        .warp = job->args,
        .chunk = job->chunk->destination,
        .upright = setup->transformer.upright && gdal.CPLTestBoolean(gdal.CPLGetConfigOption(
                                                     "GDAL_WARP_USE_AFFINE_OPTIMIZATION", "YES")),
        .sums = lane_alloc(job->lane, sum_bytes),
    };
    lane_fill(job->lane, args.sums, 0, sum_bytes);
    spread_source(job, &args, strip_rows, cut);
    free(cut);
    args.warp.source = job->args.source;
    piece_launch(job, &warp_sum_store, &args, &args.warp, false);
    piece_end(job);
    return PIECE_DONE;
}
