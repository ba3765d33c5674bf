/* A piece as one block of ZSTD, with a sequence for each run. */
#include "cuda/encode/doubt.h"
#include "cuda/encode/zstd_block.h"

enum { PIECE_CELLS = PIECE_BYTES / 8, MOST_RUNS = PIECE_CELLS / 3 + 1, MATCH_LENGTH_SYMBOLS = 53 };

/* The format's default shares of each range of lengths, and the bits of those of matches. */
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
    uint16_t literal_cells[PIECE_CELLS];
    uint16_t cells_before[MOST_RUNS]; /* of literals, by run */
    RangedLength literal_lengths[MOST_RUNS], match_lengths[MOST_RUNS];
    FseTable literal_table, match_table;
    int run_count;
} Sections;

typedef struct {
    RunMarks runs;
    ZstdBlock block;
    union {
        HuffmanTree tree;
        MatchSearch search;
        Sections sections;
    } work;
} ZstdTeam;

/* `positions` counts the cells of literals in its low half, and the runs in its high half. */
MATH_FN void list_cells(ZstdTeam *team, const BytePiece *piece)
{
    Sections *sections = &team->work.sections;
    const RunMarks *runs = &team->runs;
    EACH (segment, SEGMENTS) {
        unsigned counts = 0;
        for (int cell = segment * SEGMENT_CELLS; cell < segment_end(piece, segment); cell++)
            counts += is_in_run(runs, cell) ? (unsigned)begins_run(runs, cell) << 16 : 1;
        team->block.positions[segment] = counts;
    }
    team_meet();
    ALONE
    {
        const unsigned counts = running_sums(team->block.positions, SEGMENTS, 0);
        team->block.literal_count = 8 * ((int)(counts & 0xffff) - cell_count(piece)) + piece->size;
        sections->run_count = (int)(counts >> 16);
    }
    team_meet();
    EACH (segment, SEGMENTS) {
        unsigned literal = team->block.positions[segment] & 0xffff;
        unsigned run = team->block.positions[segment] >> 16;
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

MATH_FN unsigned put_sequences(BitWriter writer, const Sections *sections, int distance)
{
    put_sequence_count(&writer, (unsigned)sections->run_count);
    if (sections->run_count > 0)
        put_runs(&writer, sections, distance);
    return end_bits(&writer) / 8;
}

MATH_FN void zstd_piece(const EncodeArgs *args, ZstdTeam *team, BytePiece piece)
{
    if (piece.size <= 0)
        return;
    ZstdBlock *block = &team->block;
    Sections *sections = &team->work.sections;
    const Literals literals = {(const uint64_t *)piece.bytes, sections->literal_cells};
    find_runs(&team->runs, &block->literals, &piece, args->run_distance);
    code_find_lengths(&block->literals, &team->work.tree, 256, LONGEST_LITERAL_CODE);
    const unsigned doubt =
        match_doubt(&team->work.search, args, &piece, &team->runs, &block->literals);
    list_cells(team, &piece);
    measure_literals(block, literals);
    ALONE
    {
        if (sections->run_count > 0) {
            fse_build(&sections->literal_table, LITERAL_LENGTH_SHARES, LITERAL_LENGTH_SYMBOLS);
            fse_build(&sections->match_table, MATCH_LENGTH_SHARES, MATCH_LENGTH_SYMBOLS);
        }
        const unsigned own =
            lay_out(block, &piece, put_sequences(bits_at(NULL, 0), sections, args->run_distance));
        const unsigned table = block->weights_end + JUMP_BYTES;
        claim_heap(args, &piece, block->end);
        /* The library looks much further back than a piece, and fits its tables of lengths. */
        piece.coded->doubt = doubt + doubt / 2 + table_doubt(&piece, table / 2) +
                             (unsigned)max_int((int)(block->end - own - table), 0) / 2;
    }
    team_meet();
    unsigned *words = put_block(args, block, &piece, literals);
    ALONE
    {
        if (block->form != RAW_BLOCK)
            put_sequences(bits_at(words, 8 * block->literals_end), sections, args->run_distance);
    }
}

DEFINE_TEAM_KERNEL(encode_zstd, EncodeArgs, ZstdTeam, SEGMENTS,
                   zstd_piece(args, shared, piece_at(args, x, y)))
