/* Says what works with this GDAL, and why anything does not. */
#pragma once

#include "gdalplugin/gdal/api.h"

/* Puts the state of the hooks in the driver's metadata. */
void status_publish_hooks(GDALDriverH driver);

/* Adds the paths and nvJPEG2000, as `gdalinfo --format CUDA` does. This runs the self-tests. */
void status_publish_paths(void);

/* Writes a line of the report for each operation that the plugin will never see. */
void status_report_missing_hooks(void);
