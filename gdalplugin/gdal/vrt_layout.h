/* Where a VRT band keeps its sources, and a source its numbers, which GDAL only writes out rounded.
 * The places are found in the running library, in a VRT of known values. */
#pragma once

#include "gdalplugin/gdal/api.h"

/* The last eight only in a VRTComplexSource. */
typedef enum {
    SOURCE_FROM_X,
    SOURCE_FROM_Y,
    SOURCE_FROM_WIDTH,
    SOURCE_FROM_HEIGHT,
    SOURCE_TO_X,
    SOURCE_TO_Y,
    SOURCE_TO_WIDTH,
    SOURCE_TO_HEIGHT,
    SOURCE_NODATA,
    SOURCE_EXPONENT,
    SOURCE_FROM_MIN,
    SOURCE_FROM_MAX,
    SOURCE_TO_MIN,
    SOURCE_TO_MAX,
    SOURCE_OFFSET,
    SOURCE_RATIO,
    SOURCE_NUMBER_COUNT
} SourceNumber;

/* Whether the functions below work with this libgdal. */
bool vrt_layout_is_known(void);

/* The sources of a VRTSourcedRasterBand, which owns them and their list. */
void *const *band_sources(GDALRasterBandH band, int *count);

double source_number(const void *source, SourceNumber number);

/* Whether a VRTComplexSource has that flag, even for no component. Older releases have none. */
bool source_expands_colours(const void *source);
