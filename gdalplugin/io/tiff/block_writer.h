/* Writes an image of a GeoTIFF past GDAL's block cache: lanes encode blocks, the calling thread
 * stores them.
 *
 * A block that one window does not complete, or that is written twice, goes through GDAL instead.
 */
#pragma once

#include "gdalplugin/io/sink.h"
#include "gdalplugin/io/tiff/image.h"

typedef struct BlockWriter BlockWriter;

/* NULL if GDAL must do the writing. */
BlockWriter *block_writer_open(Job *job, const GDALRasterBandH *bands, int count, Window area,
                               Afterwards afterwards);

/* For an image that is written once, in whole blocks. NULL if it cannot be done. */
BlockWriter *block_writer_open_cog(Job *job, const CogImage *cog);

/* False, and the lane has not failed, if GDAL must read the window. */
bool block_writer_read(BlockWriter *writer, Lane *lane, const HostBuffer *buffer);

/* Returns once the buffer is finished with; the file follows in the unit's turn. */
bool block_writer_write(BlockWriter *writer, Lane *lane, const HostBuffer *buffer);

/* Whether the kernels encode the image's blocks, and whether they can do so for this window. */
bool block_writer_uses_kernels(const BlockWriter *writer);
bool block_writer_codes_window(const BlockWriter *writer, Window window);

/* As block_writer_write(), for such a window in the image's type. */
bool block_writer_write_raster(BlockWriter *writer, Lane *lane, const Raster *raster);

/* Accepts NULL. */
void block_writer_close(BlockWriter *writer);
