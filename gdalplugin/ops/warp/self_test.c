#include "gdalplugin/ops/warp/self_test.h"

#include "gdalplugin/gdal/call_stack.h"
#include "gdalplugin/job/paths.h"
#include "gdalplugin/job/sample.h"
#include "gdalplugin/job/self_test.h"
#include "gdalplugin/ops/warp/operation.h"
#include "gdalplugin/support/system.h"

enum { SIDE = 64, BANDS = 3 };

typedef struct {
    GDALDataType type;
    double pixel_size; /* of the output, in source pixels */
    double turn;
    bool nodata, alpha;
} SampleWarp;

static void warp_sample(const SampleWarp *sample, int method)
{
    const double size = sample->pixel_size;
    const double turn = size * sample->turn;
    const int side = min_int(SIDE, (int)(SIDE / size) + 2);
    char arguments[128];
    (void)snprintf(arguments, sizeof arguments, "-r %s -wo NUM_THREADS=1%s%s",
                   warp_method_name(method), sample->nodata ? " -srcnodata 8 -dstnodata 128" : "",
                   sample->alpha ? " -srcalpha -dstalpha" : "");
    GDALDatasetH source = sample_open(sample->type, SIDE, SIDE, BANDS, false);
    GDALDatasetH destination = sample_open(sample->type, side, side, BANDS, false);
    if (destination)
        gdal.GDALSetGeoTransform(destination, (double[]){99, size, turn, 101, turn, -size});
    self_test_note_dataset(sample_warp(NULL, destination, source, arguments));
    sample_close(destination);
    sample_close(source);
}

static void test_method(int method)
{
    static const SampleWarp samples[] = {
        {GDT_UInt16, 0.73, 0.05, false, false}, {GDT_Byte, 1.37, 0.05, true, false},
        {GDT_Byte, 2.9, 0.05, false, false},    {GDT_Float32, 2.9, 0.45, true, false},
        {GDT_Byte, 0.73, 0.05, false, true},    {GDT_Int16, 1, 0, false, false},
    };
    for (int i = 0; i < COUNT_OF(samples); i++)
        warp_sample(&samples[i], method);
}

bool warp_method_is_trusted(WarpMethod method)
{
    static SelfTestVerdict verdicts[WARP_METHOD_COUNT];
    return self_test_passes(&verdicts[method], test_method, (int)method) ||
           path_turn_off(PATH_WARPS, "%s " FAILED_SELF_TEST, warp_method_name(method));
}

void warp_run_self_tests(void)
{
    for (WarpMethod method = 0; method < WARP_METHOD_COUNT && operations_are_known(); method++)
        if (warp_method_name(method))
            warp_method_is_trusted(method);
}

typedef enum { ORDER_UNTRIED, ORDER_ADJACENT, ORDER_ALTERNATE, ORDER_UNKNOWN } CubicOrder;

static void test_cubic(int order)
{
    CallFrame frame;
    call_enter(&frame, CALL_CUBIC_ORDER, NULL, &(CubicOrder){(CubicOrder)order});
    warp_sample(&(SampleWarp){GDT_UInt16, 0.73, 0.05, false, false}, WARP_CUBIC);
    call_leave(&frame);
}

bool find_float_cubic_order(bool *adjacent)
{
    static _Atomic CubicOrder found;
    const CubicOrder *order_in_test = call_state(CALL_CUBIC_ORDER);
    if (!order_in_test && !found)
        found = agrees_with_stock(test_cubic, ORDER_ADJACENT)    ? ORDER_ADJACENT
                : agrees_with_stock(test_cubic, ORDER_ALTERNATE) ? ORDER_ALTERNATE
                                                                 : ORDER_UNKNOWN;
    const CubicOrder order = order_in_test ? *order_in_test : found;
    *adjacent = order == ORDER_ADJACENT;
    return order != ORDER_UNKNOWN;
}
