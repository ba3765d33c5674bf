/* Says what works with this GDAL, and why anything does not. */
#pragma once

#include "gdalplugin/gdal/api.h"

/* Puts the state of the hooks in the driver's metadata. `gdalinfo --format CUDA` adds the paths. */
void status_publish_hooks(GDALDriverH driver);

/* Writes a line of the report for each operation that the plugin will never see. */
void status_report_missing_hooks(void);
