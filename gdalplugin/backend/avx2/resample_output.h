/* Stores four neighbouring results of a resampling whose work type a float can hold. */
#pragma once

#include "cuda/resample/cell.h"
#include "gdalplugin/backend/avx2/vectors.h"

static inline bool has_form_for_output(const ResampleArgs *args)
{
    const PixelType work = args->rules.work;
    return (work == PIXEL_U8 || work == PIXEL_U16 || work == PIXEL_F32) &&
           !(args->rules.uneven_rounding && pixel_is_float(args->output.type));
}

/* The one value that put_value() rounds by its place. */
AVX2_FN bool any_rounds_unevenly(const BandRules *rules, Floats values)
{
    return rules->uneven_rounding && any_set(values == 0x1.fffffep-2F);
}

/* convert_sample() from Float32, as the bits of a `type`. */
AVX2_FN Ints converted_bits(PixelType type, Floats values)
{
    if (type == PIXEL_F32)
        return (Ints)values;
    const Floats shifted = values + _mm_or_ps(_mm_and_ps(values, floats_of(-0.0)), floats_of(0.5));
    const Floats within = _mm_min_ps(_mm_max_ps(shifted, floats_of(pixel_lowest(type))),
                                     floats_of(pixel_highest(type)));
    return (Ints)_mm_cvttps_epi32(within) & (Ints)_mm_cmpord_ps(values, values);
}

/* Of a BandRules field that holds a sample. */
AVX2_FN Ints bits_of(uint64_t sample)
{
    return (Ints)_mm_set1_epi32((int)(uint32_t)sample);
}

AVX2_FN void put_four(PixelType type, const ResampleArgs *args, int x, int y, Ints bits)
{
    store_each(pixel_size(type), args->output.samples,
               raster_index(&args->output, args->piece.x + x, args->piece.y + y),
               (size_t)args->output.bands, bits);
}

static inline bool column_in_simd_step(const Taps *column, int step)
{
    return in_simd_step(&(Cell){.column = *column}, step);
}
