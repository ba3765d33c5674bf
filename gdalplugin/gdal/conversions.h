/* What is known of GDALCopyWords, whose vector loops and plain ones do not always agree. */
#pragma once

#include <stdbool.h>

#include "cuda/pixel.h"

/* Whether every value of one real type is also one of the other. */
bool type_fits(PixelType from, PixelType to);

/* Whether the type is one for which the kernels give GDAL's conversions exactly. */
bool converts_as_stock(PixelType type);

/* Whether GDAL turns NaN into zero, as the kernels do, wherever in a buffer it stands. */
bool converts_nan_as_stock(PixelType from, PixelType to);

/* Whether GDAL rounds a value in one way or another according to its place in a buffer. */
bool rounds_unevenly(PixelType from, PixelType to);
#define UNEVEN_CONVERSION "this release converts some values by their place in memory"

/* The same for a plain copy, where only the wider floats have fractions to round. */
bool narrows_unevenly(PixelType from, PixelType to);

/* Whether it does so with NaN and the float below a half, and no others. */
bool few_floats_are_uneven(PixelType from, PixelType to);

/* Whether convert_sample() gives what GDAL gives, for any value at any place. */
bool conversion_is_exact(PixelType from, PixelType to);
