/* The hooks on reads of VRT bands and datasets. */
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

extern BandIo *stock_derived_band_io;
extern BandIo *stock_sourced_band_io;
extern DatasetIo *stock_vrt_dataset_io;

BandIo on_derived_band_io;
BandIo on_sourced_band_io;
DatasetIo on_vrt_dataset_io;
