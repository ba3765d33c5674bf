#include "cuda/warp/kernels.h"
#include "cuda/warp/lanczos_weights.h"
#include "cuda/warp/output.h"

MATH_FN double byte_row(const WarpSource *source, const SourceChannel *channel,
                        const FilterTaps *across, int start)
{
    const int count = tap_count(across);
    const int paired = count == 6 ? 4 : count; /* with six taps, the last two are added apart */
    const double *weights = across->weights;
    double even = 0;
    double odd = 0;
    int k = 0;
    for (; k + 2 <= paired; k += 2) {
        even += tap_value(source, channel, start + k) * weights[k];
        odd += tap_value(source, channel, start + k + 1) * weights[k + 1];
    }
    if (k < paired)
        even += tap_value(source, channel, start + k) * weights[k];
    if (count != 6)
        return even + odd;
    return (even + odd) + (tap_value(source, channel, start + 4) * weights[4] +
                           tap_value(source, channel, start + 5) * weights[5]);
}

MATH_FN double sum_unmasked(const WarpArgs *args, const SourceChannel *channel,
                            const FilterTaps *across, const FilterTaps *down)
{
    const WarpSource *source = &args->source;
    double sum = 0;
    for (int l = 0; l < tap_count(down); l++) {
        const int start = row_start(source, across, down, l);
        double row = 0;
        if (channel->type == PIXEL_U8 && args->rules.lanczos_byte_order)
            row = byte_row(source, channel, across, start);
        else
            for (int k = 0; k < tap_count(across); k++)
                row += tap_value(source, channel, start + k) * across->weights[k];
        sum += row * down->weights[l];
    }
    return sum;
}

/* Sets *total to 0 if too few taps are valid. */
MATH_FN Sample sum_masked(const WarpArgs *args, const SourceChannel *channel,
                          const FilterTaps *across, const FilterTaps *down, double *total)
{
    const WarpSource *source = &args->source;
    Sample sum = {0, 0};
    int valid = 0;
    *total = 0;
    for (int l = 0; l < tap_count(down); l++) {
        const int start = row_start(source, across, down, l);
        for (int k = 0; k < tap_count(across); k++) {
            const Sample tap = masked_tap(source, channel, start + k);
            if (!usable(tap))
                continue;
            const double weight = down->weights[l] * across->weights[k];
            sum.value += tap.value * weight;
            sum.density += tap.density * weight;
            *total += weight;
            valid++;
        }
    }
    if (args->rules.lanczos_needs_half && valid < tap_count(across) * tap_count(down) / 2)
        *total = 0;
    return sum;
}

MATH_FN Sample lanczos_sample(const WarpArgs *args, const SourceChannel *channel,
                              const FilterTaps *across, const FilterTaps *down)
{
    double total = across->total * down->total;
    Sample sum = {0, total};
    if (args->source.masked)
        sum = sum_masked(args, channel, across, down, &total);
    else
        sum.value = sum_unmasked(args, channel, across, down);
    if (!enough_weight(&args->source, sum, total)) {
        sum.density = 0;
    } else if (needs_normalising(total)) {
        sum.value *= 1.0 / total;
        sum.density *= 1.0 / total;
    }
    return sum;
}

MATH_FN void lanczos_at(const WarpArgs *args, PixelType type, int x, int y)
{
    Site site;
    if (!locate(args, x, y, &site))
        return;
    FilterTaps across = lanczos_taps(&args->axes[0], site.u, args->source.window.width);
    FilterTaps down = lanczos_taps(&args->axes[1], site.v, args->source.window.height);
    double local[2 * LOCAL_TAPS];
    place_weights(args, x, y, local, &across, &down);
    const double *sines = args->sines ? args->sines[piece_index(args, x, y)].values : NULL;
    weigh_lanczos(&args->axes[0], &across, sines);
    weigh_lanczos(&args->axes[1], &down, sines ? sines + 2 : NULL);

    WarpOutput output = output_begin(args, x, y);
    for (int number = 0; number < args->bands * parts_of(type); number++) {
        const SourceChannel channel = channel_of(args, type, number);
        output_put(args, &output, &channel, lanczos_sample(args, &channel, &across, &down), site.z);
    }
    output_end(args, type, &output, site.density);
}

DEFINE_FAMILY(warp_lanczos, lanczos_at)
