/* Asks the PROJ that libgdal links which operation it picks between two reference systems. */
#pragma once

#include "gdalplugin/gdal/api.h"

/* False if PROJ is hidden inside libgdal. */
bool proj_is_reachable(void);

/* Its PROJ string, for VSIFree(). NULL if it is unknown, or changes with the area of use. `area` is
 * GDAL's AREA_OF_INTEREST, or NULL. May take tens of milliseconds. */
char *proj_operation_text(OGRSpatialReferenceH from, OGRSpatialReferenceH to, const char *area);
