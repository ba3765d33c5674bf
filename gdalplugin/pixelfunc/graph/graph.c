#include "gdalplugin/pixelfunc/graph/graph.h"

#include <stdlib.h>

#include "gdalplugin/io/inspect.h"
#include "gdalplugin/pixelfunc/graph/planes.h"

enum { MOST_STEPS = 4096 };

struct GraphBlock {
    struct GraphBlock *next;
    max_align_t data[];
};

struct GraphDataset {
    struct GraphDataset *next;
    GDALDatasetH handle;
    char **options;
    char name[];
};

static _Atomic int open_datasets;

Graph *graph_new(int width, int height)
{
    Graph *graph = calloc(1, sizeof *graph);
    if (graph)
        graph->extent = (Window){0, 0, width, height};
    return graph;
}

void graph_free(Graph *graph)
{
    if (!graph)
        return;
    while (graph->datasets)
        graph_close_newest(graph);
    for (int i = 0; i < graph->step_count; i++)
        free(graph->steps[i].source_bands);
    for (struct GraphBlock *block = graph->blocks, *next = NULL; block; block = next) {
        next = block->next;
        free(block);
    }
    free(graph->steps);
    free(graph->constants);
    free(graph);
}

/* realloc() that sets the problem. */
static void *resize(Graph *graph, void *memory, size_t bytes)
{
    void *resized = realloc(memory, bytes ? bytes : 1);
    if (!resized)
        problem_out_of_memory(&graph->problem);
    return resized;
}

void *graph_alloc(Graph *graph, size_t bytes)
{
    struct GraphBlock *block = resize(graph, NULL, sizeof *block + bytes);
    if (!block)
        return NULL;
    block->next = graph->blocks;
    graph->blocks = block;
    return memset(block->data, 0, bytes);
}

static void *keep_copy(Graph *graph, const void *data, size_t bytes)
{
    void *copy = graph_alloc(graph, bytes);
    return copy && bytes ? memcpy(copy, data, bytes) : copy;
}

void *graph_add_constants(Graph *graph, size_t bytes, size_t *offset)
{
    char *constants = resize(graph, graph->constants, graph->constant_bytes + bytes);
    if (!constants)
        return NULL;
    *offset = graph->constant_bytes;
    graph->constants = constants;
    graph->constant_bytes += bytes;
    return constants + *offset;
}

bool graph_add_step(Graph *graph, Step step, size_t detail_bytes, Value *result)
{
    if (graph->step_count == MOST_STEPS)
        return problem_set(&graph->problem, "the VRTs hold more than %d steps", MOST_STEPS);
    step.details = keep_copy(graph, step.details, detail_bytes);
    step.inputs = keep_copy(graph, step.inputs, (size_t)step.input_count * sizeof(Value));
    Step *steps = step.details && step.inputs
                      ? resize(graph, graph->steps, (size_t)(graph->step_count + 1) * sizeof(Step))
                      : NULL;
    if (!steps)
        return false;
    graph->steps = steps;
    steps[graph->step_count] = step;
    *result = (Value){graph->step_count++, 0, NAN, NAN, 0};
    return true;
}

static void run_conversion(const StepRun *run)
{
    transfer(run->lane, &run->inputs[0], &run->target, false);
}

bool graph_convert(Graph *graph, Value value, Storage storage, Value *result)
{
    storage.from_float |= value_type(graph, value) == PIXEL_F32;
    const Step step = {.run = run_conversion,
                       .inputs = &value,
                       .input_count = 1,
                       .storage = storage,
                       .bands = 1,
                       .nanoseconds = 5};
    return graph_add_step(graph, step, 0, result);
}

static bool same_options(char **a, char **b)
{
    const int count = gdal.CSLCount(a);
    int same = 0;
    while (count == gdal.CSLCount(b) && same < count && strcmp(a[same], b[same]) == 0)
        same++;
    return same == count && count == gdal.CSLCount(b);
}

GDALDatasetH graph_open(Graph *graph, const char *name, char **options)
{
    for (const struct GraphDataset *known = graph->datasets; known; known = known->next) {
        if (strcmp(known->name, name) == 0 && same_options(known->options, options))
            return known->handle;
    }
    struct GraphDataset *dataset = graph_alloc(graph, sizeof *dataset + strlen(name) + 1);
    /* GDAL closes all but internal datasets at exit, perhaps before the VRT that owns the graph. */
    const unsigned flags = GDAL_OF_RASTER | GDAL_OF_INTERNAL | GDAL_OF_VERBOSE_ERROR;
    GDALDatasetH handle =
        dataset ? gdal.GDALOpenEx(name, flags, NULL, (const char *const *)options, NULL) : NULL;
    if (!handle)
        return NULL;
    *dataset = (struct GraphDataset){graph->datasets, handle, gdal.CSLDuplicate(options)};
    memcpy(dataset->name, name, strlen(name) + 1);
    graph->datasets = dataset;
    graph->dataset_count++;
    open_datasets++;
    graph->reads_memory |= strstr(name, "MEM:::") != NULL;
    return handle;
}

void graph_close_newest(Graph *graph)
{
    gdal.GDALClose(graph->datasets->handle);
    gdal.CSLDestroy(graph->datasets->options);
    graph->datasets = graph->datasets->next;
    graph->dataset_count--;
    open_datasets--;
}

int graph_open_datasets(void)
{
    return open_datasets;
}

static bool add_source_band(Graph *graph, GDALRasterBandH band, Value *value)
{
    Step *step = &graph->steps[value->step];
    while (value->band < step->bands && step->source_bands[value->band] != band)
        value->band++;
    if (value->band < step->bands)
        return true;
    GDALRasterBandH *bands =
        resize(graph, step->source_bands, (size_t)(step->bands + 1) * sizeof *bands);
    if (!bands)
        return false;
    step->source_bands = bands;
    bands[step->bands++] = band;
    return true;
}

bool graph_read(Graph *graph, GDALRasterBandH band, PixelType type, Value *result)
{
    for (int i = 0; i < graph->step_count; i++) {
        const Step *step = &graph->steps[i];
        if (step->source_bands && !step->on_demand && step->storage.type == type &&
            gdal.GDALGetBandDataset(step->source_bands[0]) == gdal.GDALGetBandDataset(band)) {
            *result = (Value){i, 0, NAN, NAN, 0};
            return add_source_band(graph, band, result);
        }
    }
    return graph_add_step(graph, (Step){.storage = storage_plain(type)}, 0, result) &&
           add_source_band(graph, band, result);
}

bool graph_read_on_demand(Graph *graph, GDALRasterBandH band, PixelType type, Value *result)
{
    const Step step = {.storage = storage_plain(type), .on_demand = true};
    return graph_add_step(graph, step, 0, result) && add_source_band(graph, band, result);
}

bool type_fits(PixelType from, PixelType to)
{
    if (from == to)
        return true;
    if (pixel_is_float(to))
        return pixel_size(from) < pixel_size(to);
    return !pixel_is_float(from) && pixel_lowest(from) >= pixel_lowest(to) &&
           pixel_highest(from) <= pixel_highest(to);
}

bool band_nodata(GDALRasterBandH band, double *nodata)
{
    const PixelType type = band_type(band);
    int has_nodata = 0;
    const double value =
        type == PIXEL_I64   ? (double)gdal.GDALGetRasterNoDataValueAsInt64(band, &has_nodata)
        : type == PIXEL_U64 ? (double)gdal.GDALGetRasterNoDataValueAsUInt64(band, &has_nodata)
                            : gdal.GDALGetRasterNoDataValue(band, &has_nodata);
    *nodata = has_nodata ? value : (double)NAN;
    return has_nodata;
}

double nodata_as_pixel(double nodata, PixelType type)
{
    if (type == PIXEL_F16)
        return half_to_double(double_to_half(nodata));
    return type == PIXEL_F32 ? (float)nodata : nodata;
}

void value_set_nodata(Value *value, double nodata, PixelType type)
{
    value->nodata = nodata_as_pixel(nodata, type);
    const bool is_loose = pixel_is_float(type) && isfinite(value->nodata);
    value->tolerance = is_loose ? 0x1p-21 * fabs(value->nodata) : 0;
}
