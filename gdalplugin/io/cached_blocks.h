/* Encodes, on all cores, the blocks that unfinished sinks have left in GDAL's cache. */
#pragma once

#include "gdalplugin/io/band_io.h"

/* Notes where a sink leaves its pixels to GDAL. Each thread remembers one dataset. */
void cached_blocks_note(GDALRasterBandH band, Window area);

/* Before GDAL flushes `dataset`; GDAL writes whatever this leaves. False if a write failed. */
bool cached_blocks_write(GDALDatasetH dataset);
