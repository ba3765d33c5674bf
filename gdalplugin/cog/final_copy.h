/* The last step of making a COG, in which GDAL's GeoTIFF driver copies every level into the file.
 *
 * GDAL first makes a dry run: every read gives it a blank block, which it leaves out. That yields
 * its own directories and its own handle. Then the lanes read, encode and store the blocks.
 */
#pragma once

#include "gdalplugin/copy/copy.h"

typedef GDALDatasetH (*CreateCopyFunction)(const CreateCopy *call);

GDALDatasetH final_copy_run(const CreateCopy *call, CreateCopyFunction stock);
