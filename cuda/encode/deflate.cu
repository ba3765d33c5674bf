/* A piece as one block of RFC 1951 with its own Huffman code. An empty stored block then brings the
 * stream to a whole byte. */
#include "cuda/encode/doubt.h"

enum { END_OF_BLOCK = 256, LITERAL_SYMBOLS = 286, DISTANCE_SYMBOLS = 30, LONGEST_MATCH = 258 };

/* The code in which the header gives the lengths of the other two. */
enum { COPY_LENGTH = 16, FEW_ZEROS, MANY_ZEROS, LENGTH_SYMBOLS, LONGEST_LENGTH_CODE = 7 };

MATH_TABLE uint8_t LENGTH_SYMBOL_ORDER[LENGTH_SYMBOLS] = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                                          11, 4,  12, 3, 13, 2, 14, 1, 15};

/* A symbol, and the bits that follow it. */
typedef struct {
    uint16_t symbol, extra;
    uint8_t extra_bits;
} Token;

typedef struct {
    Token tokens[LITERAL_SYMBOLS + DISTANCE_SYMBOLS];
    int token_count, literal_count, distance_count;
    HuffmanCode code;
} BlockHeader;

typedef struct {
    RunMarks runs;
    HuffmanCode literals;
    unsigned positions[SEGMENTS];
    unsigned end, sum, weighted_sum;
    union {
        MatchSearch search;
        struct {
            HuffmanTree tree;
            BlockHeader header;
        } codes;
    } work;
} DeflateTeam;

MATH_FN Token token_of(unsigned symbol, unsigned extra, unsigned extra_bits)
{
    const Token token = {(uint16_t)symbol, (uint16_t)extra, (uint8_t)extra_bits};
    return token;
}

/* Each power of two of lengths has four symbols, and each of distances two. */
MATH_FN Token token_of_range(unsigned value, unsigned first_symbol, unsigned step_bits)
{
    const unsigned extra_bits = top_bit(value | 1U << step_bits) - step_bits;
    return token_of(first_symbol + (extra_bits << step_bits) + (value >> extra_bits),
                    low_bits(value, extra_bits), extra_bits);
}

MATH_FN Token length_token(int length)
{
    return length == LONGEST_MATCH ? token_of(LITERAL_SYMBOLS - 1, 0, 0)
                                   : token_of_range((unsigned)length - 3, END_OF_BLOCK + 1, 2);
}

MATH_FN Token distance_token(int distance)
{
    return token_of_range((unsigned)distance - 1, 0, 1);
}

/* No match may be shorter than 3. */
MATH_FN int next_match(int left)
{
    return left <= LONGEST_MATCH ? left : min_int(left - 3, LONGEST_MATCH);
}

MATH_FN void put_token(BitWriter *writer, const HuffmanCode *code, Token token)
{
    put_symbol(writer, code, token.symbol);
    put_bits(writer, token.extra, token.extra_bits);
}

/* ---- The codes ---- */

/* Shorter codes come first, and each is written from its highest bit. */
MATH_FN void find_words(HuffmanCode *code, HuffmanTree *tree, int symbols)
{
    ALONE
    {
        unsigned *next = tree->keys;
        next[0] = 0;
        for (int length = 1; length <= LONGEST_CODE; length++)
            next[length] = (next[length - 1] + code->of_length[length - 1]) << 1;
        code_number_words(code, symbols, next);
    }
    team_meet();
    EACH (i, symbols) {
        unsigned reversed = 0;
        for (int bit = 0; bit < code->lengths[i]; bit++)
            reversed = reversed << 1 | (code->words[i] >> bit & 1U);
        code->words[i] = (uint16_t)reversed;
    }
    team_meet();
}

/* Only the last distance is used. The first completes its code, as some readers demand. */
MATH_FN int listed_length(const BlockHeader *header, const HuffmanCode *literals, int index)
{
    const int distance = index - header->literal_count;
    return distance < 0 ? literals->lengths[index]
                        : distance == 0 || distance == header->distance_count - 1;
}

MATH_FN void list_lengths(BlockHeader *header, const HuffmanCode *literals, int distance)
{
    header->literal_count = LITERAL_SYMBOLS;
    while (!literals->lengths[header->literal_count - 1])
        header->literal_count--;
    header->distance_count = max_int(distance_token(distance).symbol, 1) + 1;
    const int count = header->literal_count + header->distance_count;
    int tokens = 0;
    for (int at = 0, before = -1; at < count;) {
        const int length = listed_length(header, literals, at);
        const int most = min_int(count - at, length == 0 ? 138 : length == before ? 6 : 1);
        int same = 1;
        while (same < most && listed_length(header, literals, at + same) == length)
            same++;
        const Token token = same < 3     ? token_of((unsigned)length, 0, 0)
                            : length > 0 ? token_of(COPY_LENGTH, (unsigned)same - 3, 2)
                            : same < 11  ? token_of(FEW_ZEROS, (unsigned)same - 3, 3)
                                         : token_of(MANY_ZEROS, (unsigned)same - 11, 7);
        header->tokens[tokens++] = token;
        header->code.counts[token.symbol]++;
        at += same < 3 ? 1 : same;
        before = length;
    }
    header->token_count = tokens;
}

/* ---- The bits. Each function runs once to measure them, and once to write them. ---- */

MATH_FN unsigned put_header(BitWriter writer, const BlockHeader *header, bool is_last)
{
    enum { OWN_CODES = 2 };
    put_bits(&writer, (unsigned)is_last | OWN_CODES << 1, 3);
    put_bits(&writer, (unsigned)header->literal_count - (END_OF_BLOCK + 1), 5);
    put_bits(&writer, (unsigned)header->distance_count - 1, 5);
    put_bits(&writer, LENGTH_SYMBOLS - 4, 4);
    for (int i = 0; i < LENGTH_SYMBOLS; i++)
        put_bits(&writer, header->code.lengths[LENGTH_SYMBOL_ORDER[i]], 3);
    for (int i = 0; i < header->token_count; i++)
        put_token(&writer, &header->code, header->tokens[i]);
    return end_bits(&writer);
}

MATH_FN void put_cell(BitWriter *writer, const HuffmanCode *code, uint64_t bytes)
{
    UNROLL
    for (int pair = 0; pair < 4; pair++, bytes >>= 16) {
        const unsigned first = bytes & 255;
        const unsigned second = bytes >> 8 & 255;
        put_bits(writer, code->words[first] | (unsigned)code->words[second] << code->lengths[first],
                 (unsigned)code->lengths[first] + code->lengths[second]);
    }
}

/* A run belongs to the segment in which it begins. */
MATH_FN unsigned put_segment(BitWriter writer, const DeflateTeam *team, const BytePiece *piece,
                             int segment, Token distance)
{
    for (int cell = segment * SEGMENT_CELLS; cell < segment_end(piece, segment); cell++) {
        if (begins_run(&team->runs, cell)) {
            for (int left = run_size(&team->runs, cell); left > 0; left -= next_match(left)) {
                put_token(&writer, &team->literals, length_token(next_match(left)));
                put_bits(&writer, (distance.symbol > 0) | (unsigned)distance.extra << 1,
                         1U + distance.extra_bits);
            }
        } else if (cell_size(piece, cell) < 8) {
            for (int at = 8 * cell; at < piece->size; at++)
                put_symbol(&writer, &team->literals, piece->bytes[at]);
        } else if (!is_in_run(&team->runs, cell)) {
            put_cell(&writer, &team->literals, cell_at(piece, cell));
        }
    }
    return end_bits(&writer);
}

MATH_FN unsigned put_end(BitWriter writer, const HuffmanCode *literals, bool is_last)
{
    put_symbol(&writer, literals, END_OF_BLOCK);
    if (!is_last)
        put_bits(&writer, 0, 3);
    pad_to_byte(&writer);
    if (!is_last)
        put_bits(&writer, 0xffff0000, 32);
    return end_bits(&writer);
}

/* ---- The piece ---- */

/* Adler-32 is the sum of the bytes, and the sum of each times the bytes from it to the end. */
MATH_FN void add_checksums(DeflateTeam *team, const BytePiece *piece, int segment)
{
    unsigned sum = 0;
    unsigned weighted = 0;
    for (int cell = segment * SEGMENT_CELLS; cell < segment_end(piece, segment); cell++) {
        /* The top lane of a product adds up the lanes of one factor, weighted by the other's. */
        const int size = cell_size(piece, cell);
        const uint64_t bytes = cell_at(piece, cell) << 8 * (8 - size);
        const uint64_t even = bytes & 0x00ff00ff00ff00ffU;
        const uint64_t odd = bytes >> 8 & 0x00ff00ff00ff00ffU;
        weighted += sum * (unsigned)size +
                    (unsigned)((even * 0x0008000600040002U + odd * 0x0007000500030001U) >> 48);
        sum += (unsigned)((even + odd) * 0x0001000100010001U >> 48);
    }
    const int after = max_int(piece->size - (segment + 1) * SEGMENT_BYTES, 0) + piece->rest;
    team_add(&team->sum, sum);
    team_add(&team->weighted_sum,
             (weighted + sum * ((unsigned)after % ADLER_MODULUS)) % ADLER_MODULUS);
}

MATH_FN void count_symbols(DeflateTeam *team, const BytePiece *piece, int distance)
{
    ALONE team->sum = team->weighted_sum = 0;
    find_runs(&team->runs, &team->literals, piece, distance);
    EACH (segment, SEGMENTS) {
        add_checksums(team, piece, segment);
        for (int cell = segment * SEGMENT_CELLS; cell < segment_end(piece, segment); cell++)
            for (int left = begins_run(&team->runs, cell) ? run_size(&team->runs, cell) : 0;
                 left > 0; left -= next_match(left))
                team_add(&team->literals.counts[length_token(next_match(left)).symbol], 1);
    }
    ALONE team->literals.counts[END_OF_BLOCK] = 1;
    team_meet();
}

MATH_FN void deflate_piece(const EncodeArgs *args, DeflateTeam *team, BytePiece piece)
{
    if (piece.size <= 0)
        return;
    HuffmanTree *tree = &team->work.codes.tree;
    BlockHeader *header = &team->work.codes.header;
    const Token distance = distance_token(args->run_distance);
    const bool is_last = piece.rest == 0;
    count_symbols(team, &piece, args->run_distance);
    code_find_lengths(&team->literals, tree, LITERAL_SYMBOLS, LONGEST_CODE);
    const unsigned doubt =
        match_doubt(&team->work.search, args, &piece, &team->runs, &team->literals);
    code_clear(&header->code);
    find_words(&team->literals, tree, LITERAL_SYMBOLS);
    ALONE list_lengths(header, &team->literals, args->run_distance);
    EACH (segment, SEGMENTS)
        team->positions[segment] = put_segment(bits_at(NULL, 0), team, &piece, segment, distance);
    team_meet();
    code_find_lengths(&header->code, tree, LENGTH_SYMBOLS, LONGEST_LENGTH_CODE);
    find_words(&header->code, tree, LENGTH_SYMBOLS);
    ALONE
    {
        const unsigned header_bits = put_header(bits_at(NULL, 0), header, is_last);
        team->end = running_sums(team->positions, SEGMENTS, header_bits);
        const unsigned bits = put_end(bits_at(NULL, team->end), &team->literals, is_last);
        claim_heap(args, &piece, bits / 8);
        piece.coded->doubt = doubt + table_doubt(&piece, (header_bits + bits - team->end) / 8);
        piece.coded->sum = team->sum;
        piece.coded->weighted_sum = team->weighted_sum;
    }
    team_meet();
    unsigned *words = clear_claim(args, &piece);
    EACH (segment, SEGMENTS)
        put_segment(bits_at(words, team->positions[segment]), team, &piece, segment, distance);
    ALONE
    {
        put_header(bits_at(words, 0), header, is_last);
        put_end(bits_at(words, team->end), &team->literals, is_last);
    }
}

DEFINE_TEAM_KERNEL(encode_deflate, EncodeArgs, DeflateTeam, SEGMENTS,
                   deflate_piece(args, shared, piece_at(args, x, y)))
