/* The sums of cuda/resample/convolve.h, for eight runs of taps that have the same weights. Each
 * gives two halves of four results. */
#pragma once

#include "cuda/resample/resample.h"
#include "gdalplugin/backend/avx2/vectors.h"

/* NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name */
#define EACH_HALF(half) UNROLL for (int half = 0; half < 2; half++)

/* The eight values of tap k lie together at k * step, and so do those of its mask. */
typedef struct {
    const double *values;
    const uint8_t *mask;
    size_t step;
    const double *weights;
    size_t weight_step;
    double scale;
    int count;
} EightRuns;

typedef struct {
    Doubles value[2], weight[2];
} EightWeighted;

AVX2_FN Doubles value_at(const EightRuns *runs, int k, int half)
{
    return _mm256_loadu_pd(runs->values + k * runs->step + 4 * half);
}

AVX2_FN Doubles mask_at(const EightRuns *runs, int k, int half)
{
    return _mm256_cvtepi32_pd(
        _mm_cvtepu8_epi32(_mm_loadu_si32(runs->mask + k * runs->step + 4 * half)));
}

AVX2_FN void add_term(const EightRuns *runs, int k, Doubles sums[2])
{
    const Doubles weight = doubles_of(runs->weights[k * runs->weight_step]) * runs->scale;
    EACH_HALF(half)
    sums[half] += value_at(runs, k, half) * weight;
}

AVX2_FN void add_in_order(const EightRuns *runs, int first, Doubles sums[2])
{
    for (int k = first; k < runs->count; k++)
        add_term(runs, k, sums);
}

/* Like the next, for sums that start as zero. */
AVX2_FN void add_in_pairs(const EightRuns *runs, Doubles sums[2])
{
    Doubles back[2] = {0};
    int k = 0;
    for (; k + 4 <= runs->count; k += 4) {
        add_term(runs, k, sums);
        add_term(runs, k + 1, sums);
        add_term(runs, k + 2, back);
        add_term(runs, k + 3, back);
    }
    add_in_order(runs, k, sums);
    EACH_HALF(half)
    sums[half] += back[half];
}

/* Adds four taps, one to each lane, from every `step` taps. */
AVX2_FN void add_to_lanes(const EightRuns *runs, int first, int end, int step, Doubles lanes[4][2])
{
    for (int k = first; k < end; k += step) {
        UNROLL
        for (int lane = 0; lane < 4; lane++)
            add_term(runs, k + lane, lanes[lane]);
    }
}

AVX2_FN void add_in_lanes(const EightRuns *runs, bool alone, bool short_kernel, Doubles sums[2])
{
    const bool by_fours = !alone && (short_kernel || runs->count == 4);
    const int vectored = runs->count & (by_fours ? ~3 : ~7);
    Doubles lanes[4][2] = {0};
    add_to_lanes(runs, 0, vectored, alone ? 8 : 4, lanes);
    if (alone) {
        Doubles others[4][2] = {0};
        add_to_lanes(runs, 4, vectored, 8, others);
        UNROLL
        for (int i = 0; i < 8; i++)
            lanes[i / 2][i % 2] += others[i / 2][i % 2];
    }
    EACH_HALF(half)
    sums[half] = (lanes[0][half] + lanes[2][half]) + (lanes[1][half] + lanes[3][half]);
    add_in_order(runs, vectored, sums);
}

/* A sum that began at 0 is never -0, so adding 0 is as good as leaving a tap out. */
AVX2_FN void add_masked_term(const EightRuns *runs, int k, bool drops_nan, Doubles values[2],
                             Doubles weights[2])
{
    EACH_HALF(half)
    {
        const Doubles value = value_at(runs, k, half);
        const Doubles weight = runs->weights[k * runs->weight_step] * mask_at(runs, k, half);
        const Doubles is_number = COMPARE(value, ORD_Q, value);
        values[half] += drops_nan ? zero_unless(is_number, value * weight) : value * weight;
        weights[half] += drops_nan ? zero_unless(is_number, weight) : weight;
    }
}

AVX2_FN void add_masked_in_order(const EightRuns *runs, int first, bool drops_nan,
                                 EightWeighted *sum)
{
    for (int k = first; k < runs->count; k++)
        add_masked_term(runs, k, drops_nan, sum->value, sum->weight);
}

AVX2_FN void add_masked_in_lanes(const EightRuns *runs, EightWeighted *sum)
{
    const int vectored = runs->count & ~3;
    EightWeighted lanes[4] = {0};
    UNROLL
    for (int lane = 0; lane < 4; lane++)
        for (int k = lane; k < vectored; k += 4)
            add_masked_term(runs, k, false, lanes[lane].value, lanes[lane].weight);
    EACH_HALF(half)
    {
        sum->value[half] = (lanes[0].value[half] + lanes[2].value[half]) +
                           (lanes[1].value[half] + lanes[3].value[half]);
        sum->weight[half] = (lanes[0].weight[half] + lanes[2].weight[half]) +
                            (lanes[1].weight[half] + lanes[3].weight[half]);
    }
    add_masked_in_order(runs, vectored, false, sum);
}

AVX2_FN void add_masked_by_fours(const EightRuns *runs, bool drops_nan, EightWeighted *sum)
{
    int k = 0;
    for (; k + 4 <= runs->count; k += 4) {
        Doubles group[2] = {0};
        UNROLL
        for (int i = 0; i < 4; i++)
            add_masked_term(runs, k + i, drops_nan, sum->value, group);
        EACH_HALF(half)
        sum->weight[half] += group[half];
    }
    add_masked_in_order(runs, k, drops_nan, sum);
}

/* Where a masked sum gives a result: it has weight, and its taps are not too_scattered(). */
AVX2_FN void find_valid(const EightRuns *runs, bool has_negative_weights, const EightWeighted *sum,
                        Doubles valid[2])
{
    const __m256i zero = _mm256_setzero_si256();
    __m256i longest = zero;
    __m256i current = zero;
    for (int k = 0; has_negative_weights && k < runs->count; k++) {
        const __m256i mask = _mm256_cvtepu8_epi32(_mm_loadu_si64(runs->mask + k * runs->step));
        current = _mm256_andnot_si256(_mm256_cmpeq_epi32(mask, zero),
                                      _mm256_add_epi32(current, _mm256_set1_epi32(1)));
        longest = _mm256_max_epi32(longest, current);
    }
    const Doubles lengths[2] = {_mm256_cvtepi32_pd(_mm256_castsi256_si128(longest)),
                                _mm256_cvtepi32_pd(_mm256_extracti128_si256(longest, 1))};
    const int least = has_negative_weights ? runs->count / 2 : 0;
    EACH_HALF(half)
    valid[half] = zero_unless(COMPARE(sum->weight[half], GT_OQ, doubles_of(0)),
                              COMPARE(lengths[half], GE_OQ, doubles_of(least)));
}

/* unhalve(). False if a sum is NaN though none of its taps is: see infinities_cancelled(). */
AVX2_FN bool unhalve_sums(const EightRuns *runs, PixelType type, Doubles sums[2])
{
    const Doubles limit = doubles_of(pixel_highest(type) / 2);
    EACH_HALF(half)
    {
        const Doubles sum = sums[half];
        Doubles cancelled = COMPARE(sum, UNORD_Q, sum);
        for (int k = 0; any_holds(cancelled); k++) {
            if (k == runs->count)
                return false;
            const Doubles value = value_at(runs, k, half);
            cancelled = zero_unless(COMPARE(value, ORD_Q, value), cancelled);
        }
        sums[half] = choose_where(COMPARE(magnitude(sum), LT_OQ, doubles_of(INFINITY)),
                                  _mm256_min_pd(_mm256_max_pd(sum, -limit), limit) * 2, sum);
    }
    return true;
}
