/* How much a search for matches would save on a piece whose bytes are coded one by one.
 *
 * A few bytes of each segment are searched for: a pixel back, a row back, and where the same bytes
 * first occur in the piece's first half. That is the first and not the nearest place, because it
 * must not matter which thread is quicker.
 */
#pragma once

#include "cuda/encode/runs.h"

enum { PLACE_BITS = 13, INDEXED_CELLS = PIECE_BYTES / 2 / 8, PROBED_BYTES = 8, LONGEST_PROBE = 64 };

/* What a match costs beside the bits of its distance, and what a run loses by being whole cells. */
enum { MATCH_BITS = 9, RUN_EDGE_BYTES = 1 };

/* In a block of fewer bytes than this, the library may do without a table. */
enum { SMALL_RESULT_BYTES = 2048 };

typedef struct {
    unsigned first_places[1 << PLACE_BITS]; /* by the hash of four bytes */
    unsigned saved_bits, run_count;
} MatchSearch;

MATH_FN unsigned *first_place(MatchSearch *search, uint64_t bytes)
{
    return &search->first_places[(unsigned)bytes * 0x9e3779b1U >> (32 - PLACE_BITS)];
}

/* The bits saved for each byte, in sixteenths. The match may reach back past `at`. */
MATH_FN int match_saving(const BytePiece *piece, const RunMarks *runs, const HuffmanCode *literals,
                         int at, int distance)
{
    const unsigned char *bytes = piece->bytes;
    if (distance <= 0 || distance > piece->begin + at || bytes[at] != bytes[at - distance])
        return 0;
    int bits = -MATCH_BITS - (int)top_bit((unsigned)distance);
    int end = at;
    for (; end < min_int(at + LONGEST_PROBE, piece->size) && bytes[end] == bytes[end - distance];
         end++)
        bits += is_in_run(runs, end / 8) ? 0 : literals->lengths[bytes[end]];
    int begin = at - 1;
    for (; begin >= max_int(max_int(at - LONGEST_PROBE, 0), distance - piece->begin) &&
           bytes[begin] == bytes[begin - distance];
         begin--)
        bits += is_in_run(runs, begin / 8) ? 0 : literals->lengths[bytes[begin]];
    return 16 * bits / (end - begin - 1);
}

/* For the team, after the lengths of the code. Returns bytes. */
MATH_FN unsigned match_doubt(MatchSearch *search, const EncodeArgs *args, const BytePiece *piece,
                             const RunMarks *runs, const HuffmanCode *literals)
{
    const int last = piece->size - 8;
    EACH (i, 1 << PLACE_BITS)
        search->first_places[i] = PIECE_BYTES;
    ALONE search->saved_bits = search->run_count = 0;
    team_meet();
    EACH (cell, last / 8) {
        if (begins_run(runs, cell))
            team_add(&search->run_count, 1);
        if (cell >= INDEXED_CELLS || is_in_run(runs, cell))
            continue;
        UNROLL
        for (int at = 8 * cell; at < 8 * cell + 8; at++)
            team_min(first_place(search, eight_bytes_at(piece, at)), (unsigned)at);
    }
    team_meet();
    EACH (segment, SEGMENTS) {
        /* Rows are often whole segments, so the probes move about. */
        const int first = segment * SEGMENT_BYTES + segment * 37 % (SEGMENT_BYTES - PROBED_BYTES);
        int saved = 0;
        for (int at = first; at < min_int(first + PROBED_BYTES, last); at++) {
            if (is_in_run(runs, at / 8))
                continue;
            const int distances[] = {args->pixel_bytes, args->row_bytes,
                                     at - (int)*first_place(search, eight_bytes_at(piece, at))};
            int best = 0;
            for (int i = 0; i < 3; i++)
                best = max_int(best, match_saving(piece, runs, literals, at, distances[i]));
            saved += best;
        }
        team_add(&search->saved_bits, (unsigned)saved);
    }
    team_meet();
    /* A thorough search finds about half as much again. */
    const unsigned found = search->saved_bits * (SEGMENT_BYTES / PROBED_BYTES) / 16 / 8;
    const unsigned doubt = found + found / 2 + search->run_count * RUN_EDGE_BYTES;
    team_meet();
    return doubt;
}

/* The library, too, has a table for a block, but not one for each piece. */
MATH_FN unsigned table_doubt(const BytePiece *piece, unsigned table_bytes)
{
    const bool is_small = piece->rest == 0 && piece->coded->bytes < SMALL_RESULT_BYTES;
    return piece->begin > 0 || is_small ? table_bytes : 0;
}
