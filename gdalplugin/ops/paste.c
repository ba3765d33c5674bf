#include "gdalplugin/ops/paste.h"

#include "gdalplugin/gdal/conversions.h"
#include "gdalplugin/gdal/release.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/support/window_index.h"

/* In nanoseconds for a sample on one core. Stock's are in VRTComplexSource::RasterIOInternal. */
#define STOCK_NS 3.0
#define STOCK_POWER_NS 12.0
#define HOST_NS 2.0
#define HOST_FORMULA_NS 5.0

typedef struct {
    Node node;
    const void *background;
    const Layer *layers;
    WindowIndex index;
} PasteNode;

void fill_raster(Lane *lane, const Raster *raster, const void *pixel)
{
    const unsigned char *bytes = pixel;
    const size_t size = (size_t)raster->bands * (size_t)pixel_size(raster->type);
    if (!pixel || memcmp(bytes, bytes + 1, size - 1) == 0) {
        lane_fill(lane, raster->samples, pixel ? *bytes : 0, raster_bytes(raster));
        return;
    }
    const FillArgs args = {*raster, lane_send(lane, pixel, size)};
    lane_launch(lane, &paste_background, &args, raster->window.width, raster->window.height);
}

static bool is_opaque(const Layer *layer)
{
    return !layer->mask && layer->map.kind != MAP_TABLE && !layer->map.has_nodata;
}

/* Whether it hands on its input's pixels as they are. */
static bool is_whole_copy(const Layer *layer, int bands)
{
    return layer->map.kind == MAP_COPY && !layer->mask && layer->bands == bands &&
           layer->input->bands == bands;
}

/* In the coordinates of the paste node. */
static Raster fetch_moved(Node *input, Lane *lane, const Layer *layer, Window part)
{
    Raster raster = node_fetch(input, lane, window_moved(part, layer->across, layer->down));
    raster.window = part;
    return raster;
}

static void *host_copy_of(Lane *lane, const void *memory, size_t bytes)
{
    void *copy = memory ? bytes_unset(bytes) : NULL;
    if (memory && !copy)
        lane_fail(lane, OUT_OF_HOST_MEMORY);
    if (copy)
        lane_download(lane, copy, memory, bytes);
    return copy;
}

/* With the C library's pow(), which stock uses. */
static void repeat_on_host(Lane *lane, const PasteArgs *launched)
{
    PasteArgs args = *launched;
    args.flags = NULL;
    args.from.samples = host_copy_of(lane, args.from.samples, raster_bytes(&args.from));
    args.to.samples = host_copy_of(lane, args.to.samples, raster_bytes(&args.to));
    args.mask.samples = host_copy_of(lane, args.mask.samples, raster_bytes(&args.mask));
    void *lut = host_copy_of(lane, args.table, 2 * (size_t)args.map.lut_size * sizeof(double));
    args.table = lut;
    if (lane_ok(lane))
        paste_bands.run_on_host(&args,
                                (Window){0, 0, args.from.window.width, args.from.window.height});
    lane_upload(lane, launched->to.samples, args.to.samples, raster_bytes(&args.to));
    lane_wait(lane);
    job_count(lane_job(lane), "powers_on_host", 1);
    free(args.from.samples);
    free(args.to.samples);
    free(args.mask.samples);
    free(lut);
}

static void paste_layer(const Layer *layer, Lane *lane, const Raster *from, const Raster *to)
{
    if (is_whole_copy(layer, to->bands)) {
        lane_copy(lane, to, from);
        return;
    }
    PasteArgs args = {*from,
                      *to,
                      {0},
                      layer->from_band,
                      layer->to_band,
                      layer->bands,
                      layer->mask_band,
                      layer->map,
                      table_fetch(layer->table, lane),
                      NULL};
    if (layer->mask)
        args.mask = layer->mask == layer->input
                        ? *from
                        : fetch_moved(layer->mask, lane, layer, from->window);
    unsigned flags = 0;
    if (layer->may_meet_unknown ||
        (map_uses_pow(&layer->map) && lane_job(lane)->backend != &host_backend))
        args.flags = lane_send(lane, &flags, sizeof flags);
    lane_launch_steps(lane, &paste_bands, &args, from->window.width, from->window.height,
                      4.0 * layer->bands);
    if (args.flags)
        lane_download(lane, &flags, args.flags, sizeof flags);
    if (flags & PASTE_MET_UNKNOWN)
        lane_fail(lane, "a value has no entry in the colour table");
    else if (flags & PASTE_IS_DOUBTFUL)
        repeat_on_host(lane, &args);
}

/* Whether the first of the layers leave nothing of the background. */
static bool hide_background(const PasteNode *paste, const int *found, Window window)
{
    int bands = 0;
    for (; *found >= 0; found++) {
        const Layer *layer = &paste->layers[*found];
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): none is found without layers */
        if (layer->to_band != bands || !is_opaque(layer) || !window_holds(layer->window, window))
            break;
        bands += layer->bands;
    }
    return bands == paste->node.bands;
}

/* Whether each has an input and bands of its own, so that their order does not matter. */
static bool are_separate(const PasteNode *paste, const int *found, int count)
{
    for (int i = 1; i < count; i++) {
        const Layer *before = &paste->layers[found[i - 1]];
        const Layer *layer = &paste->layers[found[i]];
        if (layer->input == before->input || layer->to_band < before->to_band + before->bands)
            return false;
    }
    return true;
}

static Raster paste_all(const PasteNode *paste, Lane *lane, Window window, const int *found)
{
    const Layer *first = found[0] >= 0 ? &paste->layers[found[0]] : NULL;
    if (first && found[1] < 0 && is_whole_copy(first, paste->node.bands) &&
        window_holds(first->window, window))
        return fetch_moved(first->input, lane, first, window);
    const Raster result = lane_alloc_raster(lane, window, paste->node.bands, paste->node.type);
    const int mark = lane_mark(lane);
    if (!hide_background(paste, found, window))
        fill_raster(lane, &result, paste->background);
    int count = 0;
    while (found[count] >= 0)
        count++;
    /* Otherwise lanes that work side by side all wait for the same tile of the first input. */
    const int start = are_separate(paste, found, count) ? lane_index(lane) : 0;
    Raster from = {0};
    const Layer *before = NULL;
    for (int i = 0; i < count && lane_ok(lane); i++) {
        const Layer *layer = &paste->layers[found[(start + i) % count]];
        if (!before || before->input != layer->input) {
            if (before)
                lane_release(lane, mark);
            from =
                fetch_moved(layer->input, lane, layer, window_intersection(layer->window, window));
        }
        paste_layer(layer, lane, &from, &result);
        before = layer;
    }
    lane_release(lane, mark);
    return result;
}

static Raster fetch(Node *node, Lane *lane, Window window)
{
    const PasteNode *paste = (const PasteNode *)node;
    int *found = window_index_find(&paste->index, window);
    if (!found)
        lane_fail(lane, OUT_OF_HOST_MEMORY);
    const Raster result = found ? paste_all(paste, lane, window, found)
                                : (Raster){NULL, window, node->bands, node->type};
    free(found);
    return result;
}

static bool prepare(Node *node, Lane *lane, Window window)
{
    const PasteNode *paste = (const PasteNode *)node;
    int *found = window_index_find(&paste->index, window);
    bool helps = found != NULL;
    for (int i = 0; helps && found[i] >= 0; i++) {
        const Layer *layer = &paste->layers[found[i]];
        if (i == 0 || layer->input != paste->layers[found[i - 1]].input)
            helps = node_prepare(layer->input, lane,
                                 window_moved(window_intersection(layer->window, window),
                                              layer->across, layer->down));
    }
    free(found);
    return helps;
}

static void close_node(Node *node)
{
    window_index_free(&((PasteNode *)node)->index);
}

static void add_cost(Graph *graph, const Layer *layer)
{
    const SampleMap *map = &layer->map;
    const double samples = (double)window_pixels(layer->window) * layer->bands;
    const bool only_converts = is_opaque(layer) && map->scaling == SCALING_NONE && !map->lut_size;
    const double power_ns = map->scaling == SCALING_POWER ? STOCK_POWER_NS : 0;
    Estimate cost = {.stock_seconds = only_converts ? 0 : 1e-9 * samples * (STOCK_NS + power_ns),
                     .double_ops = 10 * samples};
    if (!is_whole_copy(layer, layer->input->bands))
        cost.host_seconds =
            1e-9 * samples * (map->kind == MAP_FORMULA ? HOST_FORMULA_NS + power_ns : HOST_NS);
    estimate_add(&graph->totals.estimate, &cost, 1);
}

Node *paste_node(Graph *graph, Node shape, const void *background, const Layer *layers, int count)
{
    static const NodeClass class = {fetch, .prepare = prepare, .close = close_node};
    if (count == 1 && is_whole_copy(layers, shape.bands) && !layers->across && !layers->down &&
        window_holds(layers->window, shape.area))
        return layers->input;
    PasteNode built = {shape, NULL,
                       .layers = graph_copy(graph, layers, (size_t)count, sizeof *layers)};
    if (background)
        built.background = graph_copy(graph, background, 1, (size_t)node_pixel_bytes(&shape));
    PasteNode *paste =
        built.layers && (built.background || !background) ? malloc(sizeof *paste) : NULL;
    if (!paste)
        return graph_refuse(graph, OUT_OF_HOST_MEMORY);
    *paste = built;
    Node *node = &paste->node;
    node->class = &class;
    bool listed = true;
    for (const Layer *layer = layers; listed && layer < layers + count; layer++) {
        listed = window_list_add(&paste->index.list, layer->window);
        node->bytes_per_pixel =
            fmax(node->bytes_per_pixel, layer->input->bytes_per_pixel + (layer->mask ? 1 : 0));
        node->depth = max_int(node->depth, layer->input->depth);
        add_cost(graph, layer);
    }
    node->bytes_per_pixel += node_pixel_bytes(node);
    /* One input stands for all. */
    const Tiling *tiles = count ? &layers->input->tiles : &node->tiles;
    if (tiling_count(tiles) > 0)
        node->tiles =
            tiling_make(node->area, tiling_largest(tiles).width, tiling_largest(tiles).height);
    graph->totals.computes = true;
    if (!graph_add_node(graph, paste))
        return NULL;
    return listed && window_index_build(&paste->index) ? node
                                                       : graph_refuse(graph, OUT_OF_HOST_MEMORY);
}

bool plain_map(PixelType from, PixelType to, SampleMap *map)
{
    *map = (SampleMap){from == to ? MAP_COPY : MAP_FORMULA, from,
                       .rounds_to_float_max = gdal_has(DOUBLES_ROUND_TO_LARGEST_FLOAT)};
    return conversion_is_exact(from, to);
}

/* False, with the reason, if the conversion would not be stock's. */
static bool whole_layer(Graph *graph, Node *input, PixelType type, Layer *layer)
{
    if (!input)
        return false;
    *layer = (Layer){input->area, .input = input, .bands = input->bands};
    return plain_map(input->type, type, &layer->map) || graph_refuse(graph, UNEVEN_CONVERSION);
}

Node *selection_node(Graph *graph, Node *input, const int *bands, int count, PixelType type)
{
    Layer whole;
    if (!whole_layer(graph, input, type, &whole))
        return NULL;
    Layer *layers = graph_alloc(graph, (size_t)count, sizeof *layers);
    int used = 0;
    for (int i = 0; layers && i < count; i++) {
        const int band = bands ? bands[i] : i;
        if (used == 0 || band != layers[used - 1].from_band + layers[used - 1].bands) {
            layers[used] = whole;
            layers[used].from_band = band;
            layers[used].to_band = i;
            layers[used++].bands = 0;
        }
        layers[used - 1].bands++;
    }
    return layers ? paste_node(graph, (Node){.area = input->area, .bands = count, .type = type},
                               NULL, layers, used)
                  : NULL;
}
