/* Options that a GeoTIFF's handle was created or opened with, and does not reveal. */
#pragma once

#include "gdalplugin/gdal/api.h"

/* Shows the options of a GeoTIFF about to be created. */
void tiff_on_creation(const char *name, char **options);

/* Whether any file was created with options that change pixels on their way to libtiff. */
bool tiff_writes_may_be_altered(void);

/* Whether the handle may have been created or opened with threads. */
bool tiff_may_have_threads(GDALDatasetH dataset);

/* Whether threads may encode what the current call writes to the handle, or to its overviews. */
bool tiff_may_write_in_threads(GDALDatasetH dataset);
