/* Copies a VRT whose bands the plugin computes, such as for gdal_translate, in one run. */
#pragma once

#include "gdalplugin/copy/copy.h"

bool pixelfunc_take_copy(const WholeCopy *copy, CPLErr *result);
