/* The last step of making a COG, in which GDAL's GeoTIFF driver copies every level into the file.
 */
#pragma once

#include "gdalplugin/hooks/cog_levels.h"

/* NULL, or why GDAL must write a COG of this source, with this name and these options. They may be
 * the COG driver's or the last step's. */
const char *why_gdal_writes_cog(const CreateCopy *call);

/* If steps were put off, stock cannot do the copy: *must_restart is then set instead. */
GDALDatasetH cog_copy_run(const CreateCopy *call, const PutOffSteps *steps, bool *must_restart);

/* For a call of the GeoTIFF driver: whether it asks for that step by itself, as rio-cogeo does. */
bool is_copy_of_cog_levels(const CreateCopy *call);
GDALDatasetH cog_copy_levels(const CreateCopy *call);
