/* Bilinear, cubic and cubic spline as filters that widen when the image shrinks. */
#include "cuda/filters.h"
#include "cuda/warp/footprint.h"
#include "cuda/warp/kernels.h"
#include "cuda/warp/output.h"

MATH_FN double filter_weight(WarpMethod method, double t)
{
    if (method == WARP_SPLINE)
        return spline_filter(t);
    return method == WARP_CUBIC ? cubic_filter(t) : bilinear_filter(t);
}

/* The unmasked loop takes taps in fours: it steps t by addition, and sums each four apart. */
MATH_FN void weigh(const WarpArgs *args, const FilterAxis *axis, FilterTaps *taps)
{
    const double scale = axis->scale < 1 ? axis->scale : 1;
    const int count = tap_count(taps);
    const int in_fours = args->unmasked_path ? count / 4 * 4 : 0;
    double t = 0;
    double group = 0;
    for (int k = 0; k < count; k++) {
        const bool continues = k < in_fours && k % 4 != 0;
        t = continues ? t + scale : (taps->first + k - taps->phase) * scale;
        const double weight = filter_weight(args->method, t);
        taps->weights[k] = weight;
        group = continues ? group + weight : weight;
        if (k >= in_fours || k % 4 == 3)
            taps->total += group;
    }
}

/* Four accumulators, as in GDAL's SSE2 code. Rows that it takes four at a time add a leftover
 * pair of taps before the accumulators are joined; the other rows add it after. */
MATH_FN double unmasked_row(const WarpSource *source, const SourceChannel *channel,
                            const FilterTaps *across, int start, bool in_four_rows)
{
    const double *weights = across->weights;
    const int count = tap_count(across);
    double sums[4] = {0, 0, 0, 0};
    int k = 0;
    for (; k + 4 <= count; k += 4) {
        UNROLL
        for (int i = 0; i < 4; i++)
            sums[i] += tap_value(source, channel, start + k + i) * weights[k + i];
    }
    if (in_four_rows && k + 2 <= count) {
        sums[0] += tap_value(source, channel, start + k) * weights[k];
        sums[1] += tap_value(source, channel, start + k + 1) * weights[k + 1];
        k += 2;
    }
    double sum = (sums[0] + sums[2]) + (sums[1] + sums[3]);
    for (; k < count; k++)
        sum += tap_value(source, channel, start + k) * weights[k];
    return sum;
}

MATH_FN RowSum masked_row(const WarpSource *source, const SourceChannel *channel,
                          const FilterTaps *across, int start)
{
    RowSum row = {0, 0, 0};
    for (int k = 0; k < tap_count(across); k++) {
        const Sample tap = masked_tap(source, channel, start + k);
        if (!usable(tap))
            continue;
        row.value += tap.value * across->weights[k];
        row.density += tap.density * across->weights[k];
        row.total += across->weights[k];
    }
    return row;
}

/* The taps of one output pixel. */
typedef struct {
    Site site;
    FilterTaps across, down;
} Footprint;

/* False if nothing is to be written. The weights are placed, but not computed. */
MATH_FN bool find_footprint(const WarpArgs *args, int x, int y, double *local, Footprint *found)
{
    const Window *window = &args->source.window;
    const FilterAxis *axes = args->axes;
    if (!locate(args, x, y, &found->site))
        return false;
    const int skipped = args->unmasked_path || args->method != WARP_BILINEAR;
    found->across =
        taps_around(found->site.u, skipped - axes[0].radius, axes[0].radius, window->width);
    found->down =
        taps_around(found->site.v, skipped - axes[1].radius, axes[1].radius, window->height);
    place_weights(args, x, y, local, &found->across, &found->down);
    return true;
}

MATH_FN RowSum row_sum(const WarpArgs *args, const SourceChannel *channel, const Footprint *taps,
                       int l, bool unmasked)
{
    const int start = row_start(&args->source, &taps->across, &taps->down, l);
    if (!unmasked)
        return masked_row(&args->source, channel, &taps->across, start);
    const bool in_four_rows = l < tap_count(&taps->down) / 4 * 4;
    const RowSum row = {unmasked_row(&args->source, channel, &taps->across, start, in_four_rows), 0,
                        0};
    return row;
}

/* `rows` is NULL, or the channel's first RowSum, with `stride` between one and the next. */
MATH_FN double filter_unmasked(const WarpArgs *args, const SourceChannel *channel,
                               const Footprint *taps, const RowSum *rows, int stride)
{
    double sum = 0;
    for (int l = 0; l < tap_count(&taps->down); l++)
        sum += taps->down.weights[l] *
               (rows ? rows[l * stride] : row_sum(args, channel, taps, l, true)).value;
    const double total = taps->across.total * taps->down.total;
    return args->rules.filter_reciprocal ? sum * (1 / total) : sum / total;
}

MATH_FN Sample filter_masked(const WarpArgs *args, const SourceChannel *channel,
                             const Footprint *taps, const RowSum *rows, int stride)
{
    Sample sum = {0, 0};
    double total = 0;
    for (int l = 0; l < tap_count(&taps->down); l++) {
        const RowSum row = rows ? rows[l * stride] : row_sum(args, channel, taps, l, false);
        sum.value += row.value * taps->down.weights[l];
        sum.density += row.density * taps->down.weights[l];
        total += row.total * taps->down.weights[l];
    }
    if (!enough_weight(&args->source, sum, total)) {
        sum.density = 0;
    } else if (needs_normalising(total)) {
        sum.value /= total;
        sum.density /= total;
    }
    return sum;
}

/* `rows` is NULL, or the pixel's RowSums. */
MATH_FN void filter_pixel(const WarpArgs *args, PixelType type, int x, int y, const Footprint *taps,
                          const RowSum *rows)
{
    const int channels = args->bands * parts_of(type);
    WarpOutput output = output_begin(args, x, y);
    for (int number = 0; number < channels; number++) {
        const SourceChannel channel = channel_of(args, type, number);
        const RowSum *own = rows ? rows + number : NULL;
        if (args->unmasked_path)
            output_overwrite(args, &output, &channel,
                             filter_unmasked(args, &channel, taps, own, channels), taps->site.z);
        else
            output_put(args, &output, &channel, filter_masked(args, &channel, taps, own, channels),
                       taps->site.z);
    }
    output_end(args, type, &output, taps->site.density);
}

MATH_FN void filter_at(const WarpArgs *args, PixelType type, int x, int y)
{
    double local[2 * LOCAL_TAPS];
    Footprint taps;
    if (!find_footprint(args, x, y, local, &taps))
        return;
    weigh(args, &args->axes[0], &taps.across);
    weigh(args, &args->axes[1], &taps.down);
    filter_pixel(args, type, x, y, &taps, NULL);
}

DEFINE_FAMILY(warp_filter, filter_at)

/* ---- The same in three steps ---- */

MATH_FN double *totals_of(const WarpArgs *args, const Footprint *taps)
{
    return taps->across.weights + args->scratch_items - WEIGHT_TOTALS;
}

MATH_FN RowSum *rows_of(const WarpArgs *args, PixelType type, int x, int y)
{
    const size_t channels = (size_t)args->bands * (size_t)parts_of(type);
    return args->row_sums + piece_index(args, x, y) * (size_t)args->row_capacity * channels;
}

/* These kernels share the weights, so they are in the scratch memory. */
MATH_FN bool find_spread_footprint(const WarpArgs *args, int x, int y, Footprint *taps)
{
    return args->scratch && find_footprint(args, x, y, NULL, taps);
}

MATH_FN void weights_at(const WarpArgs *args, int x, int y)
{
    Footprint taps;
    if (!find_spread_footprint(args, x, y, &taps))
        return;
    weigh(args, &args->axes[0], &taps.across);
    weigh(args, &args->axes[1], &taps.down);
    totals_of(args, &taps)[0] = taps.across.total;
    totals_of(args, &taps)[1] = taps.down.total;
}

MATH_FN void row_at(const WarpArgs *args, PixelType type, int item, int pixel)
{
    const int channels = args->bands * parts_of(type);
    const int x = pixel % args->piece.width;
    const int y = pixel / args->piece.width;
    Footprint taps;
    if (!find_spread_footprint(args, x, y, &taps) || item / channels >= tap_count(&taps.down))
        return;
    const SourceChannel channel = channel_of(args, type, item % channels);
    rows_of(args, type, x, y)[item] =
        row_sum(args, &channel, &taps, item / channels, args->unmasked_path);
}

MATH_FN void columns_at(const WarpArgs *args, int x, int y)
{
    const PixelType type = args->source.raster.type;
    Footprint taps;
    if (!find_spread_footprint(args, x, y, &taps))
        return;
    taps.across.total = totals_of(args, &taps)[0];
    taps.down.total = totals_of(args, &taps)[1];
    const RowSum *rows = rows_of(args, type, x, y);
    if (rows) /* always, but this lets the compiler drop the other case */
        filter_pixel(args, type, x, y, &taps, rows);
}

DEFINE_KERNEL(warp_filter_weights, WarpArgs, weights_at(args, x, y))
DEFINE_FAMILY(warp_filter_rows, row_at)
DEFINE_KERNEL(warp_filter_columns, WarpArgs, columns_at(args, x, y))
