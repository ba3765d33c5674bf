/* Which of TIFF's blocks the kernels can encode, and having them do it. */
#pragma once

#include "gdalplugin/io/coded_blocks.h"
#include "gdalplugin/io/tiff/image.h"

/* GDAL's. A user who asks for more gets the codec's own library. */
enum { DEFAULT_DEFLATE_LEVEL = 6, DEFAULT_ZSTD_LEVEL = 9 };

/* STREAM_NONE unless the kernels are to encode such blocks. */
StreamFormat stream_of_format(const BlockFormat *format, const Options *options);

/* Encodes the blocks of a raster of the image's type that is whole blocks, in the order of
 * block_part(). A block's flags are 0 if it has no sample but `blank`. Call coded_blocks_close()
 * either way. */
bool encode_raster(CodedBlocks *coded, Lane *lane, const TiffImage *image, const Raster *raster,
                   const void *blank);
