#include "gdalplugin/gdal/conversions.h"

#include "gdalplugin/gdal/release.h"

bool type_fits(PixelType from, PixelType to)
{
    if (from == to)
        return true;
    if (pixel_is_float(to))
        return pixel_size(from) < pixel_size(to);
    return !pixel_is_float(from) && pixel_lowest(from) >= pixel_lowest(to) &&
           pixel_highest(from) <= pixel_highest(to);
}

bool converts_as_stock(PixelType type)
{
    return (type >= PIXEL_U8 && type <= PIXEL_F64) || type == PIXEL_I8;
}

bool converts_nan_as_stock(PixelType from, PixelType to)
{
    return from != PIXEL_F32 || ((to != PIXEL_I16 || gdal_has(FLOAT_NAN_IS_INT16_ZERO)) &&
                                 (to != PIXEL_I32 || gdal_has(FLOAT_NAN_IS_INT32_ZERO)));
}

bool rounds_unevenly(PixelType from, PixelType to)
{
    if (gdal_has(CONVERSIONS_REVISED))
        return to == PIXEL_F16;
    return to == PIXEL_I16 && from != PIXEL_F64;
}

bool narrows_unevenly(PixelType from, PixelType to)
{
    return (from == PIXEL_F32 || from == PIXEL_F64) && rounds_unevenly(from, to);
}

bool few_floats_are_uneven(PixelType from, PixelType to)
{
    return to == PIXEL_I16 && narrows_unevenly(from, to);
}

bool conversion_is_exact(PixelType from, PixelType to)
{
    if (from == to)
        return true;
    if (!converts_as_stock(from) || !converts_as_stock(to))
        return false;
    return !pixel_is_float(from) || (converts_nan_as_stock(from, to) && !rounds_unevenly(from, to));
}
