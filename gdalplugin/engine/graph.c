#include "gdalplugin/engine/graph.h"

#include "gdalplugin/io/created_files.h"
#include "gdalplugin/io/tiff/flush.h"
#include "gdalplugin/io/tiff/traits.h"
#include "gdalplugin/support/memory.h"

/* The most by which a rough estimate leaves out stock's time. */
#define ROUGHNESS 3

struct Owned {
    void *object;
    void (*release)(void *object);
};

struct Memo {
    struct Memo *next;
    void *value;
    char key[];
};

Graph *graph_new(Job *job)
{
    Graph *graph = calloc(1, sizeof *graph);
    if (graph) {
        graph->job = job;
        graph->totals.density = USUAL_DENSITY;
        tile_cache_open(&graph->tiles, job);
    }
    return graph;
}

void graph_free(Graph *graph)
{
    if (!graph)
        return;
    for (int i = 0; i < graph->output_count; i++) {
        free(graph->outputs[i]->units.windows);
        free(graph->outputs[i]->done);
    }
    tile_cache_empty(&graph->tiles);
    graph_undo(graph, &(GraphTotals){0});
    for (struct Memo *memo = graph->memos, *next = NULL; memo; memo = next) {
        next = memo->next;
        free(memo->value);
        free(memo);
    }
    tile_cache_close(&graph->tiles);
    open_files_free(&graph->files);
    free((void *)graph->outputs);
    free(graph->owned);
    free(graph);
}

void *graph_refuse(Graph *graph, const char *why)
{
    graph->why = why;
    return NULL;
}

void *graph_own(Graph *graph, void *object, void (*release)(void *object))
{
    struct Owned *owned = object
                              ? array_with_room(graph->owned, sizeof *owned, &graph->owned_capacity,
                                                graph->totals.owned_count + 1)
                              : NULL;
    if (!owned) {
        if (object)
            release(object);
        return graph_refuse(graph, OUT_OF_HOST_MEMORY);
    }
    graph->owned = owned;
    owned[graph->totals.owned_count++] = (struct Owned){object, release};
    return object;
}

void *graph_alloc(Graph *graph, size_t count, size_t item_size)
{
    return graph_own(graph, array_zeroed(count, item_size), free);
}

void *graph_copy(Graph *graph, const void *items, size_t count, size_t item_size)
{
    void *copy = graph_alloc(graph, count, item_size);
    return copy && count ? memcpy(copy, items, count * item_size) : copy;
}

static void release_node(void *node)
{
    node_free(node);
}

void *graph_add_node(Graph *graph, void *node)
{
    return graph_own(graph, node, release_node);
}

void *graph_new_node(Graph *graph, Node node, size_t bytes)
{
    Node *added = calloc(1, bytes);
    if (added) {
        *added = node;
        added->bytes_per_pixel = node_pixel_bytes(added);
    }
    return graph_add_node(graph, added);
}

void graph_undo(Graph *graph, const GraphTotals *before)
{
    for (int i = graph->totals.owned_count - 1; i >= before->owned_count; i--)
        graph->owned[i].release(graph->owned[i].object);
    graph->output_count = before->output_count;
    graph->totals = *before;
}

void *graph_remember(Graph *graph, const char *key, void *value)
{
    struct Memo *memo = value ? malloc(sizeof *memo + strlen(key) + 1) : NULL;
    if (!memo) {
        free(value);
        return graph_refuse(graph, OUT_OF_HOST_MEMORY);
    }
    *memo = (struct Memo){graph->memos, value};
    memcpy(memo->key, key, strlen(key) + 1);
    graph->memos = memo;
    graph->memo_count++;
    return value;
}

void *graph_recall(const Graph *graph, const char *key)
{
    const struct Memo *memo = graph->memos;
    while (memo && strcmp(memo->key, key) != 0)
        memo = memo->next;
    return memo ? memo->value : NULL;
}

static Encoding encoding_of(const Output *output)
{
    const Destination *to = &output->destination;
    GDALDatasetH dataset = to->bands ? gdal.GDALGetBandDataset(to->bands[0]) : NULL;
    if (!dataset || object_is(dataset, "MEMDataset"))
        return (Encoding){.is_on_lanes = true};
    if (!object_is(dataset, "GTiffDataset"))
        return (Encoding){.codec = "NONE"};
    const EncoderSettings settings =
        output->creation_options ? encoder_settings(output->creation_options) : encoder_in_call();
    const bool is_ours = to->afterwards == THEN_NEXT_STEP ||
                         (to->afterwards != THEN_MORE_SOURCES &&
                          (tiff_is_new(dataset) || was_created_in_call(dataset)));
    return (Encoding){tiff_compression(dataset), settings,
                      is_ours && object_is(to->bands[0], "GTiffRasterBand")};
}

Output *graph_add_output(Graph *graph, Output output)
{
    Output *added = output.node ? graph_copy(graph, &output, 1, sizeof output) : NULL;
    Output **outputs =
        added ? (Output **)array_with_room((void *)graph->outputs, sizeof(Output *),
                                           &graph->output_capacity, graph->output_count + 1)
              : NULL;
    if (!outputs)
        return added ? graph_refuse(graph, OUT_OF_HOST_MEMORY) : NULL;
    graph->outputs = outputs;
    outputs[graph->output_count++] = added;
    graph->totals.output_count = graph->output_count;
    if (window_is_empty(added->destination.area))
        added->destination.area = added->node->area;
    Estimate *sum = &graph->totals.estimate;
    sum->needs_gpu |= sum->resamples && added->destination.tiles; /* no CPU time is known */
    if (added->destination.cog || added->destination.tiles)
        return added;
    const double bytes =
        (double)window_pixels(added->destination.area) * node_pixel_bytes(added->node);
    const Estimate writing =
        writing_estimate(encoding_of(added), &graph->job->options, bytes, graph->totals.density);
    estimate_add(sum, &writing, 1);
    return added;
}

bool graph_is_hopeless(Graph *graph, const Estimate *rough, double repeats, bool is_last_word)
{
    const Job *job = graph->job;
    if (job->options.mode != MODE_AUTO || job_prefers_cpu(job, rough, 1))
        return false;
    const Forecast forecast = forecast_of(rough, job->lanes);
    const bool is_small =
        (ROUGHNESS * forecast.stock - forecast.gpu) * repeats <= gpu_start_seconds();
    const bool adds_up =
        is_small && is_last_word && gpu_pays(forecast.stock - forecast.gpu, repeats);
    const char *why = is_small && !adds_up ? TOO_SMALL : job_lacks_gpu(job);
    if (why)
        graph_refuse(graph, why);
    return why != NULL;
}

Node *graph_next_node(const Graph *graph, int *place)
{
    while (*place < graph->totals.owned_count)
        if (graph->owned[(*place)++].release == release_node)
            return graph->owned[*place - 1].object;
    return NULL;
}

bool graph_start(Graph *graph, Job *job, const Node *last)
{
    while (!last->is_started) {
        Node *node = graph_next_node(graph, &graph->started_count);
        if (!node || (node->class->start && !node->class->start(node, job))) {
            job_decline(job, OUT_OF_HOST_MEMORY);
            return false;
        }
        node->is_started = true;
    }
    return true;
}
