/* Bilinear interpolation from four samples, which is also what cubic falls back to. */
#pragma once

#include "cuda/warp/taps.h"

MATH_FN bool in_window(const WarpSource *source, int i, int j)
{
    return i >= 0 && j >= 0 && i < source->window.width && j < source->window.height;
}

MATH_FN Sample bilinear_masked(const WarpSource *source, const SourceChannel *channel, double u,
                               double v)
{
    int i = (int)floor(u - 0.5);
    int j = (int)floor(v - 0.5);
    const double left = i < 0 ? 1 : 1.5 - (u - i);
    const double top = j < 0 ? 1 : 1.5 - (v - j);
    i = max_int(i, 0);
    j = max_int(j, 0);

    Sample sum = {0, 0};
    double total = 0;
    UNROLL
    for (int corner = 0; corner < 4; corner++) {
        const int right = corner & 1;
        const int below = corner >> 1;
        if (!in_window(source, i + right, j + below))
            continue;
        const Sample tap = masked_tap(source, channel, source_pixel(source, i + right, j + below));
        if (!usable(tap))
            continue;
        const double weight = (right ? 1.0 - left : left) * (below ? 1.0 - top : top);
        total += weight;
        sum.value += tap.value * weight;
        sum.density += tap.density * weight;
    }
    if (total < 0.00001) {
        sum.density = 0;
    } else if (total != 1.0) {
        sum.value /= total;
        sum.density = source->density ? sum.density / total : 1;
    }
    return sum;
}

MATH_FN double bilinear_unmasked(const WarpSource *source, const SourceChannel *channel, double u,
                                 double v)
{
    const int i = (int)floor(u - 0.5);
    const int j = (int)floor(v - 0.5);
    const double left = 1.5 - (u - i);
    const double top = 1.5 - (v - j);
    if (in_window(source, i, j) && in_window(source, i + 1, j + 1)) {
        const int upper = source_pixel(source, i, j);
        const int lower = source_pixel(source, i, j + 1);
        return (tap_value(source, channel, upper) * left +
                tap_value(source, channel, upper + 1) * (1.0 - left)) *
                   top +
               (tap_value(source, channel, lower) * left +
                tap_value(source, channel, lower + 1) * (1.0 - left)) *
                   (1.0 - top);
    }
    double sum = 0;
    double total = 0;
    for (int corner = 0; corner < 4; corner++) { /* clockwise */
        const int right = corner == 1 || corner == 2;
        const int below = corner >> 1;
        if (!in_window(source, i + right, j + below))
            continue;
        const double weight = (right ? 1.0 - left : left) * (below ? 1.0 - top : top);
        total += weight;
        sum += tap_value(source, channel, source_pixel(source, i + right, j + below)) * weight;
    }
    return total < 0.00001 ? 0 : sum / total;
}
