/* Functions of a whole row. */
#include <stdlib.h>

#include "cuda/pixelfunc/rows.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/ops/pixelfunc/functions/call.h"
#include "gdalplugin/ops/pixelfunc/chain/planes.h"
#include "gdalplugin/ops/pixelfunc/text/typed.h"

typedef struct {
    bool skips_nan;
    int weight_rows; /* 0 without weights */
    Value weights;
} RowDetails;

static void run_scan(const StepRun *run)
{
    const RowDetails *details = run->step->details;
    const RowScanArgs args = {run->inputs[0], run->target, details->skips_nan};
    lane_launch(run->lane, &pixelfunc_row_scan, &args, run->target.raster.window.height, 1);
}

/* Rows of the weights as columns of a plane, so that neighbouring pixels read neighbours. */
static Raster transposed_weights(const StepRun *run, int first, int count)
{
    const Value weights = ((const RowDetails *)run->step->details)->weights;
    const int length = run->extent.width;
    const Raster rows =
        node_fetch(run->sources[weights.step], run->lane, (Window){0, first, length, count});
    const TransposeArgs args = {
        {rows, 0, weights.nodata, NAN, weights.tolerance},
        lane_alloc_raster(run->lane, (Window){first, 0, count, length}, 1, PIXEL_F64)};
    lane_launch(run->lane, &pixelfunc_transpose, &args, count, length);
    return args.plane;
}

static void run_weighted_sum(const StepRun *run)
{
    const RowDetails *details = run->step->details;
    Lane *lane = run->lane;
    const Window rows = {0, run->target.raster.window.y, run->extent.width,
                         run->target.raster.window.height};
    RowProductArgs args = {.values = plane_from(lane, &run->inputs[0], rows, false),
                           .to = run->target,
                           .skips_nan = details->skips_nan};
    const bool reduces = details->weight_rows <= 1;
    if (reduces)
        args.to =
            target_of(lane_alloc_raster(lane, (Window){0, rows.y, 1, rows.height}, 1, PIXEL_F64));

    /* Taking as many rows of weights at a time as the unit has keeps memory in proportion. */
    const Window window = args.to.raster.window;
    const int mark = lane_mark(lane);
    for (int x = window.x; x < window.x + window.width && lane_ok(lane); x += rows.height) {
        args.part = window_intersection(window, (Window){x, rows.y, rows.height, rows.height});
        if (details->weight_rows)
            args.weights = transposed_weights(run, x, args.part.width);
        lane_launch_steps(lane, &pixelfunc_row_product, &args, args.part.width, args.part.height,
                          rows.width);
        lane_release(lane, mark);
    }
    if (reduces) {
        const Operand sums = operand_of(args.to.raster);
        transfer(lane, &sums, &run->target, true);
    }
}

static bool add_row_step(const Call *call, Step step, RowDetails details, Value *result)
{
    details.skips_nan = argument_flag(&call->arguments, "partial", false);
    step.details = &details;
    step.inputs = call->inputs;
    step.input_count = step.bands = 1;
    step.storage = call->storage;
    step.whole_rows = true;
    return !problem_found(call->arguments.problem) &&
           chain_add_step(call->chain, step, sizeof details, result);
}

bool add_row_scan(const Call *call, Value *result)
{
    return add_row_step(call, (Step){.run = run_scan, .nanoseconds = 5}, (RowDetails){0}, result);
}

/* A relative name is looked for beside the VRT, then as it stands. */
static GDALDatasetH open_weights(const Call *call, const char *name)
{
    char *beside = strdup(gdal.CPLProjectRelativeFilename(call->folder, name));
    GDALDatasetH dataset = beside ? chain_open(call->chain, beside, NULL) : NULL;
    free(beside);
    return dataset ? dataset : chain_open(call->chain, name, NULL);
}

static bool read_weights(const Call *call, const char *name, RowDetails *details)
{
    const Arguments *arguments = &call->arguments;
    GDALDatasetH dataset = open_weights(call, name);
    if (!dataset && *text_skip_spaces(name)) {
        char *tidy = text_tidy(name);
        dataset = tidy ? open_weights(call, text_skip_spaces(tidy)) : NULL;
        free(tidy);
    }
    if (!dataset)
        return argument_fail(arguments, "weights", "must name a raster: %s",
                             gdal.CPLGetLastErrorMsg());
    const int length = call->chain->extent.width;
    const int width = gdal.GDALGetRasterXSize(dataset);
    details->weight_rows = gdal.GDALGetRasterYSize(dataset);
    if (width != length || (details->weight_rows != 1 && details->weight_rows != length))
        return argument_fail(arguments, "weights",
                             "is a raster of %d x %d pixels, but must be %d x 1 or %d x %d", width,
                             details->weight_rows, length, length, length);
    GDALRasterBandH band =
        gdal.GDALGetRasterCount(dataset) == 1 ? gdal.GDALGetRasterBand(dataset, 1) : NULL;
    const PixelType type = band ? band_type(band) : PIXEL_CF64;
    if (pixel_is_complex(type))
        return argument_fail(arguments, "weights",
                             "must be a raster with one band, of real numbers");
    if (!chain_read_on_demand(call->chain, band, type, &details->weights))
        return false;
    double nodata = NAN;
    band_nodata(band, &nodata);
    value_set_nodata(&details->weights, nodata, type);
    return true;
}

bool add_row_weighted_sum(const Call *call, Value *result)
{
    const char *name = argument_text(&call->arguments, "weights");
    RowDetails details = {0};
    if (name && !read_weights(call, name, &details))
        return false;
    const Step step = {.run = run_weighted_sum,
                       .scratch_bytes = (details.weight_rows > 1 ? 3.0 : 1.0) * sizeof(double),
                       .nanoseconds = 5 + 0.5 * details.weight_rows};
    return add_row_step(call, step, details, result);
}
