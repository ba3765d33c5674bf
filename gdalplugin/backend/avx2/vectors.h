/* Four samples at once. A float holds any sample of the types that have forms. */
#pragma once

#include <immintrin.h>

#include "cuda/pixel.h"

/* Only these functions may use AVX2. The target has no fused multiply-add. */
#define AVX2_FORM __attribute__((target("avx2")))
#define AVX2_FN static inline __attribute__((always_inline, target("avx2")))

typedef double Doubles __attribute__((vector_size(32)));
typedef float Floats __attribute__((vector_size(16)));
typedef int Ints __attribute__((vector_size(16)));

/* A comparison of Doubles gives Doubles whose bits are all set where it holds. */
#define COMPARE(a, relation, b) _mm256_cmp_pd(a, b, _CMP_##relation)

/* Calls `function` with the type as a constant first argument. False for a type without forms. */
#define WITH_TYPE(type, function, ...)                                                             \
    ((type) == PIXEL_U8    ? function(PIXEL_U8, __VA_ARGS__)                                       \
     : (type) == PIXEL_U16 ? function(PIXEL_U16, __VA_ARGS__)                                      \
     : (type) == PIXEL_I16 ? function(PIXEL_I16, __VA_ARGS__)                                      \
     : (type) == PIXEL_F32 ? function(PIXEL_F32, __VA_ARGS__)                                      \
                           : false)

AVX2_FN Doubles doubles_of(double value)
{
    return _mm256_set1_pd(value);
}

AVX2_FN Floats floats_of(double value)
{
    return _mm_set1_ps((float)value);
}

AVX2_FN Doubles widen(Floats values)
{
    return _mm256_cvtps_pd(values);
}

AVX2_FN Floats narrow(Doubles values)
{
    return _mm256_cvtpd_ps(values);
}

AVX2_FN Doubles magnitude(Doubles values)
{
    return _mm256_andnot_pd(doubles_of(-0.0), values);
}

AVX2_FN Floats float_magnitude(Floats values)
{
    return _mm_andnot_ps(floats_of(-0.0), values);
}

AVX2_FN Doubles choose_where(Doubles holds, Doubles then, Doubles otherwise)
{
    return _mm256_blendv_pd(otherwise, then, holds);
}

AVX2_FN Doubles zero_unless(Doubles holds, Doubles values)
{
    return _mm256_and_pd(holds, values);
}

AVX2_FN bool any_holds(Doubles holds)
{
    return _mm256_movemask_pd(holds) != 0;
}

AVX2_FN bool all_hold(Doubles holds)
{
    return _mm256_movemask_pd(holds) == 15;
}

/* A comparison of Floats gives Ints. */
AVX2_FN bool any_set(Ints holds)
{
    return _mm_movemask_ps((Floats)holds) != 0;
}

AVX2_FN Ints narrow_comparison(Doubles holds)
{
    return narrow(zero_unless(holds, doubles_of(1))) != 0;
}

AVX2_FN Ints choose_ints(Ints holds, Ints then, Ints otherwise)
{
    return (holds & then) | (~holds & otherwise);
}

/* The four samples from `index` on. */
AVX2_FN Floats load_run(PixelType type, const void *samples, ptrdiff_t index)
{
    const void *first = (const char *)samples + index * pixel_size(type);
    if (type == PIXEL_F32)
        return _mm_loadu_ps(first);
    return _mm_cvtepi32_ps(type == PIXEL_U8    ? _mm_cvtepu8_epi32(_mm_loadu_si32(first))
                           : type == PIXEL_U16 ? _mm_cvtepu16_epi32(_mm_loadu_si64(first))
                                               : _mm_cvtepi16_epi32(_mm_loadu_si64(first)));
}

/* Element n of runs[k] is sample k from places[n] + offset. */
AVX2_FN void load_runs(PixelType type, const void *samples, const ptrdiff_t places[4],
                       ptrdiff_t offset, Floats runs[4])
{
    UNROLL
    for (int n = 0; n < 4; n++)
        runs[n] = load_run(type, samples, places[n] + offset);
    _MM_TRANSPOSE4_PS(runs[0], runs[1], runs[2], runs[3]);
}

/* Element n is the sample at places[n] + offset. */
AVX2_FN Floats load_each(PixelType type, const void *samples, const ptrdiff_t places[4],
                         ptrdiff_t offset)
{
    if (type == PIXEL_F32) {
        const float *from = (const float *)samples + offset;
        return (Floats){from[places[0]], from[places[1]], from[places[2]], from[places[3]]};
    }
    int each[4];
    UNROLL
    for (int n = 0; n < 4; n++)
        each[n] = type == PIXEL_U8    ? ((const uint8_t *)samples + offset)[places[n]]
                  : type == PIXEL_U16 ? ((const uint16_t *)samples + offset)[places[n]]
                                      : ((const int16_t *)samples + offset)[places[n]];
    return _mm_cvtepi32_ps(_mm_setr_epi32(each[0], each[1], each[2], each[3]));
}

/* Stores the low `size` bytes of each element, `step` samples apart. */
AVX2_FN void store_each(int size, void *samples, size_t index, size_t step, Ints bits)
{
    UNROLL
    for (int n = 0; n < 4; n++, index += step) {
        if (size == 1)
            ((uint8_t *)samples)[index] = (uint8_t)bits[n];
        else if (size == 2)
            ((uint16_t *)samples)[index] = (uint16_t)bits[n];
        else
            ((int *)samples)[index] = bits[n];
    }
}

/* nearly_equals() for floats. Integers are compared exactly. */
AVX2_FN Ints match_nodata(PixelType type, Floats values, double nodata)
{
    const Floats wanted = floats_of(nodata);
    if (type != PIXEL_F32)
        return values == wanted;
    if (isnan(nodata))
        return (Ints)_mm_cmpunord_ps(values, values);
    return (values == wanted) |
           (float_magnitude(values - wanted) < 0x1p-23F * float_magnitude(values + wanted) * 2);
}
