#include "gdalplugin/warp/trials.h"

#include <stdlib.h>

#include "gdalplugin/gdal/api.h"
#include "gdalplugin/job/self_test.h"
#include "gdalplugin/support/system.h"

enum { SIDE = 64, DATA_BANDS = 2, SAMPLES = SIDE * SIDE * (DATA_BANDS + 1) };

typedef struct {
    GDALDataType type;
    double pixel_size; /* of the output, in source pixels */
    double turn;
    bool nodata, alpha;
} Trial;

static GDALDatasetH make_dataset(const Trial *trial, int side, double geotransform[6])
{
    GDALDriverH driver = gdal.GDALGetDriverByName("MEM");
    GDALDatasetH dataset =
        driver ? gdal.GDALCreate(driver, "", side, side, DATA_BANDS + 1, trial->type, NULL) : NULL;
    if (dataset)
        gdal.GDALSetGeoTransform(dataset, geotransform);
    return dataset;
}

/* Noise with some zeros, which stand for nodata and for transparent. */
static bool fill_with_noise(GDALDatasetH dataset, const Trial *trial)
{
    uint16_t *samples = malloc(SAMPLES * sizeof *samples);
    uint32_t state = 1;
    for (int i = 0; samples && i < SAMPLES; i++) {
        state = state * 1664525 + 1013904223;
        samples[i] = state % 11 == 0 ? 0 : (uint16_t)(state >> (trial->type == GDT_Byte ? 24 : 16));
    }
    const bool filled = samples && gdal.GDALDatasetRasterIOEx(
                                       dataset, GF_Write, 0, 0, SIDE, SIDE, samples, SIDE, SIDE,
                                       GDT_UInt16, DATA_BANDS + 1, NULL, 0, 0, 0, NULL) == CE_None;
    free(samples);
    return filled;
}

static void warp_between(GDALDatasetH source, GDALDatasetH destination, const Trial *trial,
                         int method)
{
    void *exact = gdal.GDALCreateGenImgProjTransformer2(source, destination, NULL);
    if (!exact)
        return;
    GDALWarpOptions *options = gdal.GDALCreateWarpOptions();
    options->hSrcDS = source;
    options->hDstDS = destination;
    options->eResampleAlg = (GDALResampleAlg)method;
    options->pfnTransformer = gdal.GDALApproxTransform;
    options->pTransformerArg =
        gdal.GDALCreateApproxTransformer(gdal.GDALGenImgProjTransform, exact, 0.125);
    options->papszWarpOptions = gdal.CSLSetNameValue(NULL, "NUM_THREADS", "1");
    gdal.GDALWarpInitDefaultBandMapping(options, DATA_BANDS);
    options->nSrcAlphaBand = options->nDstAlphaBand = trial->alpha ? DATA_BANDS + 1 : 0;
    if (trial->nodata) {
        gdal.GDALWarpInitSrcNoDataReal(options, 0);
        gdal.GDALWarpInitDstNoDataReal(options, 128);
    }
    GDALWarpOperationH operation = gdal.GDALCreateWarpOperation(options);
    if (operation) {
        const int side = gdal.GDALGetRasterXSize(destination);
        gdal.GDALChunkAndWarpImage(operation, 0, 0, side, side);
        gdal.GDALDestroyWarpOperation(operation);
    }
    gdal.GDALDestroyTransformer(options->pTransformerArg);
    gdal.GDALDestroyTransformer(exact);
    gdal.GDALDestroyWarpOptions(options);
}

static void run_trial(const Trial *trial, int method)
{
    const double size = trial->pixel_size;
    const double turn = size * trial->turn;
    GDALDatasetH source = make_dataset(trial, SIDE, (double[]){100, 1, 0, 100, 0, -1});
    GDALDatasetH destination = make_dataset(trial, min_int(SIDE, (int)(SIDE / size) + 2),
                                            (double[]){99, size, turn, 101, turn, -size});
    if (source && destination && fill_with_noise(source, trial))
        warp_between(source, destination, trial, method);
    if (destination)
        gdal.GDALClose(destination);
    if (source)
        gdal.GDALClose(source);
}

static void exercise_method(int method)
{
    static const Trial trials[] = {
        {GDT_UInt16, 0.73, 0.05, false, false}, {GDT_Byte, 1.37, 0.05, true, false},
        {GDT_Byte, 2.9, 0.05, false, false},    {GDT_Float32, 2.9, 0.45, true, false},
        {GDT_Byte, 0.73, 0.05, false, true},    {GDT_Int16, 1, 0, false, false},
    };
    for (int i = 0; i < COUNT_OF(trials); i++)
        run_trial(&trials[i], method);
}

bool warp_method_is_trusted(WarpMethod method)
{
    static SelfTestVerdict verdicts[WARP_METHOD_COUNT];
    return self_test_passes(&verdicts[method], exercise_method, (int)method);
}

typedef enum { ORDER_UNTRIED, ORDER_ADJACENT, ORDER_ALTERNATE, ORDER_UNKNOWN } CubicOrder;

static _Thread_local CubicOrder order_on_trial;

static void exercise_cubic(int order)
{
    order_on_trial = (CubicOrder)order;
    run_trial(&(Trial){GDT_UInt16, 0.73, 0.05, false, false}, WARP_CUBIC);
    order_on_trial = ORDER_UNTRIED;
}

bool find_float_cubic_order(bool *adjacent)
{
    static _Atomic CubicOrder found;
    if (!order_on_trial && !found)
        found = agrees_with_stock(exercise_cubic, ORDER_ADJACENT)    ? ORDER_ADJACENT
                : agrees_with_stock(exercise_cubic, ORDER_ALTERNATE) ? ORDER_ALTERNATE
                                                                     : ORDER_UNKNOWN;
    const CubicOrder order = order_on_trial ? order_on_trial : found;
    *adjacent = order == ORDER_ADJACENT;
    return order != ORDER_UNKNOWN;
}
