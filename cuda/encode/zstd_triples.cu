/* A piece of noisy 16-bit samples as one block of ZSTD, with a sequence for each pair of samples.
 *
 * One Huffman code for both bytes of a sample wastes about three bits on it. So of a pair only the
 * first byte is a literal. The other three, its triple, match the nearest bytes that are the same.
 */
#include "cuda/encode/zstd_block.h"

/* UNROLL leaves the count to nvcc, which keeps a long loop as it is. */
#ifdef __CUDACC__
#define UNROLL_EIGHT _Pragma("unroll 8")
#else
#define UNROLL_EIGHT UNROLL
#endif

enum { PAIRS = PIECE_BYTES / 4, SEGMENT_PAIRS = PAIRS / SEGMENTS, TRIPLE_BITS = 14 };

/* A match reaches into the piece before, and no further. */
enum { OFFSET_SYMBOLS = 17 };

typedef struct {
    unsigned counts[LITERAL_LENGTH_SYMBOLS];
    int8_t shares[LITERAL_LENGTH_SYMBOLS];
    FseTable table;
} FittedCode;

typedef struct {
    uint16_t distances[PAIRS]; /* 0 without a match */
    FittedCode literal_lengths, offsets;
    unsigned count;
    HuffmanTree tree;
} Matches;

typedef struct {
    ZstdBlock block;
    union {
        uint16_t last_places[1 << TRIPLE_BITS]; /* of triples, in bytes from the piece before */
        Matches matches;
    } work;
} TriplesTeam;

/* A piece's draft. */
typedef struct {
    uint16_t candidates[PAIRS];
    uint64_t literals[PIECE_BYTES / 8];
} Draft;

/* A high, a low and a high byte. Samples that lie within 2048 of each other never share a slot. */
MATH_FN uint16_t *last_place(uint16_t *places, unsigned triple)
{
    return &places[(triple >> 5 & 0x3ff8) | (triple & 7)];
}

/* For one thread, since each must be the nearest. */
MATH_FN void find_candidates(uint16_t *places, const BytePiece *piece, Draft *draft)
{
    const unsigned *pairs = (const unsigned *)piece->bytes;
    unsigned before = 0;
    UNROLL_EIGHT
    for (int i = piece->begin ? -PAIRS : 0; i < PAIRS; i++) {
        const unsigned pair = pairs[i];
        const int place = PIECE_BYTES + 4 * i + 1;
        *last_place(places, before >> 24 | pair << 8) = (uint16_t)max_int(place - 2, 0);
        uint16_t *last = last_place(places, pair >> 8);
        if (i >= 0)
            draft->candidates[i] = (uint16_t)(place - *last);
        *last = (uint16_t)place;
        before = pair;
    }
}

MATH_FN bool is_match(const BytePiece *piece, int at, int distance)
{
    const unsigned char *bytes = piece->bytes + at;
    return distance <= piece->begin + at && bytes[0] == bytes[-distance] &&
           bytes[1] == bytes[1 - distance] && bytes[2] == bytes[2 - distance];
}

/* The last pair before `pair` that has a match, or -1. */
MATH_FN int match_before(const Matches *matches, int pair)
{
    do
        pair--;
    while (pair >= 0 && !matches->distances[pair]);
    return pair;
}

MATH_FN RangedLength literals_between(int earlier, int pair)
{
    return ranged(LITERAL_LENGTH_BITS, 4 * (pair - earlier) - 3);
}

MATH_FN unsigned offset_of(const Matches *matches, int pair)
{
    return matches->distances[pair] + 3U;
}

MATH_FN void check_candidates(TriplesTeam *team, const BytePiece *piece, const Draft *draft)
{
    Matches *matches = &team->work.matches;
    code_clear(&team->block.literals);
    EACH (i, LITERAL_LENGTH_SYMBOLS)
        matches->literal_lengths.counts[i] = matches->offsets.counts[i] = 0;
    EACH (pair, PAIRS)
        matches->distances[pair] =
            is_match(piece, 4 * pair + 1, draft->candidates[pair]) ? draft->candidates[pair] : 0;
    team_meet();
    EACH (segment, SEGMENTS) {
        unsigned literals = 0;
        for (int pair = segment * SEGMENT_PAIRS; pair < (segment + 1) * SEGMENT_PAIRS; pair++)
            literals += matches->distances[pair] ? 1 : 4;
        team->block.positions[segment] = literals;
    }
    team_meet();
    ALONE
    {
        team->block.literal_count = (int)running_sums(team->block.positions, SEGMENTS, 0);
        matches->count = (unsigned)(PIECE_BYTES - team->block.literal_count) / 3;
    }
    team_meet();
}

MATH_FN void list_and_count(TriplesTeam *team, const BytePiece *piece, Draft *draft)
{
    Matches *matches = &team->work.matches;
    EACH (segment, SEGMENTS) {
        unsigned char *literal = (unsigned char *)draft->literals + team->block.positions[segment];
        for (int pair = segment * SEGMENT_PAIRS; pair < (segment + 1) * SEGMENT_PAIRS; pair++) {
            for (int i = 0; i < (matches->distances[pair] ? 1 : 4); i++)
                count_bytes(&team->block.literals, *literal++ = piece->bytes[4 * pair + i], 1);
            if (!matches->distances[pair])
                continue;
            const RangedLength literals = literals_between(match_before(matches, pair), pair);
            team_add(&matches->literal_lengths.counts[literals.symbol], 1);
            team_add(&matches->offsets.counts[top_bit(offset_of(matches, pair))], 1);
        }
    }
    team_meet();
}

MATH_FN void fit(FittedCode *code, int symbols)
{
    fse_share_out(code->shares, code->counts, symbols);
    fse_build(&code->table, code->shares, symbols);
}

/* All matches have the shortest length, so its symbol is given once and has no state. */
MATH_FN unsigned put_sequences(BitWriter writer, const Matches *matches)
{
    enum { FITTED_BUT_FOR_MATCH_LENGTHS = 2 << 6 | 2 << 4 | 1 << 2 };
    const FseTable *literal_table = &matches->literal_lengths.table;
    const FseTable *offset_table = &matches->offsets.table;
    put_sequence_count(&writer, matches->count);
    put_bits(&writer, FITTED_BUT_FOR_MATCH_LENGTHS, 8);
    fse_put_shares(&writer, matches->literal_lengths.shares);
    fse_put_shares(&writer, matches->offsets.shares);
    put_bits(&writer, 0, 8);
    unsigned literal_state = 0;
    unsigned offset_state = 0;
    const int last = match_before(matches, PAIRS);
    for (int pair = last; pair >= 0;) {
        const int earlier = match_before(matches, pair);
        const RangedLength literals = literals_between(earlier, pair);
        const unsigned offset = offset_of(matches, pair);
        const unsigned bits = top_bit(offset);
        if (pair == last) {
            offset_state = fse_last_state(offset_table, bits);
            literal_state = fse_last_state(literal_table, literals.symbol);
        } else {
            offset_state = fse_put(&writer, offset_table, bits, offset_state);
            literal_state = fse_put(&writer, literal_table, literals.symbol, literal_state);
        }
        const unsigned literal_bits = pair - earlier > 1 ? LITERAL_LENGTH_BITS[literals.symbol] : 0;
        put_bits(&writer, literals.extra | low_bits(offset, bits) << literal_bits,
                 literal_bits + bits);
        pair = earlier;
    }
    put_bits(&writer, offset_state | literal_state << STATE_BITS, 2 * STATE_BITS);
    end_backward_stream(&writer);
    return end_bits(&writer) / 8;
}

MATH_FN void recode_piece(const EncodeArgs *args, TriplesTeam *team, BytePiece piece)
{
    const unsigned old_bytes = piece.size == PIECE_BYTES ? piece.coded->bytes : 0;
    if (old_bytes < PIECE_BYTES / 16 * NOISE_SIXTEENTHS)
        return;
    ZstdBlock *block = &team->block;
    Matches *matches = &team->work.matches;
    Draft *draft = (Draft *)(args->drafts +
                             (size_t)(piece.coded - args->pieces) * piece_most_words(&args->from));
    const Literals literals = {draft->literals, NULL};
    EACH (i, 1 << TRIPLE_BITS)
        team->work.last_places[i] = 0;
    team_meet();
    ALONE find_candidates(team->work.last_places, &piece, draft);
    team_meet();
    check_candidates(team, &piece, draft);
    if (matches->count < PAIRS / 8)
        return;
    list_and_count(team, &piece, draft);
    code_find_lengths(&block->literals, &matches->tree, 256, LONGEST_LITERAL_CODE);
    measure_literals(block, literals);
    ALONE
    {
        fit(&matches->literal_lengths, LITERAL_LENGTH_SYMBOLS);
        fit(&matches->offsets, OFFSET_SYMBOLS);
        lay_out(block, &piece, put_sequences(bits_at(NULL, 0), matches));
        if (block->end < old_bytes) /* so it fits in its old place */
            piece.coded->bytes = piece.coded->triple_bytes = block->end;
    }
    team_meet();
    if (block->end >= old_bytes)
        return;
    unsigned *words = put_block(args, block, &piece, literals);
    ALONE put_sequences(bits_at(words, 8 * block->literals_end), matches);
}

DEFINE_TEAM_KERNEL(recode_zstd_by_triples, EncodeArgs, TriplesTeam, SEGMENTS,
                   recode_piece(args, shared, piece_at(args, x, y)))
