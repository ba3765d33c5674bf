/* When a GeoTIFF may be written past GDAL's block cache. */
#pragma once

#include "gdalplugin/io/sink.h"

/* Whether storing the area's blocks gives the file that GDAL would make. If so, fills `image` and
 * readies it for that. If not, readies it for GDAL's writes. */
bool ready_for_blocks(TiffImage *image, const GDALRasterBandH *bands, int count, Window area,
                      Afterwards afterwards);
