/* Reads and decodes a GeoTIFF's blocks on the lanes, past GDAL's block cache. */
#pragma once

#include <sys/stat.h>

#include "gdalplugin/io/tiff/image.h"

/* A block's share of some window. */
typedef struct {
    int plane;
    uint32_t block; /* its number in the file */
    size_t slot;    /* its number among those that the area touches */
    Window whole;   /* the block, clipped to the image */
    Window part;
} BlockPart;

typedef struct {
    TiffImage image;
    int *numbers; /* of the bands, from 0 */
    int count;
    Tiling touched;     /* the area, cut at the blocks' edges */
    BlockPlace *places; /* by slot, as they were at the opening */
    char *blank;
    char *path; /* set once it is detached */
    struct stat identity;
} BlockReader;

/* `bands` belong to `image`, of which GDAL holds nothing unwritten. NULL if it cannot be done. */
BlockReader *block_reader_open(const TiffImage *image, const GDALRasterBandH *bands, int count,
                               Window area);

/* Lets GDAL close the dataset: from now on a lane opens the file when it reads. False if the file
 * is not a local one. */
bool block_reader_detach(BlockReader *reader);

/* False, and the lane has not failed, if anything is amiss: then let GDAL read and complain. */
bool block_reader_read(BlockReader *reader, Lane *lane, const HostBuffer *buffer);

/* Accepts NULL. */
void block_reader_close(BlockReader *reader);

/* ---- For the writer, which must often read first ---- */

/* The parts of a window: those of one place in each plane that has one of the bands, then the
 * next place. */
int block_part_count(const BlockReader *reader, Window window);
BlockPart block_part(const BlockReader *reader, Window window, int index);

/* The block's stored rows, as they would lie at `data`. */
HostBuffer block_layout(const BlockReader *reader, const BlockPart *part, void *data);

/* Whether a pixel of a block is a pixel of the reader's bands. */
bool block_has_bands_in_order(const BlockReader *reader);

/* Copies between that layout and a buffer of the reader's bands; GF_Read fills the buffer. */
void block_exchange(const BlockReader *reader, const BlockPart *part, GDALRWFlag direction,
                    const HostBuffer *block, const HostBuffer *buffer);

/* Fills `block` at least where part->part is. */
bool block_load(BlockReader *reader, Lane *lane, const BlockPart *part, const HostBuffer *block);

/* Whether the block holds only the blank pixel. */
bool block_is_blank(const BlockReader *reader, const BlockPart *part, const HostBuffer *block);

/* Rows longer than this are worth a system call each. */
enum { LONG_ROW_BYTES = 8 << 10 };
