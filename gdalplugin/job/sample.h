/* Small rasters for self-tests, and warps of them. */
#pragma once

#include "gdalplugin/gdal/api.h"

enum { SAMPLE_NODATA = 7 };

/* A MEM dataset of noise, at (100, 100) with pixels of size 1, or NULL. With `holes`, it has a
 * nodata value and uses it. */
GDALDatasetH sample_open(GDALDataType type, int width, int height, int bands, bool holes);

/* gdalwarp as a user's program reaches it, into `destination` or else a new dataset `name`. */
GDALDatasetH sample_warp(const char *name, GDALDatasetH destination, GDALDatasetH source,
                         const char *arguments);

/* gdal_translate into a VRT in memory. Accepts NULL. */
GDALDatasetH sample_translate(GDALDatasetH source, const char *arguments);

/* Accepts NULL. */
void sample_close(GDALDatasetH dataset);
