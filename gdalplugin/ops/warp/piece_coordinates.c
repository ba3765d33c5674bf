/* A piece's coordinates, from the transformer to the back end. */
#include <stdlib.h>

#include "gdalplugin/gdal/release.h"
#include "gdalplugin/ops/coordinates/patches.h"
#include "gdalplugin/ops/warp/piece.h"
#include "gdalplugin/support/host_budget.h"
#include "gdalplugin/support/memory.h"

/* By chance about one point in a million is too near a boundary. More means aligned grids. */
enum { MOST_DOUBTFUL = 256 };

bool run_trace(Warp *warp, Lane *lane, const Chunk *chunk, Direction direction, Trace *trace)
{
    trace->transformer = &warp->task.setup->transformer;
    return with_mapping(&warp->task.setup->transformer, lane, direction, chunk_worker(warp, chunk),
                        trace_rows, trace) &&
           (!trace->list->out_of_memory || lane_fail(lane, OUT_OF_HOST_MEMORY));
}

static double offset_of(const WarpSetup *setup, int which)
{
    return is_area_method(setup->args.method) ? which : 0.5;
}

static bool trace_list(Warp *warp, Lane *lane, const Chunk *chunk, SpanList *list, int which,
                       bool fits_curves)
{
    const WarpSetup *setup = warp->task.setup;
    const bool areas = is_area_method(setup->args.method);
    Trace trace = {
        .first_column = chunk->destination.x,
        .columns = chunk->destination.width,
        .offset = offset_of(setup, which),
        .accepted = areas ? NULL : &chunk->source,
        .retries = gdal_has(WARP_RETRIES_NEAR_EDGES),
        .keeps_failed = areas && gdal_has(WARP_BOXES_IGNORE_SUCCESS),
        .precision = setup->precision,
        .redo_distance = setup->redo_distance,
        .fits_curves = fits_curves,
        .list = list,
    };
    return run_trace(warp, lane, chunk, TO_SOURCE, &trace);
}

Traced *trace_piece(Warp *warp, Lane *lane, const Chunk *chunk, Window window, bool fits_curves)
{
    const bool areas = is_area_method(warp->task.setup->args.method);
    Traced *traced = calloc(1, sizeof *traced);
    if (!traced) {
        lane_fail(lane, OUT_OF_HOST_MEMORY);
        return NULL;
    }
    /* The test for a box that wraps around looks at the next pixel too. */
    const int chunk_end = chunk->destination.x + chunk->destination.width;
    window.width += areas && window.x + window.width < chunk_end;
    for (int which = 0; which < (areas ? 2 : 1); which++) {
        span_list_init(&traced->lists[which], window);
        trace_list(warp, lane, chunk, &traced->lists[which], which, fits_curves);
    }
    if (lane_ok(lane))
        return traced;
    traced_free(traced);
    return NULL;
}

void traced_free(Traced *traced)
{
    for (int which = 0; traced && which < 2; which++)
        span_list_free(&traced->lists[which]);
    if (traced)
        host_budget_give_back(traced->bytes);
    free(traced);
}

typedef struct {
    SpanList *list;
    double offset;
    int count;
    int indices[MOST_DOUBTFUL];
} Doubtful;

static void make_exact(const Mapping *mapping, void *context)
{
    Doubtful *doubtful = context;
    const Window window = doubtful->list->window;
    for (int i = 0; i < doubtful->count; i++) {
        const int column = window.x + doubtful->indices[i] % window.width;
        const int row = window.y + doubtful->indices[i] / window.width;
        span_list_set_point(doubtful->list, column, row,
                            map_point(mapping, column + doubtful->offset, row + doubtful->offset));
    }
}

Coordinates send_coordinates(PieceJob *job, Traced *traced, int which)
{
    Lane *lane = job->lane;
    SpanList *list = &traced->lists[which];
    const Window window = list->window;
    const int mark = lane_mark(lane);
    const Coordinates sent = span_list_send(list, lane);
    if (!list->has_curves)
        return sent;

    /* Which pixels and taps a point takes changes at whole and half coordinates. */
    const BoundaryArgs args = {
        sent, 0, 0.5, 2 * PATCH_TOLERANCE, true, MOST_DOUBTFUL, new_list(lane, MOST_DOUBTFUL)};
    Doubtful doubtful = {.list = list, .offset = offset_of(job->warp->task.setup, which)};
    lane_launch(lane, &warp_find_boundaries, &args, window.width, window.height);
    doubtful.count = fetch_list(lane, args.found, MOST_DOUBTFUL, doubtful.indices);
    if (doubtful.count <= MOST_DOUBTFUL)
        job_count(lane_job(job->lane), "fitted_pieces", 1);
    if (doubtful.count == 0)
        return sent;
    lane_release(lane, mark);
    if (doubtful.count <= MOST_DOUBTFUL) {
        with_mapping(&job->warp->task.setup->transformer, lane, TO_SOURCE,
                     chunk_worker(job->warp, job->chunk), make_exact, &doubtful);
    } else {
        span_list_free(list);
        span_list_init(list, window);
        trace_list(job->warp, lane, job->chunk, list, which, false);
    }
    return span_list_send(list, lane);
}
