/* Which of TIFF's blocks the kernels can encode, and having them do it. */
#pragma once

#include "gdalplugin/io/coded_blocks.h"
#include "gdalplugin/io/tiff/image.h"

/* GDAL's. A user who asks for more gets the codec's own library. */
enum { DEFAULT_DEFLATE_LEVEL = 6, DEFAULT_ZSTD_LEVEL = 9 };

/* STREAM_NONE unless the kernels are to encode such blocks. */
StreamFormat stream_of_format(const BlockFormat *format, const Options *options);

/* Encodes the blocks of a raster of the image's type that is whole blocks, in the order of
 * block_part(). `blank` is a sample. Call coded_blocks_close()
 * either way. */
bool encode_raster(CodedBlocks *coded, Lane *lane, const TiffImage *image, const Raster *raster,
                   const void *blank);

typedef enum {
    BLOCK_IS_BLANK,
    BLOCK_IS_CODED,
    BLOCK_NEEDS_LIBRARY,
    BLOCK_NEEDS_QUICK_SEARCH, /* the library's, at QUICK_SEARCH_LEVEL */
} BlockVerdict;

enum { QUICK_SEARCH_LEVEL = 5 };

/* After encode_raster(), for a block that has so many `pixels` of the image. */
BlockVerdict judge_block(const CodedBlocks *coded, const BlockFormat *format, int block,
                         size_t pixels);
