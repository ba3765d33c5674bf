#include "cuda/pixelfunc/rows.h"

MATH_FN void scan_row(const RowScanArgs *args, int y)
{
    const Window *window = &args->to.raster.window;
    double sum = 0;
    for (int x = 0; x < window->x + window->width; x++) {
        const double value = load_operand(&args->from, x, y);
        if (!args->skips_nan || !isnan(value))
            sum += value;
        if (x >= window->x)
            store_target(&args->to, x, y, isnan(value) ? value : sum);
    }
}

DEFINE_KERNEL_SHAPED(pixelfunc_row_scan, RowScanArgs, 32, 1,
                     scan_row(args, args->to.raster.window.y + x))

MATH_FN void transpose_pixel(const TransposeArgs *args, int x, int y)
{
    ((double *)args->plane.samples)[raster_index(&args->plane, x, y)] =
        load_operand(&args->from, y, x);
}

DEFINE_KERNEL(pixelfunc_transpose, TransposeArgs,
              transpose_pixel(args, args->plane.window.x + x, args->plane.window.y + y))

MATH_FN void product_span(const RowProductArgs *args, int x, int y, int count)
{
    const double *values = plane_at(&args->values, 0, y);
    double sums[SPAN] = {0};
    bool any = false;
    for (int k = 0; k < args->values.window.width; k++) {
        if (args->skips_nan && isnan(values[k]))
            continue;
        const double *weights = args->weights.samples ? plane_at(&args->weights, x, k) : NULL;
        for (int i = 0; i < count; i++)
            sums[i] += weights ? values[k] * weights[i] : values[k];
        any = true;
    }
    for (int i = 0; i < count && !any; i++)
        sums[i] = NAN;
    store_span(&args->to, x, y, count, sums);
}

DEFINE_SPAN_KERNEL(pixelfunc_row_product, RowProductArgs, part, product_span)
