/* Stands in for a libtiff that is inside a stripped libgdal, where none of its functions can be
 * found. But GDAL hands out its handles, and a handle points to those that matter. */
#pragma once

#include "gdalplugin/io/tiff/libtiff.h"

/* Sets the functions that are called on GDAL's handles, but for those that locate a block. Each
 * fails on a handle that does not look as expected. */
bool hidden_libtiff_fill(Libtiff *table);
