#include "gdalplugin/ops/pixelfunc/chain/chain.h"

#include <stdlib.h>

#include "gdalplugin/io/inspect.h"
#include "gdalplugin/ops/pixelfunc/chain/planes.h"

enum { MOST_STEPS = 4096 };

struct ChainBlock {
    struct ChainBlock *next;
    max_align_t data[];
};

struct ChainDataset {
    struct ChainDataset *next;
    GDALDatasetH handle;
    char **options;
    char name[];
};

static _Atomic int open_datasets;

Chain *chain_new(int width, int height)
{
    Chain *chain = calloc(1, sizeof *chain);
    if (chain)
        chain->extent = (Window){0, 0, width, height};
    return chain;
}

void chain_free(Chain *chain)
{
    if (!chain)
        return;
    while (chain->datasets)
        chain_close_newest(chain);
    for (int i = 0; i < chain->step_count; i++)
        free(chain->steps[i].source_bands);
    for (struct ChainBlock *block = chain->blocks, *next = NULL; block; block = next) {
        next = block->next;
        free(block);
    }
    free(chain->steps);
    free(chain->constants);
    free(chain);
}

/* realloc() that sets the problem. */
static void *resize(Chain *chain, void *memory, size_t bytes)
{
    void *resized = realloc(memory, bytes ? bytes : 1);
    if (!resized)
        problem_out_of_memory(&chain->problem);
    return resized;
}

void *chain_alloc(Chain *chain, size_t bytes)
{
    struct ChainBlock *block = resize(chain, NULL, sizeof *block + bytes);
    if (!block)
        return NULL;
    block->next = chain->blocks;
    chain->blocks = block;
    return memset(block->data, 0, bytes);
}

static void *keep_copy(Chain *chain, const void *data, size_t bytes)
{
    void *copy = chain_alloc(chain, bytes);
    return copy && bytes ? memcpy(copy, data, bytes) : copy;
}

void *chain_add_constants(Chain *chain, size_t bytes, size_t *offset)
{
    char *constants = resize(chain, chain->constants, chain->constant_bytes + bytes);
    if (!constants)
        return NULL;
    *offset = chain->constant_bytes;
    chain->constants = constants;
    chain->constant_bytes += bytes;
    return constants + *offset;
}

bool chain_add_step(Chain *chain, Step step, size_t detail_bytes, Value *result)
{
    if (chain->step_count == MOST_STEPS)
        return problem_set(&chain->problem, "the VRTs hold more than %d steps", MOST_STEPS);
    step.details = keep_copy(chain, step.details, detail_bytes);
    step.inputs = keep_copy(chain, step.inputs, (size_t)step.input_count * sizeof(Value));
    Step *steps = step.details && step.inputs
                      ? resize(chain, chain->steps, (size_t)(chain->step_count + 1) * sizeof(Step))
                      : NULL;
    if (!steps)
        return false;
    chain->steps = steps;
    steps[chain->step_count] = step;
    *result = (Value){chain->step_count++, 0, NAN, NAN, 0};
    return true;
}

static void run_conversion(const StepRun *run)
{
    transfer(run->lane, &run->inputs[0], &run->target, false);
}

bool chain_convert(Chain *chain, Value value, Storage storage, Value *result)
{
    storage.from_float |= value_type(chain, value) == PIXEL_F32;
    const Step step = {.run = run_conversion,
                       .inputs = &value,
                       .input_count = 1,
                       .storage = storage,
                       .bands = 1,
                       .nanoseconds = 5};
    return chain_add_step(chain, step, 0, result);
}

static bool same_options(char **a, char **b)
{
    const int count = gdal.CSLCount(a);
    int same = 0;
    while (count == gdal.CSLCount(b) && same < count && strcmp(a[same], b[same]) == 0)
        same++;
    return same == count && count == gdal.CSLCount(b);
}

GDALDatasetH chain_open(Chain *chain, const char *name, char **options)
{
    for (const struct ChainDataset *known = chain->datasets; known; known = known->next) {
        if (strcmp(known->name, name) == 0 && same_options(known->options, options))
            return known->handle;
    }
    struct ChainDataset *dataset = chain_alloc(chain, sizeof *dataset + strlen(name) + 1);
    /* GDAL closes all but internal datasets at exit, perhaps before the VRT that owns the chain. */
    const unsigned flags = GDAL_OF_RASTER | GDAL_OF_INTERNAL | GDAL_OF_VERBOSE_ERROR;
    GDALDatasetH handle =
        dataset ? gdal.GDALOpenEx(name, flags, NULL, (const char *const *)options, NULL) : NULL;
    if (!handle)
        return NULL;
    *dataset = (struct ChainDataset){chain->datasets, handle, gdal.CSLDuplicate(options)};
    memcpy(dataset->name, name, strlen(name) + 1);
    chain->datasets = dataset;
    chain->dataset_count++;
    open_datasets++;
    chain->reads_memory |= strstr(name, "MEM:::") != NULL;
    return handle;
}

void chain_close_newest(Chain *chain)
{
    gdal.GDALClose(chain->datasets->handle);
    gdal.CSLDestroy(chain->datasets->options);
    chain->datasets = chain->datasets->next;
    chain->dataset_count--;
    open_datasets--;
}

int chain_open_datasets(void)
{
    return open_datasets;
}

static bool add_source_band(Chain *chain, GDALRasterBandH band, Value *value)
{
    Step *step = &chain->steps[value->step];
    while (value->band < step->bands && step->source_bands[value->band] != band)
        value->band++;
    if (value->band < step->bands)
        return true;
    GDALRasterBandH *bands =
        resize(chain, step->source_bands, (size_t)(step->bands + 1) * sizeof *bands);
    if (!bands)
        return false;
    step->source_bands = bands;
    bands[step->bands++] = band;
    return true;
}

bool chain_read(Chain *chain, GDALRasterBandH band, PixelType type, Value *result)
{
    for (int i = 0; i < chain->step_count; i++) {
        const Step *step = &chain->steps[i];
        if (step->source_bands && !step->on_demand && step->storage.type == type &&
            gdal.GDALGetBandDataset(step->source_bands[0]) == gdal.GDALGetBandDataset(band)) {
            *result = (Value){i, 0, NAN, NAN, 0};
            return add_source_band(chain, band, result);
        }
    }
    return chain_add_step(chain, (Step){.storage = storage_plain(type)}, 0, result) &&
           add_source_band(chain, band, result);
}

bool chain_read_on_demand(Chain *chain, GDALRasterBandH band, PixelType type, Value *result)
{
    const Step step = {.storage = storage_plain(type), .on_demand = true};
    return chain_add_step(chain, step, 0, result) && add_source_band(chain, band, result);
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
