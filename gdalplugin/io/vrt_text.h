/* Has GDAL write out a VRT, as far as that is safe. */
#pragma once

#include "gdalplugin/gdal/api.h"

/* The XML of a VRT that is made of bands, which the dataset owns. NULL for any other dataset, such
 * as a warped VRT, or if it cannot be had safely. */
const char *vrt_text(GDALDatasetH dataset);
