/* One image of a COG: the pixels of a level, or their mask. A COG's blocks have a set order, from
 * the smallest level to the largest, so those that are encoded before their turn wait in a spool.
 */
#pragma once

#include "gdalplugin/io/spool.h"
#include "gdalplugin/io/tiff/image.h"

/* A block is preceded by its size, and followed by its last bytes once more. */
enum { FRAME_BYTES = 4 };

typedef struct {
    TiffImage image;
    bool skips_blanks;               /* leaves out the blocks that hold only nodata */
    Spool *spool;                    /* NULL if blocks go straight to the file */
    _Atomic uint64_t *bytes_waiting; /* in all of the file's images */
    Spooled *waiting;                /* by block, with their frames; of size 0 if left out */
} CogImage;

/* Has GDAL write what it holds of the image: its last blank block, and its tables. Call before and
 * after blocks are stored. False on GDAL's error. */
bool cog_image_flush(const CogImage *image);

/* Stores a block that waits. False on GDAL's error. `buffer` is scratch. */
bool cog_image_store(const CogImage *image, int block, Bytes *buffer);
