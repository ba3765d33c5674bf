/* The signatures that RasterIO, IRasterIO and RasterIOResampled share, with the object first. */
#pragma once

#include "gdalplugin/gdal/api.h"

typedef CPLErr BandIo(GDALRasterBandH band, GDALRWFlag direction, int x, int y, int width,
                      int height, void *data, int buffer_width, int buffer_height,
                      GDALDataType type, GSpacing pixel_space, GSpacing line_space,
                      GDALRasterIOExtraArg *extra);
typedef CPLErr DatasetIo(GDALDatasetH dataset, GDALRWFlag direction, int x, int y, int width,
                         int height, void *data, int buffer_width, int buffer_height,
                         GDALDataType type, int count, const int *numbers, GSpacing pixel_space,
                         GSpacing line_space, GSpacing band_space, GDALRasterIOExtraArg *extra);
