/* The bands of one or more nested VRTs as steps that run on the back end, one after another. */
#pragma once

#include "cuda/pixelfunc/operand.h"
#include "gdalplugin/engine/node.h"
#include "gdalplugin/gdal/conversions.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/ops/pixelfunc/text/problem.h"

/* One band of a step's result. The doubles are those of an Operand. */
typedef struct {
    int step, band;
    double nodata, fill, tolerance;
} Value;

typedef struct Step Step;

/* What a step works with for one unit. Memory that it takes from the lane is released after it. */
typedef struct {
    Lane *lane;
    const Step *step;
    const Operand *inputs;
    Target target;
    Window extent;         /* the whole raster */
    const char *constants; /* the chain's, on the back end */
    Node *const *sources;  /* by step */
} StepRun;

/* How a step's results are stored: see Target. */
typedef struct {
    PixelType type;
    bool from_float;
    double nodata;
} Storage;

struct Step {
    void (*run)(const StepRun *run); /* NULL for a step that reads `source_bands` */
    void *details;
    const Value *inputs;
    int input_count;
    Storage storage;
    int bands;

    int reach;            /* how far around a pixel the inputs are needed */
    bool whole_rows;      /* ... or that they are needed from edge to edge */
    double scratch_bytes; /* that run() takes for each pixel within reach */

    /* Estimates for one pixel on one core. The second is 0 for work that stock cannot do. A
     * nanosecond counts as a step of a GPU thread. */
    double nanoseconds, stock_nanoseconds;

    GDALRasterBandH *source_bands;
    bool on_demand; /* a source of another size, which steps fetch from themselves */
};

typedef struct {
    Window extent;
    Problem problem;

    Step *steps; /* each comes after its inputs */
    int step_count;
    Value *outputs;
    int output_count;
    PixelType output_type;

    char *constants; /* tables that go to the back end once */
    size_t constant_bytes;
    bool reads_memory; /* a source may change between reads without a flush */

    struct ChainBlock *blocks;
    struct ChainDataset *datasets;
    int dataset_count;
} Chain;

/* The functions that can fail set the chain's problem, and return NULL or false. */
Chain *chain_new(int width, int height);
void chain_free(Chain *chain);

/* Zeroed memory that lasts as long as the chain. */
void *chain_alloc(Chain *chain, size_t bytes);

/* Appends to the constants. Returns where to write, until the next call, and sets *offset. */
void *chain_add_constants(Chain *chain, size_t bytes, size_t *offset);

/* Copies the step, its inputs and `detail_bytes` of its details. *result is its first band. */
bool chain_add_step(Chain *chain, Step step, size_t detail_bytes, Value *result);

/* `value` converted as GDAL converts between buffers. */
bool chain_convert(Chain *chain, Value value, Storage storage, Value *result);

/* A read-only dataset that the chain owns; the same one for the same name and options.
 * NULL, with GDAL's last error set and no problem, if it does not open. */
GDALDatasetH chain_open(Chain *chain, const char *name, char **options);

/* Closes the dataset that was opened last. No step may read it. */
void chain_close_newest(Chain *chain);

/* How many datasets all chains of the process hold open. */
int chain_open_datasets(void);

/* A band of a dataset from chain_open(), read as `type`. Bands of one dataset are read together. */
bool chain_read(Chain *chain, GDALRasterBandH band, PixelType type, Value *result);
bool chain_read_on_demand(Chain *chain, GDALRasterBandH band, PixelType type, Value *result);

static inline Storage storage_plain(PixelType type)
{
    return (Storage){type, type == PIXEL_F32, NAN};
}

static inline PixelType value_type(const Chain *chain, Value value)
{
    return chain->steps[value.step].storage.type;
}

/* Makes the value read as missing wherever GDAL takes a pixel of `type` for `nodata`. */
void value_set_nodata(Value *value, double nodata, PixelType type);

/* What a pixel of `type` holds where it is nodata. */
double nodata_as_pixel(double nodata, PixelType type);
