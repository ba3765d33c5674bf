/* The hooks on reads of VRT bands and datasets. */
#pragma once

#include "gdalplugin/gdal/raster_io.h"

extern BandIo *stock_derived_band_io;
extern BandIo *stock_sourced_band_io;
extern DatasetIo *stock_vrt_dataset_io;
extern int (*stock_overview_count)(GDALRasterBandH band);

BandIo on_derived_band_io;
BandIo on_sourced_band_io;
DatasetIo on_vrt_dataset_io;
int on_overview_count(GDALRasterBandH band);
