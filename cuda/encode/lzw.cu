/* A piece in TIFF's LZW, from an empty table to an empty table. One thread codes it, since each
 * step needs the one before. The others clear the table and move the result. */
#include "cuda/encode/piece.h"

enum { CLEAR = 256, END_OF_DATA, FIRST_STRING, FULL_TABLE = 4094, NARROWEST = 9, WIDEST = 12 };
enum { SLOT_BITS = 13, SLOTS = 1 << SLOT_BITS, LZW_THREADS = 32 };

/* The last bytes of a piece are coded singly, in as many tables as end it on a whole byte. */
enum { SINGLE_BYTES = 8 };

/* LZW fills each byte from its highest bit. */
typedef struct {
    unsigned *next;
    uint64_t pending;
    int pending_bits;
    int width;
    unsigned codes;
} CodeWriter;

typedef struct {
    unsigned slots[SLOTS]; /* a string's code, below its last byte and the code of the rest; or 0 */
    CodeWriter writer;
    int done;
} LzwTeam;

MATH_FN unsigned in_stream_order(unsigned word)
{
#ifdef __CUDACC__
    return __byte_perm(word, 0, 0x0123);
#else
    return __builtin_bswap32(word);
#endif
}

MATH_FN void put_code(CodeWriter *writer, unsigned code)
{
    writer->pending = writer->pending << writer->width | code;
    writer->pending_bits += writer->width;
    writer->codes++;
    if (writer->pending_bits >= 32) {
        writer->pending_bits -= 32;
        *writer->next++ = in_stream_order((unsigned)(writer->pending >> writer->pending_bits));
    }
}

MATH_FN void put_clear(CodeWriter *writer)
{
    put_code(writer, CLEAR);
    writer->width = NARROWEST;
}

/* As libtiff's LZWEncode, until the table is full or `end` is reached. Returns where it stopped. */
MATH_FN int code_strings(unsigned *slots, CodeWriter *writer, const BytePiece *piece, int at,
                         int end)
{
    unsigned string = piece->bytes[at++];
    unsigned next_code = FIRST_STRING;
    uint64_t bytes = cell_at(piece, at / 8) >> 8 * (at % 8);
    uint64_t following = cell_at(piece, at / 8 + 1);
    for (; at < end; at++) {
        const unsigned byte = bytes & 255;
        bytes >>= 8;
        if (at % 8 == 7) { /* early, to hide the wait for memory */
            bytes = following;
            following = cell_at(piece, at / 8 + 2);
        }
        const unsigned key = string << 8 | byte;
        unsigned slot = key * 0x9e3779b1U >> (32 - SLOT_BITS);
        unsigned entry = slots[slot];
        while (entry && entry >> WIDEST != key)
            entry = slots[slot = (slot + 1) % SLOTS];
        if (entry) {
            string = entry % (1U << WIDEST);
            continue;
        }
        if (next_code == FULL_TABLE - 1)
            break;
        put_code(writer, string);
        slots[slot] = key << WIDEST | next_code++;
        writer->width += next_code == 1U << writer->width;
        string = byte;
    }
    put_code(writer, string);
    writer->width += next_code + 1 == 1U << writer->width;
    return at;
}

/* Returns the bytes from `draft` on. */
MATH_FN unsigned end_codes(CodeWriter *writer, const BytePiece *piece, const unsigned *draft)
{
    if (piece->rest == 0) {
        put_code(writer, END_OF_DATA);
    } else {
        put_clear(writer);
        /* Each code of 9 bits moves the end by one. */
        const int clears = 8 - writer->pending_bits % 8;
        for (int left = SINGLE_BYTES; left > 0; left--) {
            put_code(writer, piece->bytes[piece->size - left]);
            if (left <= clears)
                put_clear(writer);
        }
    }
    *writer->next = in_stream_order((unsigned)(writer->pending << (32 - writer->pending_bits)));
    return 4 * (unsigned)(writer->next - draft) + (unsigned)(writer->pending_bits + 7) / 8;
}

/* A table that is dropped half full has cost its learning and given little back. The factor is
 * fitted to real rasters. */
MATH_FN unsigned lzw_doubt(unsigned bytes, unsigned codes)
{
    return bytes * (FULL_TABLE / 40) / codes;
}

MATH_FN void lzw_piece(const EncodeArgs *args, LzwTeam *team, BytePiece piece)
{
    if (piece.size <= 0)
        return;
    unsigned *draft =
        args->drafts + (size_t)(piece.coded - args->pieces) * piece_most_words(&args->from);
    const int end = piece.size - (piece.rest ? SINGLE_BYTES : 0);
    for (int done = 0; done < end; done = team->done) {
        EACH (slot, SLOTS)
            team->slots[slot] = 0;
        team_meet();
        ALONE
        {
            const CodeWriter fresh = {draft, 0, 0, NARROWEST, 0};
            CodeWriter writer = done ? team->writer : fresh;
            if (done || !piece.begin)
                put_clear(&writer);
            team->done = code_strings(team->slots, &writer, &piece, done, end);
            team->writer = writer;
        }
        team_meet();
    }
    ALONE
    {
        const unsigned bytes = end_codes(&team->writer, &piece, draft);
        claim_heap(args, &piece, bytes);
        piece.coded->doubt = piece.rest ? lzw_doubt(bytes, team->writer.codes) : 0;
    }
    team_meet();
    EACH (i, (int)(piece.coded->bytes + 3) / 4)
        args->heap[piece.coded->first_word + (unsigned)i] = draft[i];
}

DEFINE_TEAM_KERNEL(encode_lzw, EncodeArgs, LzwTeam, LZW_THREADS,
                   lzw_piece(args, shared, piece_at(args, x, y)))
