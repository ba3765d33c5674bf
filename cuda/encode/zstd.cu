/* A piece as one block of RFC 8878: literals in four Huffman streams, and a sequence for each run.
 */
#include "cuda/encode/doubt.h"
#include "cuda/encode/fse.h"

enum { STREAMS = 4, STREAM_SHARES = SEGMENTS / STREAMS, LONGEST_LITERAL_CODE = 11 };
enum { PIECE_CELLS = PIECE_BYTES / 8, MOST_RUNS = PIECE_CELLS / 3 + 1 };
enum { LITERAL_LENGTH_SYMBOLS = 36, MATCH_LENGTH_SYMBOLS = 53, WEIGHTS = LONGEST_LITERAL_CODE + 1 };
enum { BLOCK_HEADER_BYTES = 3, RAW_HEADER_BYTES = 3, CODED_HEADER_BYTES = 5, JUMP_BYTES = 6 };

/* The format's ranges of lengths, by their bits, and its default shares of each. */
MATH_TABLE uint8_t LITERAL_LENGTH_BITS[LITERAL_LENGTH_SYMBOLS] = {
    0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,  0,  0,  0,  0,  1,  1,
    1, 1, 2, 2, 3, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16};
MATH_TABLE int8_t LITERAL_LENGTH_SHARES[LITERAL_LENGTH_SYMBOLS] = {
    4, 3, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 1, 1,  1,  2,  2,
    2, 2, 2, 2, 2, 2, 2, 3, 2, 1, 1, 1, 1, 1, -1, -1, -1, -1};
MATH_TABLE uint8_t MATCH_LENGTH_BITS[MATCH_LENGTH_SYMBOLS] = {
    0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,  0,  0,  0,  0,  0,  0, 0,
    0, 0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16};
MATH_TABLE int8_t MATCH_LENGTH_SHARES[MATCH_LENGTH_SYMBOLS] = {
    1, 4, 3, 2, 2, 2, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,  1,  1,  1,  1,  1,  1, 1,
    1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1, -1, -1};

typedef struct {
    uint16_t symbol, extra;
} RangedLength;

typedef struct {
    uint16_t literal_cells[PIECE_CELLS];
    uint16_t cells_before[MOST_RUNS]; /* of literals, by run */
    RangedLength literal_lengths[MOST_RUNS], match_lengths[MOST_RUNS];
    FseTable literal_table, match_table, weight_table;
    int8_t weight_shares[WEIGHTS];
    int literal_count, run_count;
    int listed_weights, longest;
} Sections;

typedef enum { RAW_BLOCK, RAW_LITERALS, CODED_LITERALS } BlockForm;

typedef struct {
    RunMarks runs;
    HuffmanCode literals;
    unsigned positions[SEGMENTS];
    /* In bytes from the block's start. */
    unsigned weights_end, stream_ends[STREAMS], literals_end, end;
    BlockForm form;
    union {
        HuffmanTree tree;
        MatchSearch search;
        Sections sections;
    } work;
} ZstdTeam;

/* ---- Sequences ---- */

MATH_FN RangedLength ranged(const uint8_t *bits, int length)
{
    int symbol = 0;
    for (; length >= 1 << bits[symbol]; symbol++)
        length -= 1 << bits[symbol];
    const RangedLength found = {(uint16_t)symbol, (uint16_t)length};
    return found;
}

/* `positions` counts the cells of literals in its low half, and the runs in its high half. */
MATH_FN void list_cells(ZstdTeam *team, const BytePiece *piece)
{
    Sections *sections = &team->work.sections;
    const RunMarks *runs = &team->runs;
    EACH (segment, SEGMENTS) {
        unsigned counts = 0;
        for (int cell = segment * SEGMENT_CELLS; cell < segment_end(piece, segment); cell++)
            counts += is_in_run(runs, cell) ? (unsigned)begins_run(runs, cell) << 16 : 1;
        team->positions[segment] = counts;
    }
    team_meet();
    ALONE
    {
        const unsigned counts = running_sums(team->positions, SEGMENTS, 0);
        sections->literal_count = 8 * ((int)(counts & 0xffff) - cell_count(piece)) + piece->size;
        sections->run_count = (int)(counts >> 16);
    }
    team_meet();
    EACH (segment, SEGMENTS) {
        unsigned literal = team->positions[segment] & 0xffff;
        unsigned run = team->positions[segment] >> 16;
        for (int cell = segment * SEGMENT_CELLS; cell < segment_end(piece, segment); cell++) {
            if (!is_in_run(runs, cell))
                sections->literal_cells[literal++] = (uint16_t)cell;
            if (begins_run(runs, cell)) {
                sections->cells_before[run] = (uint16_t)literal;
                sections->match_lengths[run++] =
                    ranged(MATCH_LENGTH_BITS, run_size(runs, cell) - 3);
            }
        }
    }
    team_meet();
    EACH (run, sections->run_count)
        sections->literal_lengths[run] =
            ranged(LITERAL_LENGTH_BITS,
                   8 * (sections->cells_before[run] - (run ? sections->cells_before[run - 1] : 0)));
    team_meet();
}

/* All offsets are the same, so their symbol is given once and has no state. */
MATH_FN void put_runs(BitWriter *writer, const Sections *sections, int distance)
{
    enum { ONE_OFFSET_SYMBOL = 0x10 };
    const unsigned offset = (unsigned)distance + 3;
    put_bits(writer, ONE_OFFSET_SYMBOL | top_bit(offset) << 8, 16);
    const int last = sections->run_count - 1;
    unsigned literal_state =
        fse_last_state(&sections->literal_table, sections->literal_lengths[last].symbol);
    unsigned match_state =
        fse_last_state(&sections->match_table, sections->match_lengths[last].symbol);
    for (int run = last; run >= 0; run--) {
        const RangedLength literals = sections->literal_lengths[run];
        const RangedLength match = sections->match_lengths[run];
        if (run < last) {
            match_state = fse_put(writer, &sections->match_table, match.symbol, match_state);
            literal_state =
                fse_put(writer, &sections->literal_table, literals.symbol, literal_state);
        }
        put_bits(writer, literals.extra, LITERAL_LENGTH_BITS[literals.symbol]);
        put_bits(writer, match.extra, MATCH_LENGTH_BITS[match.symbol]);
        put_bits(writer, low_bits(offset, top_bit(offset)), top_bit(offset));
    }
    put_bits(writer, match_state | literal_state << STATE_BITS, 2 * STATE_BITS);
    end_backward_stream(writer);
}

/* This and the other functions that take a writer run once to measure, and once to write. */
MATH_FN unsigned put_sequences(BitWriter writer, const Sections *sections, int distance)
{
    const unsigned count = (unsigned)sections->run_count;
    if (count >= 128)
        put_bits(&writer, 128 + (count >> 8), 8);
    put_bits(&writer, count & 255, 8);
    if (count > 0)
        put_runs(&writer, sections, distance);
    return end_bits(&writer) / 8;
}

/* ---- Literals ---- */

MATH_FN unsigned weight_of(const ZstdTeam *team, int symbol)
{
    const int length = team->literals.lengths[symbol];
    return length ? (unsigned)(team->work.sections.longest + 1 - length) : 0;
}

/* Longer codes come first. The last symbol's weight is implied. */
MATH_FN void plan_weights(ZstdTeam *team)
{
    Sections *sections = &team->work.sections;
    HuffmanCode *code = &team->literals;
    unsigned *counts = code->counts; /* which have served */
    sections->longest = 0;
    for (int length = LONGEST_LITERAL_CODE, next = 0; length > 0; length--) {
        counts[length] = (unsigned)next;
        next = (next + (int)code->of_length[length]) / 2;
        sections->longest = max_int(sections->longest, code->of_length[length] ? length : 0);
    }
    code_number_words(code, 256, counts);
    int listed = 255;
    while (listed > 0 && !code->lengths[listed])
        listed--;
    sections->listed_weights = listed = code->used < 2 || listed < 2 ? 0 : listed;
    if (!listed)
        return;
    for (int weight = 0; weight < WEIGHTS; weight++)
        counts[weight] = 0;
    for (int symbol = 0; symbol < listed; symbol++)
        counts[weight_of(team, symbol)]++;
    /* Weight 0 always has a share, so that none has all. */
    int8_t *shares = sections->weight_shares;
    int left = STATES;
    int commonest = 0;
    for (int weight = 0; weight < WEIGHTS; weight++) {
        shares[weight] = (int8_t)max_int((int)counts[weight] * (STATES - 1) / listed,
                                         counts[weight] > 0 || weight == 0);
        left -= shares[weight];
        commonest = counts[weight] > counts[commonest] ? weight : commonest;
    }
    shares[commonest] = (int8_t)(shares[commonest] + left);
    fse_build(&sections->weight_table, shares, WEIGHTS);
}

/* Two states take turns. */
MATH_FN unsigned put_weights(BitWriter writer, const ZstdTeam *team)
{
    const Sections *sections = &team->work.sections;
    const FseTable *table = &sections->weight_table;
    fse_put_shares(&writer, sections->weight_shares);
    unsigned later = fse_last_state(table, weight_of(team, sections->listed_weights - 1));
    unsigned earlier = fse_last_state(table, weight_of(team, sections->listed_weights - 2));
    for (int symbol = sections->listed_weights - 3; symbol >= 0; symbol--) {
        const unsigned state = fse_put(&writer, table, weight_of(team, symbol), later);
        later = earlier;
        earlier = state;
    }
    put_bits(&writer, later | earlier << STATE_BITS, 2 * STATE_BITS);
    end_backward_stream(&writer);
    return end_bits(&writer) / 8;
}

/* A stream holds its literals from the last to the first, and a thread writes a share of them. */
MATH_FN unsigned put_share(BitWriter writer, const ZstdTeam *team, const BytePiece *piece,
                           int share)
{
    const Sections *sections = &team->work.sections;
    const int in_stream = (sections->literal_count + STREAMS - 1) / STREAMS;
    const int in_share = (in_stream + STREAM_SHARES - 1) / STREAM_SHARES;
    const int first = share / STREAM_SHARES * in_stream;
    const int end =
        min_int(first + in_stream, sections->literal_count) - share % STREAM_SHARES * in_share;
    const int begin = max_int(end - in_share, first);
    for (int at = end - 1; at >= begin;) {
        const uint64_t bytes = cell_at(piece, sections->literal_cells[at / 8]);
        for (const int stop = max_int(at & ~7, begin); at >= stop; at--)
            put_symbol(&writer, &team->literals, bytes >> 8 * (at & 7) & 255);
    }
    if (share % STREAM_SHARES == STREAM_SHARES - 1)
        put_bits(&writer, 1, 1);
    return end_bits(&writer);
}

/* ---- The block ---- */

/* For one thread, when `positions` holds the bits of each share. Returns the literals' own bytes.
 */
MATH_FN unsigned lay_out(ZstdTeam *team, const BytePiece *piece, int distance)
{
    enum { FEWEST_CODED = 32, MOST_WEIGHT_BYTES = 127 };
    enum { WEIGHTS_BEGIN = BLOCK_HEADER_BYTES + CODED_HEADER_BYTES + 1 };
    Sections *sections = &team->work.sections;
    const bool has_code = sections->listed_weights && sections->literal_count >= FEWEST_CODED;
    const unsigned weight_bytes = has_code ? put_weights(bits_at(NULL, 0), team) : 0;
    team->weights_end = WEIGHTS_BEGIN + weight_bytes;
    unsigned end = team->weights_end + JUMP_BYTES;
    for (int stream = 0; stream < STREAMS; stream++) {
        end =
            running_sums(&team->positions[(size_t)stream * STREAM_SHARES], STREAM_SHARES, 8 * end);
        team->stream_ends[stream] = end = (end + 7) / 8;
    }
    const unsigned raw_end =
        BLOCK_HEADER_BYTES + RAW_HEADER_BYTES + (unsigned)sections->literal_count;
    const bool codes = has_code && weight_bytes <= MOST_WEIGHT_BYTES && end < raw_end;
    team->form = codes ? CODED_LITERALS : RAW_LITERALS;
    team->literals_end = codes ? end : raw_end;
    if (sections->run_count > 0) {
        fse_build(&sections->literal_table, LITERAL_LENGTH_SHARES, LITERAL_LENGTH_SYMBOLS);
        fse_build(&sections->match_table, MATCH_LENGTH_SHARES, MATCH_LENGTH_SYMBOLS);
    }
    team->end = team->literals_end + put_sequences(bits_at(NULL, 0), sections, distance);
    if (team->end >= BLOCK_HEADER_BYTES + (unsigned)piece->size) {
        team->form = RAW_BLOCK;
        team->end = BLOCK_HEADER_BYTES + (unsigned)piece->size;
    }
    return end - team->weights_end - JUMP_BYTES;
}

MATH_FN void put_headers(unsigned *words, const ZstdTeam *team, bool is_last)
{
    enum { COMPRESSED = 2, WIDEST_SIZES = 3 << 2 };
    const unsigned count = (unsigned)team->work.sections.literal_count;
    BitWriter writer = bits_at(words, 0);
    put_bits(&writer, (unsigned)is_last | (team->form == RAW_BLOCK ? 0U : COMPRESSED << 1), 3);
    put_bits(&writer, team->end - BLOCK_HEADER_BYTES, 21);
    if (team->form == RAW_LITERALS)
        put_bits(&writer, WIDEST_SIZES | count << 4, 24);
    if (team->form == CODED_LITERALS) {
        put_bits(&writer, COMPRESSED | WIDEST_SIZES | count << 4, 22);
        put_bits(&writer, team->literals_end - BLOCK_HEADER_BYTES - CODED_HEADER_BYTES, 18);
        put_bits(&writer, team->weights_end - writer.position / 8 - 1, 8);
        writer = bits_at(words, 8 * put_weights(writer, team));
        for (unsigned i = 0, begin = team->weights_end + JUMP_BYTES; i < STREAMS - 1; i++) {
            put_bits(&writer, team->stream_ends[i] - begin, 16);
            begin = team->stream_ends[i];
        }
    }
    end_bits(&writer);
}

MATH_FN void put_raw_cells(unsigned *words, const ZstdTeam *team, const BytePiece *piece)
{
    const Sections *sections = &team->work.sections;
    const bool is_all = team->form == RAW_BLOCK;
    const int size = is_all ? piece->size : sections->literal_count;
    const int begin = BLOCK_HEADER_BYTES + (is_all ? 0 : RAW_HEADER_BYTES);
    EACH (i, (size + 7) / 8) {
        uint64_t bytes = cell_at(piece, is_all ? i : sections->literal_cells[i]);
        if (size - 8 * i < 8)
            bytes &= ((uint64_t)1 << 8 * (size - 8 * i)) - 1;
        BitWriter writer = bits_at(words, (unsigned)(8 * (begin + 8 * i)));
        put_bits(&writer, (unsigned)bytes, 32);
        if (size - 8 * i > 4)
            put_bits(&writer, (unsigned)(bytes >> 32), 32);
        end_bits(&writer);
    }
}

MATH_FN void zstd_piece(const EncodeArgs *args, ZstdTeam *team, BytePiece piece)
{
    if (piece.size <= 0)
        return;
    find_runs(&team->runs, &team->literals, &piece, args->run_distance);
    code_find_lengths(&team->literals, &team->work.tree, 256, LONGEST_LITERAL_CODE);
    const unsigned doubt =
        match_doubt(&team->work.search, args, &piece, &team->runs, &team->literals);
    list_cells(team, &piece);
    ALONE plan_weights(team);
    team_meet();
    EACH (share, SEGMENTS)
        team->positions[share] = put_share(bits_at(NULL, 0), team, &piece, share);
    team_meet();
    ALONE
    {
        const unsigned own = lay_out(team, &piece, args->run_distance);
        const unsigned table = team->weights_end + JUMP_BYTES;
        claim_heap(args, &piece, team->end);
        /* The library looks much further back than a piece, and fits its tables of lengths. */
        piece.coded->doubt = doubt + doubt / 2 + table_doubt(&piece, table / 2) +
                             (unsigned)max_int((int)(team->end - own - table), 0) / 2;
    }
    team_meet();
    unsigned *words = clear_claim(args, &piece);
    if (team->form == CODED_LITERALS) {
        EACH (share, SEGMENTS)
            put_share(bits_at(words, team->positions[share]), team, &piece, share);
    } else {
        put_raw_cells(words, team, &piece);
    }
    ALONE
    {
        put_headers(words, team, piece.rest == 0);
        if (team->form != RAW_BLOCK)
            put_sequences(bits_at(words, 8 * team->literals_end), &team->work.sections,
                          args->run_distance);
    }
}

DEFINE_TEAM_KERNEL(encode_zstd, EncodeArgs, ZstdTeam, SEGMENTS,
                   zstd_piece(args, shared, piece_at(args, x, y)))
