/* A team's piece of a block: reading it, and its place in the heap. */
#pragma once

#include <string.h>

#include "cuda/encode/encode.h"
#include "cuda/team.h"

typedef struct {
    const unsigned char *bytes;
    int begin; /* in the block, whose earlier bytes may be read too */
    int size;  /* not positive past the end of a short block */
    int rest;  /* the block's bytes after it */
    CodedPiece *coded;
} BytePiece;

MATH_FN BytePiece piece_at(const EncodeArgs *args, int number, int block)
{
    const ByteBlocks *blocks = &args->from;
    const int begin = number * PIECE_BYTES;
    const int left = block_size(blocks, block) - begin;
    const BytePiece piece = {blocks->bytes + (size_t)block * blocks->stride + begin, begin,
                             min_int(left, PIECE_BYTES), max_int(left - PIECE_BYTES, 0),
                             &args->pieces[block * pieces_per_block(blocks) + number]};
    return piece;
}

/* A cell is eight bytes. The first is the lowest. */
MATH_FN uint64_t cell_at(const BytePiece *piece, int cell)
{
    return ((const uint64_t *)piece->bytes)[cell];
}

/* The same from any byte on. */
MATH_FN uint64_t eight_bytes_at(const BytePiece *piece, int at)
{
#ifdef __CUDACC__
    const int shift = 8 * (at & 7);
    const uint64_t low = cell_at(piece, at >> 3);
    return shift ? low >> shift | cell_at(piece, (at >> 3) + 1) << (64 - shift) : low;
#else
    uint64_t bytes = 0;
    memcpy(&bytes, piece->bytes + at, sizeof bytes);
    return bytes;
#endif
}

/* For one thread. */
MATH_FN void claim_heap(const EncodeArgs *args, const BytePiece *piece, unsigned bytes)
{
    const unsigned words = (bytes + 3) / 4;
    piece->coded->first_word = team_add(args->heap_used, words);
    piece->coded->bytes = piece->coded->first_word + words <= args->heap_words ? bytes : 0;
}

/* For the team, after a meeting: zeroes what was claimed. NULL if it did not fit. */
MATH_FN unsigned *clear_claim(const EncodeArgs *args, const BytePiece *piece)
{
    const int words = (int)(piece->coded->bytes + 3) / 4;
    unsigned *claimed = words ? args->heap + piece->coded->first_word : NULL;
    EACH (i, words)
        claimed[i] = 0;
    team_meet();
    return claimed;
}
