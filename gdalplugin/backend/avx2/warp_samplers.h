/* Bilinear, cubic and the filters for four pixels, all of whose taps exist and pass every mask. */
#pragma once

#include "cuda/warp/args.h"
#include "gdalplugin/backend/avx2/vectors.h"

/* One band's taps. */
typedef struct {
    const Floats *first;
    ptrdiff_t across, down; /* the steps from one to the next */
} TapGrid;

/* One axis of the pixels' positions, and the weights that follow from them. */
typedef struct {
    Doubles position;
    Doubles base; /* floor(position - 0.5) */
    Doubles total;
    Doubles *weights;
    int first, count; /* the taps, counted from `base` */
} TapAxis;

AVX2_FN Doubles tap_at(const TapGrid *taps, int k, int l)
{
    return widen(taps->first[k * taps->across + l * taps->down]);
}

/* ---- cuda/warp/bilinear.h ---- */

AVX2_FN Doubles four_bilinear(const TapGrid *taps, const TapAxis axes[2], bool unmasked)
{
    const Doubles left = 1.5 - (axes[0].position - axes[0].base);
    const Doubles top = 1.5 - (axes[1].position - axes[1].base);
    if (unmasked)
        return (tap_at(taps, 0, 0) * left + tap_at(taps, 1, 0) * (1.0 - left)) * top +
               (tap_at(taps, 0, 1) * left + tap_at(taps, 1, 1) * (1.0 - left)) * (1.0 - top);
    Doubles sum = doubles_of(0);
    Doubles total = doubles_of(0);
    UNROLL
    for (int corner = 0; corner < 4; corner++) {
        const int right = corner & 1;
        const int below = corner >> 1;
        const Doubles weight = (right ? 1.0 - left : left) * (below ? 1.0 - top : top);
        total += weight;
        sum += tap_at(taps, right, below) * weight;
    }
    return sum / total;
}

/* ---- cuda/warp/cubic.h ---- */

AVX2_FN Doubles phase_of(const TapAxis *axis)
{
    return axis->position - 0.5 - axis->base;
}

#define FOUR_CUBIC_WEIGHTS(t, weights)                                                             \
    do {                                                                                           \
        (weights)[0] = 0.5F * (t) * (-1 + (t) * (2 - (t)));                                        \
        (weights)[1] = 1 + 0.5F * (t) * (t) * (-5 + 3 * (t));                                      \
        (weights)[2] = 0.5F * (t) * (1 + (t) * (4 - 3 * (t)));                                     \
        (weights)[3] = 0.5F * (t) * (t) * (-1 + (t));                                              \
    } while (0)

AVX2_FN Doubles four_cubic(const TapGrid *taps, const TapAxis axes[2], bool unmasked)
{
    const Doubles *across = axes[0].weights;
    const Doubles *down = axes[1].weights;
    Doubles f[4];
    UNROLL
    for (int l = 0; l < 4; l++)
        f[l] = across[0] * tap_at(taps, 0, l) + across[1] * tap_at(taps, 1, l) +
               across[2] * tap_at(taps, 2, l) + across[3] * tap_at(taps, 3, l);
    if (!unmasked)
        return down[0] * f[0] + down[1] * f[1] + down[2] * f[2] + down[3] * f[3];
    const Doubles t = phase_of(&axes[1]);
    return f[1] + 0.5 * (t * (f[2] - f[0]) + t * t * (2 * f[0] - 5 * f[1] + 4 * f[2] - f[3]) +
                         t * t * t * (3 * (f[1] - f[2]) + f[3] - f[0]));
}

/* The weight of each tap, row by row. */
AVX2_FN void weigh_cubic_in_floats(const TapAxis axes[2], Floats products[16])
{
    Floats weights[2][4];
    UNROLL
    for (int axis = 0; axis < 2; axis++) {
        const Floats t = narrow(axes[axis].position - 0.5) - narrow(axes[axis].base);
        FOUR_CUBIC_WEIGHTS(t, weights[axis]);
    }
    UNROLL
    for (int l = 0; l < 4; l++) {
        UNROLL
        for (int k = 0; k < 4; k++)
            products[4 * l + k] = weights[1][l] * weights[0][k];
    }
}

AVX2_FN Doubles four_cubic_in_floats(const TapGrid *taps, const Floats products[16],
                                     const WarpRules *rules)
{
    Floats columns[4];
    UNROLL
    for (int k = 0; k < 4; k++) {
        Floats terms[4];
        UNROLL
        for (int l = 0; l < 4; l++)
            terms[l] = taps->first[k * taps->across + l * taps->down] * products[4 * l + k];
        columns[k] = (terms[0] + terms[1]) + (terms[2] + terms[3]);
    }
    const Floats sum = rules->float_cubic_adjacent
                           ? (columns[0] + columns[1]) + (columns[2] + columns[3])
                           : (columns[0] + columns[2]) + (columns[1] + columns[3]);
    return widen(rules->float_cubic_rounding ? (Floats)_mm_floor_ps(sum + 0.5F) : sum);
}

/* ---- cuda/warp/filter.cu and cuda/filters.h ---- */

AVX2_FN Doubles four_truncated_cubes(double factor, Doubles x)
{
    return zero_unless(COMPARE(x, GT_OQ, doubles_of(0)), factor * x * x * x);
}

AVX2_FN Doubles four_filter_weights(WarpMethod method, Doubles x)
{
    if (method == WARP_SPLINE)
        return four_truncated_cubes(-4, x - 1) + four_truncated_cubes(6, x) +
               four_truncated_cubes(-4, x + 1) + four_truncated_cubes(1, x + 2);
    const Doubles distance = magnitude(x);
    const Doubles is_near = COMPARE(distance, LE_OQ, doubles_of(1));
    if (method != WARP_CUBIC)
        return zero_unless(is_near, 1 - distance);
    return choose_where(is_near, x * x * (1.5 * distance - 2.5) + 1,
                        zero_unless(COMPARE(distance, LE_OQ, doubles_of(2)),
                                    x * x * (-0.5 * distance + 2.5) - 4 * distance + 2));
}

AVX2_FN void weigh_filter(const WarpArgs *args, const FilterAxis *filter, TapAxis *axis)
{
    const double scale = filter->scale < 1 ? filter->scale : 1;
    const int in_fours = args->unmasked_path ? axis->count / 4 * 4 : 0;
    const Doubles phase = phase_of(axis);
    Doubles total = doubles_of(0);
    for (int k = 0; k < axis->count;) {
        Doubles t = ((double)(axis->first + k) - phase) * scale;
        Doubles group = axis->weights[k] = four_filter_weights(args->method, t);
        for (k++; k < in_fours && k % 4 != 0; k++) {
            t += scale;
            group += axis->weights[k] = four_filter_weights(args->method, t);
        }
        total += group;
    }
    axis->total = total;
}

AVX2_FN Doubles four_unmasked_rows(const TapGrid *taps, const TapAxis *across, int l,
                                   bool in_four_rows)
{
    const Doubles *weights = across->weights;
    Doubles sums[4] = {0};
    int k = 0;
    for (; k + 4 <= across->count; k += 4) {
        UNROLL
        for (int i = 0; i < 4; i++)
            sums[i] += tap_at(taps, k + i, l) * weights[k + i];
    }
    if (in_four_rows && k + 2 <= across->count) {
        sums[0] += tap_at(taps, k, l) * weights[k];
        sums[1] += tap_at(taps, k + 1, l) * weights[k + 1];
        k += 2;
    }
    Doubles sum = (sums[0] + sums[2]) + (sums[1] + sums[3]);
    for (; k < across->count; k++)
        sum += tap_at(taps, k, l) * weights[k];
    return sum;
}

AVX2_FN Doubles four_filtered(const WarpArgs *args, const TapGrid *taps, const TapAxis axes[2])
{
    const TapAxis *across = &axes[0];
    const TapAxis *down = &axes[1];
    Doubles sum = doubles_of(0);
    if (args->unmasked_path) {
        for (int l = 0; l < down->count; l++)
            sum += down->weights[l] * four_unmasked_rows(taps, across, l, l < down->count / 4 * 4);
        const Doubles total = across->total * down->total;
        return args->rules.filter_reciprocal ? sum * (1 / total) : sum / total;
    }
    Doubles total = doubles_of(0);
    for (int l = 0; l < down->count; l++) {
        Doubles row = doubles_of(0);
        for (int k = 0; k < across->count; k++)
            row += tap_at(taps, k, l) * across->weights[k];
        sum += row * down->weights[l];
        total += across->total * down->weights[l];
    }
    const Doubles needs_normalising = _mm256_or_pd(COMPARE(total, LT_OQ, doubles_of(0.99999)),
                                                   COMPARE(total, GT_OQ, doubles_of(1.00001)));
    return choose_where(needs_normalising, sum / total, sum);
}
