/* A piece as one block of RFC 8878: its headers, and its literals in four Huffman streams. Its
 * sequences are the kernel's own. A function that takes a writer runs once to measure, and once to
 * write. */
#pragma once

#include "cuda/encode/fse.h"
#include "cuda/encode/runs.h"

enum { STREAMS = 4, STREAM_SHARES = SEGMENTS / STREAMS, LONGEST_LITERAL_CODE = 11 };
enum { LITERAL_LENGTH_SYMBOLS = 36, WEIGHTS = LONGEST_LITERAL_CODE + 1 };
enum { BLOCK_HEADER_BYTES = 3, RAW_HEADER_BYTES = 3, CODED_HEADER_BYTES = 5, JUMP_BYTES = 6 };

/* The format's ranges of lengths, by their bits. */
MATH_TABLE uint8_t LITERAL_LENGTH_BITS[LITERAL_LENGTH_SYMBOLS] = {
    0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,  0,  0,  0,  0,  1,  1,
    1, 1, 2, 2, 3, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16};

typedef struct {
    uint16_t symbol, extra;
} RangedLength;

typedef enum { RAW_BLOCK, RAW_LITERALS, CODED_LITERALS } BlockForm;

typedef struct {
    HuffmanCode literals;
    FseTable weight_table;
    int8_t weight_shares[WEIGHTS];
    int literal_count, listed_weights, longest;
    unsigned positions[SEGMENTS];
    /* In bytes from the block's start. */
    unsigned weights_end, stream_ends[STREAMS], literals_end, end;
    BlockForm form;
} ZstdBlock;

typedef struct {
    const uint64_t *cells;
    const uint16_t *chosen; /* NULL for all */
} Literals;

MATH_FN uint64_t literal_cell(Literals from, int index)
{
    return from.cells[from.chosen ? from.chosen[index] : index];
}

MATH_FN RangedLength ranged(const uint8_t *bits, int length)
{
    int symbol = 0;
    for (; length >= 1 << bits[symbol]; symbol++)
        length -= 1 << bits[symbol];
    const RangedLength found = {(uint16_t)symbol, (uint16_t)length};
    return found;
}

MATH_FN void put_sequence_count(BitWriter *writer, unsigned count)
{
    if (count >= 128)
        put_bits(writer, 128 + (count >> 8), 8);
    put_bits(writer, count & 255, 8);
}

/* ---- Literals ---- */

MATH_FN unsigned weight_of(const ZstdBlock *block, int symbol)
{
    const int length = block->literals.lengths[symbol];
    return length ? (unsigned)(block->longest + 1 - length) : 0;
}

/* Longer codes come first. The last symbol's weight is implied. */
MATH_FN void plan_weights(ZstdBlock *block)
{
    HuffmanCode *code = &block->literals;
    unsigned *counts = code->counts; /* which have served */
    block->longest = 0;
    for (int length = LONGEST_LITERAL_CODE, next = 0; length > 0; length--) {
        counts[length] = (unsigned)next;
        next = (next + (int)code->of_length[length]) / 2;
        block->longest = max_int(block->longest, code->of_length[length] ? length : 0);
    }
    code_number_words(code, 256, counts);
    int listed = 255;
    while (listed > 0 && !code->lengths[listed])
        listed--;
    block->listed_weights = listed = code->used < 2 || listed < 2 ? 0 : listed;
    if (!listed)
        return;
    for (int weight = 0; weight < WEIGHTS; weight++)
        counts[weight] = 0;
    for (int symbol = 0; symbol < listed; symbol++)
        counts[weight_of(block, symbol)]++;
    fse_share_out(block->weight_shares, counts, WEIGHTS);
    fse_build(&block->weight_table, block->weight_shares, WEIGHTS);
}

/* Two states take turns. */
MATH_FN unsigned put_weights(BitWriter writer, const ZstdBlock *block)
{
    const FseTable *table = &block->weight_table;
    fse_put_shares(&writer, block->weight_shares);
    unsigned later = fse_last_state(table, weight_of(block, block->listed_weights - 1));
    unsigned earlier = fse_last_state(table, weight_of(block, block->listed_weights - 2));
    for (int symbol = block->listed_weights - 3; symbol >= 0; symbol--) {
        const unsigned state = fse_put(&writer, table, weight_of(block, symbol), later);
        later = earlier;
        earlier = state;
    }
    put_bits(&writer, later | earlier << STATE_BITS, 2 * STATE_BITS);
    end_backward_stream(&writer);
    return end_bits(&writer) / 8;
}

/* A stream holds its literals from the last to the first, and a thread writes a share of them. */
MATH_FN unsigned put_share(BitWriter writer, const ZstdBlock *block, Literals from, int share)
{
    const int in_stream = (block->literal_count + STREAMS - 1) / STREAMS;
    const int in_share = (in_stream + STREAM_SHARES - 1) / STREAM_SHARES;
    const int first = share / STREAM_SHARES * in_stream;
    const int end =
        min_int(first + in_stream, block->literal_count) - share % STREAM_SHARES * in_share;
    const int begin = max_int(end - in_share, first);
    for (int at = end - 1; at >= begin;) {
        const uint64_t bytes = literal_cell(from, at / 8);
        for (const int stop = max_int(at & ~7, begin); at >= stop; at--)
            put_symbol(&writer, &block->literals, bytes >> 8 * (at & 7) & 255);
    }
    if (share % STREAM_SHARES == STREAM_SHARES - 1)
        put_bits(&writer, 1, 1);
    return end_bits(&writer);
}

/* ---- The block ---- */

/* For the team, after the lengths of the code and `literal_count`. */
MATH_FN void measure_literals(ZstdBlock *block, Literals from)
{
    ALONE plan_weights(block);
    team_meet();
    EACH (share, SEGMENTS)
        block->positions[share] = put_share(bits_at(NULL, 0), block, from, share);
    team_meet();
}

/* For one thread, after that. Returns the literals' own bytes. */
MATH_FN unsigned lay_out(ZstdBlock *block, const BytePiece *piece, unsigned sequence_bytes)
{
    enum { FEWEST_CODED = 32, MOST_WEIGHT_BYTES = 127 };
    enum { WEIGHTS_BEGIN = BLOCK_HEADER_BYTES + CODED_HEADER_BYTES + 1 };
    const bool has_code = block->listed_weights && block->literal_count >= FEWEST_CODED;
    const unsigned weight_bytes = has_code ? put_weights(bits_at(NULL, 0), block) : 0;
    block->weights_end = WEIGHTS_BEGIN + weight_bytes;
    unsigned end = block->weights_end + JUMP_BYTES;
    for (int stream = 0; stream < STREAMS; stream++) {
        end =
            running_sums(&block->positions[(size_t)stream * STREAM_SHARES], STREAM_SHARES, 8 * end);
        block->stream_ends[stream] = end = (end + 7) / 8;
    }
    const unsigned raw_end = BLOCK_HEADER_BYTES + RAW_HEADER_BYTES + (unsigned)block->literal_count;
    const bool codes = has_code && weight_bytes <= MOST_WEIGHT_BYTES && end < raw_end;
    block->form = codes ? CODED_LITERALS : RAW_LITERALS;
    block->literals_end = codes ? end : raw_end;
    block->end = block->literals_end + sequence_bytes;
    if (block->end >= BLOCK_HEADER_BYTES + (unsigned)piece->size) {
        block->form = RAW_BLOCK;
        block->end = BLOCK_HEADER_BYTES + (unsigned)piece->size;
    }
    return end - block->weights_end - JUMP_BYTES;
}

MATH_FN void put_headers(unsigned *words, const ZstdBlock *block, bool is_last)
{
    enum { COMPRESSED = 2, WIDEST_SIZES = 3 << 2 };
    const unsigned count = (unsigned)block->literal_count;
    BitWriter writer = bits_at(words, 0);
    put_bits(&writer, (unsigned)is_last | (block->form == RAW_BLOCK ? 0U : COMPRESSED << 1), 3);
    put_bits(&writer, block->end - BLOCK_HEADER_BYTES, 21);
    if (block->form == RAW_LITERALS)
        put_bits(&writer, WIDEST_SIZES | count << 4, 24);
    if (block->form == CODED_LITERALS) {
        put_bits(&writer, COMPRESSED | WIDEST_SIZES | count << 4, 22);
        put_bits(&writer, block->literals_end - BLOCK_HEADER_BYTES - CODED_HEADER_BYTES, 18);
        put_bits(&writer, block->weights_end - writer.position / 8 - 1, 8);
        writer = bits_at(words, 8 * put_weights(writer, block));
        for (unsigned i = 0, begin = block->weights_end + JUMP_BYTES; i < STREAMS - 1; i++) {
            put_bits(&writer, block->stream_ends[i] - begin, 16);
            begin = block->stream_ends[i];
        }
    }
    end_bits(&writer);
}

MATH_FN void put_raw_cells(unsigned *words, const ZstdBlock *block, const BytePiece *piece,
                           Literals from)
{
    const bool is_all = block->form == RAW_BLOCK;
    const int size = is_all ? piece->size : block->literal_count;
    const int begin = BLOCK_HEADER_BYTES + (is_all ? 0 : RAW_HEADER_BYTES);
    EACH (i, (size + 7) / 8) {
        uint64_t bytes = is_all ? cell_at(piece, i) : literal_cell(from, i);
        if (size - 8 * i < 8)
            bytes &= ((uint64_t)1 << 8 * (size - 8 * i)) - 1;
        BitWriter writer = bits_at(words, (unsigned)(8 * (begin + 8 * i)));
        put_bits(&writer, (unsigned)bytes, 32);
        if (size - 8 * i > 4)
            put_bits(&writer, (unsigned)(bytes >> 32), 32);
        end_bits(&writer);
    }
}

/* For the team, once the heap is claimed: all but the sequences. Returns the block's words. */
MATH_FN unsigned *put_block(const EncodeArgs *args, const ZstdBlock *block, const BytePiece *piece,
                            Literals from)
{
    unsigned *words = clear_claim(args, piece);
    if (block->form == CODED_LITERALS) {
        EACH (share, SEGMENTS)
            put_share(bits_at(words, block->positions[share]), block, from, share);
    } else {
        put_raw_cells(words, block, piece, from);
    }
    ALONE put_headers(words, block, piece->rest == 0);
    return words;
}
