/* What a VRT's source makes of a value, as VRTComplexSource::RasterIOInternal has it. */
#pragma once

#include "cuda/convert.h"

typedef enum {
    MAP_COPY,  /* bit for bit */
    MAP_TABLE, /* for types of up to 16 bits: a result for each value, then a SampleFate for each */
    MAP_FORMULA, /* the table, if any, has the inputs of a LUT and then its outputs */
} MapKind;

typedef enum { SAMPLE_TAKEN, SAMPLE_SKIPPED, SAMPLE_UNKNOWN } SampleFate;

typedef enum { SCALING_NONE, SCALING_LINEAR, SCALING_POWER } Scaling;

/* How a result reaches the buffer, which differs by release, class and types. */
typedef enum {
    STORE_DIRECTLY,
    STORE_THROUGH_BAND_TYPE,
    STORE_CLAMPED_TO_BAND_TYPE,
    STORE_THROUGH_FLOAT,
    STORE_WAY_COUNT
} StoreWay;

typedef struct {
    MapKind kind;
    PixelType work_type, band_type;
    bool has_nodata;
    bool nodata_is_exact; /* then NaN is skipped too */
    double nodata;
    Scaling scaling;
    double ratio, offset;
    double from_min, from_max, to_min, to_max, exponent;
    bool clips;
    int lut_size;
    StoreWay store_way;
    bool rounds_to_float_max;
} SampleMap;

MATH_FN double map_convert(const SampleMap *map, double value, PixelType from, PixelType to)
{
    if (from == to)
        return value;
    return to == PIXEL_F32 && map->rounds_to_float_max ? (float)value
                                                       : convert_sample(value, from, to);
}

MATH_FN double in_work_type(const SampleMap *map, double value)
{
    return map->work_type == PIXEL_F32 ? (float)value : value;
}

/* As VRTComplexSource::LookupValue. */
MATH_FN double look_up(const double *inputs, int size, double value)
{
    const double *outputs = inputs + size;
    int low = isnan(inputs[0]) ? 1 : 0;
    if (low && (isnan(value) || size == 1))
        return outputs[0];
    const int first = low;
    for (int high = size; low < high;) {
        const int middle = (low + high) / 2;
        if (inputs[middle] < value)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == size)
        return outputs[size - 1];
    if (low == first || inputs[low] == value)
        return outputs[low];
    return outputs[low - 1] + (value - inputs[low - 1]) * ((outputs[low] - outputs[low - 1]) /
                                                           (inputs[low] - inputs[low - 1]));
}

MATH_FN bool map_skips(const SampleMap *map, double value)
{
    if (!map->has_nodata)
        return false;
    return map->nodata_is_exact ? value == map->nodata || isnan(value)
                                : nearly_equals(map->work_type, value, map->nodata);
}

/* For a value of the work type. `power_error` is a factor on the result of pow(). */
MATH_FN double map_result(const SampleMap *map, const double *lut, double value, PixelType to,
                          double power_error)
{
    if (map->scaling == SCALING_LINEAR) {
        value = in_work_type(map, value * map->ratio + map->offset);
    } else if (map->scaling == SCALING_POWER) {
        double share = (value - map->from_min) / (map->from_max - map->from_min);
        if (map->clips)
            share = share < 0 ? 0 : share > 1 ? 1 : share;
        if (map->exponent != 1 && share != 1)
            share = pow(share, map->exponent) * power_error;
        value = in_work_type(map, (map->to_max - map->to_min) * share + map->to_min);
    }
    if (map->lut_size)
        value = in_work_type(map, look_up(lut, map->lut_size, value));
    const PixelType band = map->band_type;
    switch (map->store_way) {
    case STORE_THROUGH_BAND_TYPE:
        return map_convert(map, map_convert(map, value, map->work_type, band), band, to);
    case STORE_THROUGH_FLOAT: return map_convert(map, (float)value, PIXEL_F32, to);
    case STORE_CLAMPED_TO_BAND_TYPE:
        value = value < pixel_lowest(band)    ? pixel_lowest(band)
                : value > pixel_highest(band) ? pixel_highest(band)
                                              : value;
        break;
    default: break;
    }
    return map_convert(map, value, map->work_type, to);
}

/* Whether the last bit of pow(), in which the GPU and the C library may differ, can matter. */
MATH_FN bool map_uses_pow(const SampleMap *map)
{
    return map->kind == MAP_FORMULA && map->scaling == SCALING_POWER && map->exponent != 1;
}
