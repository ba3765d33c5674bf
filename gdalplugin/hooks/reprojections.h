/* gdalwarp has PROJ search its database twice for each source, with the source's own area of
 * interest. Where the area cannot change the answer, a mosaic's sources share the first one's. */
#pragma once

#include "gdalplugin/gdal/api.h"
#include "gdalplugin/gdal/call_stack.h"

enum { MAX_SYSTEM_PAIRS = 8 };

typedef struct {
    OGRSpatialReferenceH from, to;
    char **options; /* the first source's; NULL if each needs its own */
} SystemPair;

typedef struct {
    CallFrame frame;
    SystemPair pairs[MAX_SYSTEM_PAIRS];
    int count;
} Reprojections;

/* Around a call of GDALWarp. */
void reprojections_begin(Reprojections *shared, int sources);
void reprojections_end(Reprojections *shared);
