/* Conversions between real sample types, as GDALCopyWords makes them. */
#pragma once

#include "cuda/pixel.h"

/* Anything beyond the largest float becomes infinite, even if it would round to that float. */
MATH_FN double narrow_to_float(double value)
{
    return (float)(fabs(value) > pixel_highest(PIXEL_F32) ? value * (double)INFINITY : value);
}

/* What a `from` becomes as a `to`, fit for store_sample(). Integers round half away from zero, by
 * an addition in the precision of `from`, and saturate; NaN becomes 0. */
MATH_FN double convert_sample(double value, PixelType from, PixelType to)
{
    if (to == PIXEL_F64)
        return value;
    if (to == PIXEL_F32)
        return narrow_to_float(value);
    if (to == PIXEL_F16)
        return fabs(value) > pixel_highest(to) ? value * (double)INFINITY : value;
    if (isnan(value))
        return 0;
    const double shifted = value + (value < 0 ? -0.5 : 0.5);
    const double rounded = trunc(from == PIXEL_F32 ? (float)shifted : shifted);
    return rounded < pixel_lowest(to)    ? pixel_lowest(to)
           : rounded > pixel_highest(to) ? pixel_highest(to)
                                         : rounded;
}
