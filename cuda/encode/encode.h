/* Lossless coding of blocks of bytes: DEFLATE, ZSTD and TIFF's LZW.
 *
 * A block is cut into pieces, and a team codes each into whole bytes. The pieces in order, between
 * the format's header and trailer, are a standard stream. The coders search for no long matches but
 * runs, so each piece says how much a real search might have saved.
 */
#pragma once

#include <stdint.h>

#include "cuda/pixel.h"

enum {
    PIECE_BYTES = 32 << 10,
    /* Blocks begin at multiples of this, and as much may be read past their ends. */
    BLOCK_ALIGNMENT = 32,
    ADLER_MODULUS = 65521,
};

/* Blocks in back-end memory. */
typedef struct {
    unsigned char *bytes;
    size_t stride;
    int count;
    int size;
    int first_short, short_size; /* the last strips of an image have fewer rows */
} ByteBlocks;

MATH_FN int block_size(const ByteBlocks *blocks, int block)
{
    return block < blocks->first_short ? blocks->size : blocks->short_size;
}

MATH_FN int pieces_per_block(const ByteBlocks *blocks)
{
    return (blocks->size + PIECE_BYTES - 1) / PIECE_BYTES;
}

/* Cuts a raster that begins at a block's corner into blocks, as TIFF stores them: place after
 * place, and at each place plane after plane. Its items are a block's rows by the blocks. */
typedef struct {
    Raster from;
    ByteBlocks to;
    int planes;
    int width, height, samples; /* of a block */
    int predictor;
    uint64_t blank;     /* a sample's bits */
    unsigned *has_data; /* by block, zero before: set if a sample is not blank */
} ArrangeArgs;

DECLARE_KERNEL(arrange_blocks)

typedef struct {
    unsigned first_word, bytes; /* in the heap; no bytes if they did not fit */
    unsigned doubt;             /* the bytes that the codec's own library might have saved */
    unsigned sum, weighted_sum; /* its shares of a block's Adler-32, for DEFLATE */
    unsigned triple_bytes;      /* all of its bytes, if it was coded again by triples */
} CodedPiece;

/* The items are a block's pieces by the blocks. */
typedef struct {
    ByteBlocks from;
    int row_bytes, pixel_bytes;
    int run_distance; /* at most PIECE_BYTES */
    CodedPiece *pieces;
    unsigned *heap; /* where pieces put their bytes, in no set order */
    unsigned *heap_used, heap_words;
    unsigned *drafts; /* for LZW and for triples: piece_most_words() for each piece */
} EncodeArgs;

/* LZW may take 12 bits for a byte. The others take about 8, and a table. */
MATH_FN size_t piece_most_words(const ByteBlocks *blocks)
{
    return (size_t)min_int(blocks->size, PIECE_BYTES) * 3 / 8 + 128;
}

DECLARE_KERNEL(encode_deflate)
DECLARE_KERNEL(encode_lzw)
DECLARE_KERNEL(encode_zstd)

/* After encode_zstd, for 16-bit samples: codes a piece again, if that is smaller. It is for noise,
 * which that kernel left at so many sixteenths of its size or more. */
enum { NOISE_SIXTEENTHS = 10 };
DECLARE_KERNEL(recode_zstd_by_triples)
