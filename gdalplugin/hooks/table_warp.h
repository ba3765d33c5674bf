/* A whole warp into a new GeoPackage or MBTiles file, by gdalwarp or by the driver's CreateCopy. */
#pragma once

#include "gdalplugin/hooks/mosaic.h"

/* `mosaic` is gdalwarp's, or NULL. False if the warp is still to do. */
bool warp_into_tile_table(const Mosaic *mosaic, void *operation, Window area, CPLErr *result);
