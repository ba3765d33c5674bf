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
MATH_FN void weigh(const WarpArgs *args, const FilterAxis *axis, Taps *taps)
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
MATH_FN double unmasked_row(const WarpSource *source, const Channel *channel, const Taps *across,
                            int start, bool in_four_rows)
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

MATH_FN double filter_unmasked(const WarpArgs *args, const Channel *channel, const Taps *across,
                               const Taps *down)
{
    const int rows = tap_count(down);
    double sum = 0;
    for (int l = 0; l < rows; l++)
        sum += down->weights[l] * unmasked_row(&args->source, channel, across,
                                               row_start(&args->source, across, down, l),
                                               l < rows / 4 * 4);
    const double total = across->total * down->total;
    return args->rules.filter_reciprocal ? sum * (1 / total) : sum / total;
}

MATH_FN Sample filter_masked(const WarpSource *source, const Channel *channel, const Taps *across,
                             const Taps *down)
{
    Sample sum = {0, 0};
    double total = 0;
    for (int l = 0; l < tap_count(down); l++) {
        const int start = row_start(source, across, down, l);
        Sample row = {0, 0};
        double row_total = 0;
        for (int k = 0; k < tap_count(across); k++) {
            const Sample tap = masked_tap(source, channel, start + k);
            if (!usable(tap))
                continue;
            row.value += tap.value * across->weights[k];
            row.density += tap.density * across->weights[k];
            row_total += across->weights[k];
        }
        sum.value += row.value * down->weights[l];
        sum.density += row.density * down->weights[l];
        total += row_total * down->weights[l];
    }
    if (!enough_weight(source, sum, total)) {
        sum.density = 0;
    } else if (needs_normalising(total)) {
        sum.value /= total;
        sum.density /= total;
    }
    return sum;
}

MATH_FN void filter_at(const WarpArgs *args, PixelType type, int x, int y)
{
    const WarpSource *source = &args->source;
    const FilterAxis *axes = args->axes;
    Site site;
    if (!locate(args, x, y, &site))
        return;
    const int skipped = args->unmasked_path || args->method != WARP_BILINEAR;
    Taps across =
        taps_around(site.u, skipped - axes[0].radius, axes[0].radius, source->window.width);
    Taps down =
        taps_around(site.v, skipped - axes[1].radius, axes[1].radius, source->window.height);
    double local[2 * LOCAL_TAPS];
    place_weights(args, x, y, local, &across, &down);
    weigh(args, &axes[0], &across);
    weigh(args, &axes[1], &down);

    Output output = output_begin(args, x, y);
    for (int number = 0; number < args->bands * parts_of(type); number++) {
        const Channel channel = channel_of(args, type, number);
        if (args->unmasked_path)
            output_overwrite(args, &output, &channel,
                             filter_unmasked(args, &channel, &across, &down), site.z);
        else
            output_put(args, &output, &channel, filter_masked(source, &channel, &across, &down),
                       site.z);
    }
    output_end(args, type, &output, site.density);
}

DEFINE_FAMILY(warp_filter, filter_at)
