#include "gdalplugin/ops/warp/mosaic.h"

#include "gdalplugin/ops/paste.h"
#include "gdalplugin/support/memory.h"

typedef struct {
    Warp **warps;
    WindowIndex index; /* of their areas */
    const void *blank;
} Stack;

/* The first `count` warps. Each warp has such a node below it, and the last node has them all. */
typedef struct {
    Node node;
    const Stack *stack;
    int count;
} MosaicNode;

/* NULL if the lane fails. */
static int *warps_under(const MosaicNode *mosaic, Lane *lane, Window window)
{
    int *found = window_index_find(&mosaic->stack->index, window);
    if (!found)
        lane_fail(lane, OUT_OF_HOST_MEMORY);
    return found;
}

static Raster fetch(Node *node, Lane *lane, Window window)
{
    const MosaicNode *mosaic = (const MosaicNode *)node;
    const Raster canvas = lane_alloc_raster(lane, window, node->bands, node->type);
    fill_raster(lane, &canvas, mosaic->stack->blank);
    int *found = warps_under(mosaic, lane, window);
    for (int i = 0; lane_ok(lane) && found && found[i] >= 0 && found[i] < mosaic->count; i++)
        warp_paint(mosaic->stack->warps[found[i]], lane, &canvas);
    free(found);
    return canvas;
}

static bool prepare(Node *node, Lane *lane, Window window)
{
    const MosaicNode *mosaic = (const MosaicNode *)node;
    int *found = warps_under(mosaic, lane, window);
    bool helps = found != NULL;
    for (int i = 0; helps && found[i] >= 0; i++)
        helps = node_prepare(&mosaic->stack->warps[found[i]]->node, lane, window);
    free(found);
    return helps;
}

/* Blocks that no chunk meets are not written, as by stock. */
static bool cut(Node *node, Job *job, Sink *sink, WindowList *units)
{
    (void)job;
    const MosaicNode *mosaic = (const MosaicNode *)node;
    for (int i = 0; i < mosaic->count; i++)
        node->bytes_per_pixel =
            fmax(node->bytes_per_pixel, mosaic->stack->warps[i]->node.bytes_per_pixel);
    const Tiling tiles = sink_tiling(sink, node->bytes_per_pixel, (Window){0});
    bool *is_met = array_zeroed((size_t)tiling_count(&tiles), sizeof *is_met);
    for (int i = 0; is_met && i < mosaic->count; i++) {
        const WarpTask *task = &mosaic->stack->warps[i]->task;
        for (const Chunk *chunk = task->chunks; chunk < task->chunks + task->chunk_count; chunk++) {
            const Tiling own = tiling_part(&tiles, chunk->part);
            for (int part = 0; part < tiling_count(&own); part++)
                is_met[tiling_index(&tiles, tiling_tile(&own, part).x, tiling_tile(&own, part).y)] =
                    true;
        }
    }
    bool listed = is_met != NULL;
    for (int tile = 0; listed && tile < tiling_count(&tiles); tile++)
        listed = !is_met[tile] || window_list_add(units, tiling_tile(&tiles, tile));
    free(is_met);
    return listed;
}

static void free_stack(void *stack)
{
    window_index_free(&((Stack *)stack)->index);
    free(stack);
}

static Node *add_node(Graph *graph, Node shape, const Stack *stack, int count)
{
    MosaicNode *mosaic = malloc(sizeof *mosaic);
    if (mosaic)
        *mosaic = (MosaicNode){shape, stack, count};
    return graph_add_node(graph, mosaic);
}

Node *mosaic_node(Graph *graph, const WarpTask *tasks, int count, const void *blank,
                  NodeOfBands node_of_bands)
{
    static const NodeClass class = {fetch, .prepare = prepare, .cut = cut};
    Node shape = {&class, .bands = canvas_bands(tasks->setup), .type = tasks->setup->type};
    Stack *stack = graph_own(graph, calloc(1, sizeof *stack), free_stack);
    if (!stack || !(stack->blank = graph_copy(graph, blank, 1, (size_t)node_pixel_bytes(&shape))) ||
        !(stack->warps = (Warp **)graph_alloc(graph, (size_t)count, sizeof(Warp *))))
        return NULL;
    for (int i = 0; i < count; i++) {
        WarpTask task = tasks[i];
        task.below = add_node(graph, shape, stack, i);
        Warp *warp = stack->warps[i] = task.below ? warp_node(graph, &task, node_of_bands) : NULL;
        if (!warp)
            return NULL;
        if (!window_list_add(&stack->index.list, warp->node.area))
            return graph_refuse(graph, OUT_OF_HOST_MEMORY);
        shape.area = window_union(shape.area, warp->node.area);
        shape.depth = max_int(shape.depth, warp->node.depth);
    }
    return window_index_build(&stack->index) ? add_node(graph, shape, stack, count)
                                             : graph_refuse(graph, OUT_OF_HOST_MEMORY);
}
