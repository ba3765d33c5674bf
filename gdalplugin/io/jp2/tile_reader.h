/* Reads the tiles of a lossless JPEG 2000 file on the GPU, past GDAL's driver. */
#pragma once

#include "gdalplugin/io/host_buffer.h"
#include "gdalplugin/pipeline/lane.h"

typedef struct TileReader TileReader;

/* Whether a band is likely to be read in that way, if its job runs on the GPU. */
bool tile_reader_suits(GDALRasterBandH band);

/* `bands` are of `dataset`, or of the pooled one that stands for it. It must be safe to open its
 * file again. NULL if GDAL must decode. */
TileReader *tile_reader_open(GDALDatasetH dataset, const GDALRasterBandH *bands, int count);

/* False, now and from then on, if anything is amiss: then let GDAL read and complain. */
bool tile_reader_read(TileReader *reader, Lane *lane, const HostBuffer *buffer);

/* Accepts NULL. */
void tile_reader_close(TileReader *reader);
