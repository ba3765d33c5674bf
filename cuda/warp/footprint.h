/* The taps of a separable filter around one position. */
#pragma once

#include "cuda/warp/taps.h"

/* FilterTaps `first` to `last` lie at `base` + tap; the position is `phase` beyond `base`. */
typedef struct {
    int base, first, last;
    double phase;
    double *weights; /* that of `first` comes first */
    double total;
} FilterTaps;

MATH_FN int tap_count(const FilterTaps *taps)
{
    return taps->last - taps->first + 1;
}

/* From `first` to `radius`, as far as the window's `size` allows. */
MATH_FN FilterTaps taps_around(double position, int first, int radius, int size)
{
    const int base = (int)floor(position - 0.5);
    const FilterTaps taps = {
        base, max_int(first, -base), min_int(radius, size - 1 - base), position - 0.5 - base, NULL,
        0};
    return taps;
}

/* `local` has room for 2 * LOCAL_TAPS weights. */
MATH_FN void place_weights(const WarpArgs *args, int x, int y, double *local, FilterTaps *across,
                           FilterTaps *down)
{
    across->weights = args->scratch ? (double *)args->scratch +
                                          piece_index(args, x, y) * (size_t)args->scratch_items
                                    : local;
    down->weights = across->weights + max_int(tap_count(across), 0);
}

MATH_FN int row_start(const WarpSource *source, const FilterTaps *across, const FilterTaps *down,
                      int row)
{
    return source_pixel(source, across->base + across->first, down->base + down->first + row);
}

/* Whether sums over `total` of weight give a result. */
MATH_FN bool enough_weight(const WarpSource *source, Sample sum, double total)
{
    return !(total < 0.000001 || (source->density && sum.density < 0.000001));
}

/* GDAL skips the division when the weights nearly sum to one. */
MATH_FN bool needs_normalising(double total)
{
    return total < 0.99999 || total > 1.00001;
}
