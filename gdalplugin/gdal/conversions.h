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
#define UNEVEN_HALVES "this release rounds to Float16 by a value's place in memory"

/* Whether convert_sample() gives what GDAL gives, for any value at any place. */
bool conversion_is_exact(PixelType from, PixelType to);
