/* The only matches that are coded: runs of whole cells that repeat the bytes a set distance back.
 * They are nodata, padding and flat ground. A segment is the cells of one thread. */
#pragma once

#include "cuda/encode/huffman.h"
#include "cuda/encode/piece.h"

enum {
    SEGMENT_CELLS = 16,
    SEGMENT_BYTES = 8 * SEGMENT_CELLS,
    SEGMENTS = PIECE_BYTES / SEGMENT_BYTES
};

/* A bit for each cell that is in a run. */
typedef struct {
    uint16_t marks[SEGMENTS + 1];
} RunMarks;

MATH_FN int cell_count(const BytePiece *piece)
{
    return (piece->size + 7) / 8;
}

MATH_FN int cell_size(const BytePiece *piece, int cell)
{
    return min_int(piece->size - 8 * cell, 8);
}

MATH_FN int segment_end(const BytePiece *piece, int segment)
{
    return min_int((segment + 1) * SEGMENT_CELLS, cell_count(piece));
}

MATH_FN bool is_in_run(const RunMarks *runs, int cell)
{
    return runs->marks[cell / SEGMENT_CELLS] >> cell % SEGMENT_CELLS & 1;
}

MATH_FN bool begins_run(const RunMarks *runs, int cell)
{
    return is_in_run(runs, cell) && (cell == 0 || !is_in_run(runs, cell - 1));
}

/* The bytes of the run that begins at the cell. */
MATH_FN int run_size(const RunMarks *runs, int cell)
{
    int end = cell;
    while (is_in_run(runs, end))
        end += runs->marks[end / SEGMENT_CELLS] == UINT16_MAX ? SEGMENT_CELLS - end % SEGMENT_CELLS
                                                              : 1;
    return 8 * (end - cell);
}

MATH_FN void count_bytes(HuffmanCode *literals, uint64_t bytes, int count)
{
    UNROLL
    for (int i = 0; i < count; i++)
        team_add(&literals->counts[bytes >> 8 * i & 255], 1);
}

/* Marks the runs, and counts the other bytes. A lone cell is cheaper as bytes. */
MATH_FN void find_runs(RunMarks *runs, HuffmanCode *literals, const BytePiece *piece, int distance)
{
    code_clear(literals);
    ALONE runs->marks[SEGMENTS] = 0;
    team_meet();
    EACH (segment, SEGMENTS) {
        const int first = segment * SEGMENT_CELLS;
        const int end = segment_end(piece, segment);
        unsigned marks = 0;
        for (int cell = first; cell < min_int(end, piece->size / 8); cell++)
            if (piece->begin + 8 * cell >= distance &&
                cell_at(piece, cell) == eight_bytes_at(piece, 8 * cell - distance))
                marks |= 1U << (cell - first);
        marks &= marks << 1 | marks >> 1;
        runs->marks[segment] = (uint16_t)marks;
        for (int cell = first; cell < end; cell++) {
            const uint64_t bytes = cell_at(piece, cell);
            if (marks >> (cell - first) & 1)
                continue;
            if (cell_size(piece, cell) == 8)
                count_bytes(literals, bytes, 8);
            else
                count_bytes(literals, bytes, cell_size(piece, cell));
        }
    }
    team_meet();
}
