/* Writes a GeoTIFF past GDAL's block cache: lanes encode blocks, the calling thread stores them.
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

/* False, and the lane has not failed, if GDAL must read the window. */
bool block_writer_read(BlockWriter *writer, Lane *lane, const HostBuffer *buffer);

/* Returns once the buffer is finished with; the file follows in the unit's turn. */
bool block_writer_write(BlockWriter *writer, Lane *lane, const HostBuffer *buffer);

/* Accepts NULL. */
void block_writer_close(BlockWriter *writer);

/* ---- Shared with the other writers of blocks ---- */

/* Whether storing blocks past GDAL gives the file that GDAL would make. */
bool image_takes_blocks(const TiffImage *image);

/* Fills the rest of a block whose pixels end at `filled`, as GDAL does before it encodes. */
void block_pad(const TiffImage *image, const HostBuffer *block, Window filled);
