/* The last step of making a COG, in which GDAL's GeoTIFF driver copies every level into the file.
 *
 * GDAL lays out the directories and writes the first block. When it reports that progress, the
 * lanes read and encode all other blocks, and GDAL is told to stop but keep the file.
 */
#pragma once

#include "gdalplugin/copy/copy.h"

typedef GDALDatasetH (*CreateCopyFunction)(const CreateCopy *call);

GDALDatasetH final_copy_run(const CreateCopy *call, CreateCopyFunction stock);

/* For the hook that sees GDAL give a new dataset its source's metadata. */
void final_copy_on_clone(GDALDatasetH destination, GDALDatasetH source);
