/* The last step of making a COG, in which GDAL's GeoTIFF driver copies every level into the file.
 *
 * GDAL first makes a dry run: every read gives it a blank block, which it leaves out. That yields
 * its own directories and its own handle. Then the lanes fetch, encode and store the blocks.
 */
#pragma once

#include "gdalplugin/hooks/copy.h"

/* Pixels that an earlier step has left on its back end. There are none without a graph. */
typedef struct {
    Graph *graph;
    Node *node;
    const GDALRasterBandH *bands; /* one for each of the node's */
} KeptSource;

GDALDatasetH cog_copy_run(const CreateCopy *call, const KeptSource *kept);
