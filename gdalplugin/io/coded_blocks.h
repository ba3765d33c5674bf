/* Blocks of bytes that the kernels compress on a lane's back end, into standard streams. */
#pragma once

#include "cuda/encode/encode.h"
#include "gdalplugin/io/bytes.h"
#include "gdalplugin/pipeline/lane.h"

typedef enum { STREAM_NONE, STREAM_ZLIB, STREAM_LZW, STREAM_ZSTD } StreamFormat;

typedef struct {
    StreamFormat format;
    EncodeArgs args;
    bool tries_triples; /* see recode_zstd_by_triples */
    unsigned *flags;    /* a word for each block, which starts as zero, for the caller's kernels */

    /* After the download, on the host. */
    unsigned *results;
    const unsigned *heap; /* in the lane's staging buffer */
} CodedBlocks;

/* Takes memory from lane_alloc() for the blocks that `args.from` describes, but for its bytes and
 * stride. The caller has set `format`, and the args that describe the data. It then fills the
 * blocks. */
void coded_blocks_open(CodedBlocks *coded, Lane *lane);

/* These compress them, and download the result. */
bool coded_blocks_launch(const CodedBlocks *coded, Lane *lane);
bool coded_blocks_download(CodedBlocks *coded, Lane *lane);

unsigned coded_block_flags(const CodedBlocks *coded, int block);
size_t coded_block_bytes(const CodedBlocks *coded, int block);
bool coded_block_is_of_triples(const CodedBlocks *coded, int block); /* nearly all */

/* The share of its bytes that the codec's own library might save. Infinite if it has no stream. */
double coded_block_doubt(const CodedBlocks *coded, int block);

/* False if out of memory, or if the block has no stream. */
bool coded_block_append(const CodedBlocks *coded, int block, Bytes *output);

void coded_blocks_close(CodedBlocks *coded);
