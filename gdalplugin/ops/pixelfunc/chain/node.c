#include "gdalplugin/ops/pixelfunc/chain/node.h"

#include "gdalplugin/ops/paste.h"
#include "gdalplugin/ops/pixelfunc/chain/evaluate.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/support/system.h"

/* A core does about two a nanosecond. On a card that is slow at doubles nothing else limits these
 * kernels, so they come five times nearer its peak rate than the cost model expects. */
#define DOUBLE_OPS_PER_NANOSECOND 0.4

/* The host gains from planes that stay in its caches. */
#define HOST_UNIT_BYTES (8 * MIB)

enum { SMALLEST_SIDE = 128, FEWEST_ROWS = 16 };

typedef struct {
    Node node;
    const Chain *chain;
    Node **sources; /* by step */
    Node *constants;
} ChainNode;

static Estimate estimate_of(const Chain *chain)
{
    Estimate each = {.needs_gpu = true};
    for (const Step *step = chain->steps; step < chain->steps + chain->step_count; step++) {
        each.stock_seconds +=
            1e-9 * (step->stock_nanoseconds > 0 ? step->stock_nanoseconds
                                                : step->nanoseconds / usable_cores());
        each.host_seconds += 1e-9 * step->nanoseconds;
        each.double_ops += DOUBLE_OPS_PER_NANOSECOND * step->nanoseconds;
        each.longest_thread = fmax(each.longest_thread, step->nanoseconds);
    }
    return each;
}

static bool needs_whole_rows(const Chain *chain)
{
    bool needs = false;
    for (int i = 0; i < chain->step_count; i++)
        needs |= chain->steps[i].whole_rows;
    return needs;
}

/* The smallest unit that does not spend most of its work on the pixels around it. */
static Window smallest_unit(const Chain *chain, Window area)
{
    const Window centre = {chain->extent.width / 2, chain->extent.height / 2, 1, 1};
    Window *windows = chain_windows(chain, centre);
    int halo = 0;
    for (int i = 0; windows && i < chain->step_count; i++)
        halo = max_int(halo, windows[i].height);
    free(windows);
    const bool whole_rows = needs_whole_rows(chain);
    return (Window){0, 0,
                    whole_rows ? area.width : min_int(area.width, max_int(SMALLEST_SIDE, halo)),
                    min_int(area.height, max_int(whole_rows ? FEWEST_ROWS : SMALLEST_SIDE, halo))};
}

/* The tiles, cut down where the pixels around them would not fit. */
static Tiling tiles_that_fit(const Chain *chain, const Job *job, Tiling blocks)
{
    const Window area = blocks.area;
    const bool whole_rows = needs_whole_rows(chain);
    Tiling tiling =
        tiling_make(area, whole_rows ? INT32_MAX : blocks.tile_width, blocks.tile_height);
    for (;;) {
        const int width = min_int(tiling.tile_width, area.width);
        const int height = min_int(tiling.tile_height, area.height);
        const bool by_width = !whole_rows && width > height;
        const int side = by_width ? width : height;
        if (side <= (whole_rows ? 1 : FEWEST_ROWS) ||
            chain_footprint(chain, width, height) <= (double)job->unit_bytes)
            return tiling;
        tiling = by_width ? tiling_make(area, (width + 1) / 2, tiling.tile_height)
                          : tiling_make(area, tiling.tile_width, (height + 1) / 2);
    }
}

static Raster fetch(Node *node, Lane *lane, Window window)
{
    const ChainNode *work = (const ChainNode *)node;
    const char *constants = table_fetch(work->constants, lane);
    const Tiling parts =
        tiles_that_fit(work->chain, lane_job(lane), tiling_make(window, INT32_MAX, INT32_MAX));
    if (tiling_count(&parts) == 1)
        return chain_evaluate(work->chain, lane, work->sources, constants, window);
    const Raster result = lane_alloc_raster(lane, window, node->bands, node->type);
    const int mark = lane_mark(lane);
    for (int i = 0; i < tiling_count(&parts) && lane_ok(lane); i++) {
        const Raster part =
            chain_evaluate(work->chain, lane, work->sources, constants, tiling_tile(&parts, i));
        lane_copy(lane, &result, &part);
        lane_release(lane, mark);
    }
    return result;
}

static bool prepare(Node *node, Lane *lane, Window window)
{
    const ChainNode *work = (const ChainNode *)node;
    Window *windows = chain_windows(work->chain, window);
    bool helps = windows != NULL;
    for (int i = 0; helps && i < work->chain->step_count; i++)
        if (work->sources[i] && !window_is_empty(windows[i]))
            helps = node_prepare(work->sources[i], lane, windows[i]);
    free(windows);
    return helps;
}

/* Fewer lanes have more memory each. */
static bool start(Node *node, Job *job)
{
    const Chain *chain = ((const ChainNode *)node)->chain;
    const Window smallest = smallest_unit(chain, node->area);
    job_limit_lanes(job, MAX_LANES, chain_footprint(chain, smallest.width, smallest.height));
    for (int i = 0; i < chain->step_count; i++)
        job_count(job, "steps", chain->steps[i].run != NULL);
    return true;
}

static bool cut(Node *node, Job *job, Sink *sink, WindowList *units)
{
    const Chain *chain = ((const ChainNode *)node)->chain;
    const double least_bytes =
        node->bytes_per_pixel * (double)window_pixels(smallest_unit(chain, node->area));
    if (job->backend == &host_backend && !needs_whole_rows(chain))
        job->unit_bytes =
            (size_t)fmin((double)job->unit_bytes, fmax(HOST_UNIT_BYTES, 4 * least_bytes));
    const Tiling tiling =
        tiles_that_fit(chain, job, sink_tiling(sink, node->bytes_per_pixel, (Window){0}));
    return window_list_add_tiles(units, &tiling);
}

static Node *source_node(Graph *graph, const Step *step, Window area, bool is_own,
                         NodeOfBands node_of_bands)
{
    const BandReads reads = {{step->source_bands, step->bands, NULL, ASK_BANDS},
                             step->storage.type,
                             area,
                             .goes_down = true};
    const GraphTotals before = graph->totals;
    Node *node = selection_node(graph, node_of_bands(graph, &reads), NULL, step->bands, reads.type);
    if (node)
        return node_for_rereading(graph, node);
    graph_undo(graph, &before);
    const ReadFreedom freedom = read_freedom(step->source_bands[0]);
    if (freedom == READ_AS_STOCK && !is_own)
        return graph_refuse(
            graph,
            "a source is warped, resampled or computed, so its pixels may depend on the request");
    BandReads tiles = reads;
    tiles.set.asking = quickest_asking(step->bands);
    return cached_node(graph, read_node(graph, &tiles, freedom, step->source_bands[0]));
}

static bool describe_sources(Graph *graph, ChainNode *work, bool is_own, NodeOfBands node_of_bands)
{
    const Chain *chain = work->chain;
    Window *windows = graph_own(graph, chain_windows(chain, work->node.area), free);
    work->sources = (Node **)graph_alloc(graph, (size_t)chain->step_count, sizeof(Node *));
    if (!windows || !work->sources)
        return false;
    for (int i = 0; i < chain->step_count; i++) {
        const Step *step = &chain->steps[i];
        const Window area = step->on_demand ? band_extent(step->source_bands[0]) : windows[i];
        if (step->run || window_is_empty(area))
            continue;
        if (!(work->sources[i] = source_node(graph, step, area, is_own, node_of_bands)))
            return false;
        work->node.depth = max_int(work->node.depth, 1 + work->sources[i]->depth);
    }
    return !chain->constant_bytes ||
           (work->constants = table_node(graph, chain->constants, chain->constant_bytes));
}

Node *chain_node(Graph *graph, const Chain *chain, Window area, bool is_own,
                 NodeOfBands node_of_bands)
{
    static const NodeClass class = {fetch, NULL, prepare, start, .cut = cut};
    const Window smallest = smallest_unit(chain, area);
    ChainNode work = {
        {&class, area, chain->output_count, chain->output_type,
         chain_footprint(chain, smallest.width, smallest.height) / (double)window_pixels(smallest),
         1, .operation = OP_PIXELFUNC},
        .chain = chain};
    if (needs_whole_rows(chain))
        work.node.block = (Window){0, 0, chain->extent.width, 1};
    const Estimate each = estimate_of(chain);
    estimate_add(&graph->totals.estimate, &each, (double)window_pixels(area));
    graph->totals.computes = true;
    if (!describe_sources(graph, &work, is_own, node_of_bands))
        return NULL;
    ChainNode *node = malloc(sizeof *node);
    if (node)
        *node = work;
    return graph_add_node(graph, node);
}
