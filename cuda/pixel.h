/* Sample types, and rasters as kernels see them. */
#pragma once

#include "cuda/kernel.h"

/* Numbered as GDALDataType is, so that either converts to the other by a cast. */
typedef enum {
    PIXEL_U8 = 1,
    PIXEL_U16,
    PIXEL_I16,
    PIXEL_U32,
    PIXEL_I32,
    PIXEL_F32,
    PIXEL_F64,
    PIXEL_CI16,
    PIXEL_CI32,
    PIXEL_CF32,
    PIXEL_CF64,
    PIXEL_U64,
    PIXEL_I64,
    PIXEL_I8,
    PIXEL_F16,
    PIXEL_CF16,
} PixelType;

/* Packed, pixel-interleaved samples of `window`, in back-end memory. */
typedef struct {
    void *samples;
    Window window;
    int bands;
    PixelType type;
} Raster;

/* The index of band 0 at (x, y), given in the coordinates of the whole image. */
MATH_FN size_t raster_index(const Raster *raster, int x, int y)
{
    const Window *window = &raster->window;
    return ((size_t)(y - window->y) * (size_t)window->width + (size_t)(x - window->x)) *
           (size_t)raster->bands;
}

/* The type of a complex sample's two parts; any other type is its own. */
MATH_FN PixelType pixel_component(PixelType type)
{
    switch (type) {
    case PIXEL_CI16: return PIXEL_I16;
    case PIXEL_CI32: return PIXEL_I32;
    case PIXEL_CF16: return PIXEL_F16;
    case PIXEL_CF32: return PIXEL_F32;
    case PIXEL_CF64: return PIXEL_F64;
    default: return type;
    }
}

MATH_FN bool pixel_is_complex(PixelType type)
{
    return pixel_component(type) != type;
}

MATH_FN bool pixel_is_float(PixelType type)
{
    const PixelType part = pixel_component(type);
    return part == PIXEL_F16 || part == PIXEL_F32 || part == PIXEL_F64;
}

MATH_FN bool pixel_is_wide_integer(PixelType type)
{
    return type == PIXEL_I64 || type == PIXEL_U64;
}

MATH_FN int pixel_size(PixelType type)
{
    const int parts = pixel_is_complex(type) ? 2 : 1;
    switch (pixel_component(type)) {
    case PIXEL_U8:
    case PIXEL_I8: return 1;
    case PIXEL_U16:
    case PIXEL_I16:
    case PIXEL_F16: return 2 * parts;
    case PIXEL_U32:
    case PIXEL_I32:
    case PIXEL_F32: return 4 * parts;
    default: return 8 * parts;
    }
}

/* The range of a real type. The 64-bit integer maxima round up, as they do in GDAL. */
MATH_FN double pixel_highest(PixelType type)
{
    switch (type) {
    case PIXEL_U8: return 255.0;
    case PIXEL_I8: return 127.0;
    case PIXEL_U16: return 65535.0;
    case PIXEL_I16: return 32767.0;
    case PIXEL_U32: return 4294967295.0;
    case PIXEL_I32: return 2147483647.0;
    case PIXEL_U64: return 18446744073709551616.0;
    case PIXEL_I64: return 9223372036854775808.0;
    case PIXEL_F16: return 65504.0;
    case PIXEL_F32: return 3.4028234663852886e38;
    default: return 1.7976931348623157e308;
    }
}

MATH_FN double pixel_lowest(PixelType type)
{
    switch (type) {
    case PIXEL_U8:
    case PIXEL_U16:
    case PIXEL_U32:
    case PIXEL_U64: return 0.0;
    case PIXEL_I8:
    case PIXEL_I16:
    case PIXEL_I32: return -pixel_highest(type) - 1.0;
    default: return -pixel_highest(type);
    }
}

MATH_FN bool pixel_range_holds(PixelType type, double value)
{
    return value >= pixel_lowest(type) && value <= pixel_highest(type);
}

/* As ==, but a NaN equals any other. */
MATH_FN bool same_value(double first, double second)
{
    return first == second || (isnan(first) && isnan(second));
}

MATH_FN double half_to_double(uint16_t bits)
{
    const int exponent = (bits >> 10) & 31;
    const int fraction = bits & 1023;
    double magnitude = fraction ? (double)NAN : (double)INFINITY;
    if (exponent < 31)
        magnitude = exponent ? (fraction + 1024) * (double)(1 << (exponent - 1)) : fraction;
    return (bits & 0x8000 ? -magnitude : magnitude) * 0x1p-24;
}

/* Rounds to nearest, ties to even. */
MATH_FN uint16_t double_to_half(double value)
{
    const int sign = signbit(value) ? 0x8000 : 0;
    double steps = fabs(value) * 0x1p24;
    if (isnan(value))
        return (uint16_t)(sign | 0x7e00);
    if (fabs(value) >= 65520.0)
        return (uint16_t)(sign | 0x7c00);
    int exponent = 0;
    for (; steps >= 2048.0; exponent++)
        steps *= 0.5;
    return (uint16_t)(sign | ((exponent << 10) + (int)rint(steps)));
}

/* Real types only; address a complex raster through pixel_component(). */
MATH_FN double load_sample(PixelType type, const void *samples, size_t index)
{
    switch (type) {
    case PIXEL_U8: return ((const uint8_t *)samples)[index];
    case PIXEL_I8: return ((const int8_t *)samples)[index];
    case PIXEL_U16: return ((const uint16_t *)samples)[index];
    case PIXEL_I16: return ((const int16_t *)samples)[index];
    case PIXEL_U32: return ((const uint32_t *)samples)[index];
    case PIXEL_I32: return ((const int32_t *)samples)[index];
    case PIXEL_U64: return (double)((const uint64_t *)samples)[index];
    case PIXEL_I64: return (double)((const int64_t *)samples)[index];
    case PIXEL_F16: return half_to_double(((const uint16_t *)samples)[index]);
    case PIXEL_F32: return ((const float *)samples)[index];
    default: return ((const double *)samples)[index];
    }
}

/* For an integer type, `value` must lie in the type's range; its fraction is dropped. */
MATH_FN void store_sample(PixelType type, void *samples, size_t index, double value)
{
    switch (type) {
    case PIXEL_U8: ((uint8_t *)samples)[index] = (uint8_t)(int)value; break;
    case PIXEL_I8: ((int8_t *)samples)[index] = (int8_t)(int)value; break;
    case PIXEL_U16: ((uint16_t *)samples)[index] = (uint16_t)(int)value; break;
    case PIXEL_I16: ((int16_t *)samples)[index] = (int16_t)(int)value; break;
    case PIXEL_U32: ((uint32_t *)samples)[index] = (uint32_t)value; break;
    case PIXEL_I32: ((int32_t *)samples)[index] = (int32_t)value; break;
    case PIXEL_U64:
        ((uint64_t *)samples)[index] = value < pixel_highest(type) ? (uint64_t)value : UINT64_MAX;
        break;
    case PIXEL_I64:
        ((int64_t *)samples)[index] = value < pixel_highest(type) ? (int64_t)value : INT64_MAX;
        break;
    case PIXEL_F16: ((uint16_t *)samples)[index] = double_to_half(value); break;
    case PIXEL_F32: ((float *)samples)[index] = (float)value; break;
    default: ((double *)samples)[index] = value; break;
    }
}

/* GDAL's test for nodata: NaN matches NaN, and a value within a few steps of a Float32 matches. */
MATH_FN bool nearly_equals(PixelType type, double value, double nodata)
{
    if (isnan(nodata))
        return isnan(value);
    if (type != PIXEL_F32)
        return value == nodata || fabs(value - nodata) < 0x1p-23 * fabs(value + nodata) * 2;
    const float a = (float)value;
    const float b = (float)nodata;
    return a == b || fabsf(a - b) < 0x1p-23F * fabsf(a + b) * 2;
}

/* Copies one sample bit for bit. `size` is 1, 2, 4, 8 or 16. */
MATH_FN void copy_sample(int size, void *to, size_t to_index, const void *from, size_t from_index)
{
    switch (size) {
    case 1: ((uint8_t *)to)[to_index] = ((const uint8_t *)from)[from_index]; break;
    case 2: ((uint16_t *)to)[to_index] = ((const uint16_t *)from)[from_index]; break;
    case 4: ((uint32_t *)to)[to_index] = ((const uint32_t *)from)[from_index]; break;
    case 8: ((uint64_t *)to)[to_index] = ((const uint64_t *)from)[from_index]; break;
    default:
        ((uint64_t *)to)[2 * to_index] = ((const uint64_t *)from)[2 * from_index];
        ((uint64_t *)to)[2 * to_index + 1] = ((const uint64_t *)from)[2 * from_index + 1];
    }
}
