#include "gdalplugin/io/coded_blocks.h"

#include "gdalplugin/support/memory.h"

/* The results are one allocation: the heap's count, the flags, and the pieces. */
static size_t result_bytes(const ByteBlocks *blocks)
{
    const size_t count = (size_t)blocks->count;
    return (1 + count) * sizeof(unsigned) +
           count * (size_t)pieces_per_block(blocks) * sizeof(CodedPiece);
}

static CodedPiece *pieces_in(unsigned *results, const ByteBlocks *blocks)
{
    return (CodedPiece *)(results + 1 + blocks->count);
}

void coded_blocks_open(CodedBlocks *coded, Lane *lane)
{
    EncodeArgs *args = &coded->args;
    ByteBlocks *blocks = &args->from;
    const size_t count = (size_t)blocks->count;
    const size_t words = count * (size_t)pieces_per_block(blocks) * piece_most_words(blocks);
    blocks->stride =
        ((size_t)blocks->size + BLOCK_ALIGNMENT - 1) / BLOCK_ALIGNMENT * BLOCK_ALIGNMENT;
    blocks->bytes = lane_alloc(lane, count * blocks->stride + BLOCK_ALIGNMENT);
    args->heap_words = (unsigned)words;
    args->heap = lane_alloc(lane, words * sizeof(unsigned));
    args->drafts = coded->format == STREAM_LZW || coded->tries_triples
                       ? lane_alloc(lane, words * sizeof(unsigned))
                       : NULL;
    args->heap_used = lane_alloc(lane, result_bytes(blocks));
    if (!lane_fill(lane, args->heap_used, 0, result_bytes(blocks)))
        return;
    coded->flags = args->heap_used + 1;
    args->pieces = pieces_in(args->heap_used, blocks);
}

bool coded_blocks_launch(const CodedBlocks *coded, Lane *lane)
{
    Kernel *const kernels[] = {
        [STREAM_ZLIB] = &encode_deflate, [STREAM_LZW] = &encode_lzw, [STREAM_ZSTD] = &encode_zstd};
    const EncodeArgs *args = &coded->args;
    const ByteBlocks *blocks = &args->from;
    const int pieces = pieces_per_block(blocks);
    return lane_launch_teams(lane, kernels[coded->format], args, pieces, blocks->count) &&
           (!coded->tries_triples ||
            lane_launch_teams(lane, &recode_zstd_by_triples, args, pieces, blocks->count));
}

bool coded_blocks_download(CodedBlocks *coded, Lane *lane)
{
    const EncodeArgs *args = &coded->args;
    const ByteBlocks *blocks = &args->from;
    coded->results = malloc(result_bytes(blocks));
    if (!coded->results)
        return lane_fail(lane, OUT_OF_HOST_MEMORY);
    void *results = lane_staging(lane, result_bytes(blocks));
    if (!results || !lane_download(lane, results, args->heap_used, result_bytes(blocks)))
        return false;
    memcpy(coded->results, results, result_bytes(blocks));
    const size_t words = *coded->results < args->heap_words ? *coded->results : args->heap_words;
    void *heap = lane_staging(lane, words * sizeof(unsigned));
    coded->heap = heap;
    return heap && lane_download(lane, heap, args->heap, words * sizeof(unsigned));
}

unsigned coded_block_flags(const CodedBlocks *coded, int block)
{
    return coded->results[1 + block];
}

typedef struct {
    const CodedPiece *pieces;
    int count;
    CodedPiece total; /* with no bytes if a piece has none */
} BlockPieces;

static BlockPieces pieces_of(const CodedBlocks *coded, int block)
{
    const ByteBlocks *blocks = &coded->args.from;
    BlockPieces all = {pieces_in(coded->results, blocks) +
                           (size_t)block * (size_t)pieces_per_block(blocks),
                       .count = (block_size(blocks, block) + PIECE_BYTES - 1) / PIECE_BYTES};
    CodedPiece *total = &all.total;
    for (const CodedPiece *piece = all.pieces; piece < all.pieces + all.count; piece++) {
        if (!piece->bytes)
            return (BlockPieces){0};
        total->bytes += piece->bytes;
        total->triple_bytes += piece->triple_bytes;
        total->doubt += piece->doubt;
        total->sum = (total->sum + piece->sum) % ADLER_MODULUS;
        total->weighted_sum = (total->weighted_sum + piece->weighted_sum) % ADLER_MODULUS;
    }
    return all;
}

size_t coded_block_bytes(const CodedBlocks *coded, int block)
{
    return pieces_of(coded, block).total.bytes;
}

bool coded_block_is_of_triples(const CodedBlocks *coded, int block)
{
    const CodedPiece total = pieces_of(coded, block).total;
    return total.triple_bytes > total.bytes / 16 * 15;
}

double coded_block_doubt(const CodedBlocks *coded, int block)
{
    const CodedPiece total = pieces_of(coded, block).total;
    return total.bytes ? (double)total.doubt / total.bytes : INFINITY;
}

static bool append_header(StreamFormat format, uint32_t size, Bytes *output)
{
    /* Of RFC 1950, with a window of 32 KiB. Of RFC 8878, with one of 128 KiB and then the size. */
    static const unsigned char zlib[] = {0x78, 0x01};
    static const unsigned char zstd[] = {0x28, 0xb5, 0x2f, 0xfd, 0x80, 0x38};
    if (format == STREAM_ZSTD)
        return bytes_append(output, zstd, sizeof zstd) && bytes_append(output, &size, sizeof size);
    return format != STREAM_ZLIB || bytes_append(output, zlib, sizeof zlib);
}

bool coded_block_append(const CodedBlocks *coded, int block, Bytes *output)
{
    const BlockPieces all = pieces_of(coded, block);
    const uint32_t size = (uint32_t)block_size(&coded->args.from, block);
    bool appended = all.count > 0 && append_header(coded->format, size, output);
    for (const CodedPiece *piece = all.pieces; appended && piece < all.pieces + all.count; piece++)
        appended = bytes_append(output, coded->heap + piece->first_word, piece->bytes);
    const uint32_t adler = __builtin_bswap32((all.total.weighted_sum + size) % ADLER_MODULUS << 16 |
                                             (all.total.sum + 1) % ADLER_MODULUS);
    return appended && (coded->format != STREAM_ZLIB || bytes_append(output, &adler, sizeof adler));
}

void coded_blocks_close(CodedBlocks *coded)
{
    free(coded->results);
}
