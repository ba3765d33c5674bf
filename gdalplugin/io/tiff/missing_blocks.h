/* What GDAL reads where a GeoTIFF has no block. */
#pragma once

#include "gdalplugin/gdal/api.h"

/* Whether it is a GeoTIFF with missing blocks that GTiffDataset::MultiThreadedRead may fill with
 * another value than other reads do. */
bool tiff_threads_miss_nodata(GDALDatasetH dataset);
