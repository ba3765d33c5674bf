/* One image of a GeoTIFF that GDAL has open, reached below GDAL's block cache.
 *
 * Everything goes through GDAL's own handle of the file, so it does not matter what has happened to
 * the file's name. Only tiff_image_read() may be called on a lane.
 */
#pragma once

#include "gdalplugin/io/band_io.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/io/tiff/codec.h"

typedef struct {
    GDALDatasetH dataset;
    BlockFormat format;
    Tiling blocks; /* of one plane */
    bool tiled;
    int bands, planes;
    PixelType type;
    VSILFILE *file;
    int descriptor; /* -1 for /vsimem */
} TiffImage;

/* False unless `band` is a band of a GeoTIFF in a local file or in /vsimem, with samples stored
 * as they are and a compression that a Codec knows. Ask availability.h first. */
bool tiff_image_of(GDALRasterBandH band, TiffImage *image);

/* The same for a mask of one bit to a pixel. */
bool tiff_image_of_bit_mask(GDALRasterBandH band, TiffImage *image);

/* Empties GDAL's and the system library's write buffers, and gives libtiff the codec's settings
 * again: GDAL does not after it has rewritten a directory. */
bool tiff_image_settle(const TiffImage *image);

/* Gives libtiff a new buffer, through which it reads and writes blocks. */
bool tiff_image_renew_buffer(const TiffImage *image);

/* What a pixel of a block that is not in the file reads as, for free(). NULL if not known. */
char *tiff_image_blank_pixel(const TiffImage *image);

/* After a flush: whether the file itself has the bands' nodata value. If that is only in an
 * .aux.xml, GDAL may leave out blocks of zeros, and read them back as nodata. */
bool tiff_image_holds_nodata(const TiffImage *image);

/* How many rows the block at `window` stores: tiles are padded, the last strip is not. */
static inline int tiff_image_stored_rows(const TiffImage *image, Window window)
{
    return image->tiled ? image->format.height : window.height;
}

typedef struct {
    uint64_t offset, size; /* the size is 0 if the block is not in the file */
} BlockPlace;

/* Blocks are numbered row by row, and plane after plane. */
bool tiff_image_locate(const TiffImage *image, uint32_t block, BlockPlace *place);

/* Waits if GDAL's own threads are encoding the block. */
bool tiff_image_has_block(const TiffImage *image, int block);
bool tiff_image_has_any_block(const TiffImage *image, Window area, int plane);

/* On the calling thread, `lane` is NULL. */
bool tiff_image_read(const TiffImage *image, Lane *lane, uint64_t offset, size_t size, void *data);

/* Whether the file promises an order of blocks that a careless write would break, as COGs do. */
bool tiff_image_has_layout(const TiffImage *image);

/* Call once, before any of the functions below. They raise GDAL's errors. */
bool tiff_image_begin_writing(const TiffImage *image);

/* Lets the handle's owner set a palette or an alpha band, as it could while stock's blocks wait in
 * the cache. libtiff refuses that once it has stored a block. */
void tiff_image_end_writing(const TiffImage *image);

/* Stores an encoded block. The first and last `frame` bytes go to the file but are not counted. */
bool tiff_image_store(const TiffImage *image, uint32_t block, void *data, size_t size,
                      size_t frame);

/* Whether so many bytes may be appended through the descriptor, past libtiff and GDAL's buffers. */
bool tiff_image_may_grow_unseen(const TiffImage *image, size_t bytes);

/* Notes where such a block is. libtiff saves the table only if it is shown a change of one. */
bool tiff_image_enter(const TiffImage *image, uint32_t block, BlockPlace place);
bool tiff_image_show_change(const TiffImage *image, uint32_t block, BlockPlace place);

/* Overwrites part of a stored block. */
bool tiff_image_patch(const TiffImage *image, uint32_t block, size_t at, void *data, size_t size);
