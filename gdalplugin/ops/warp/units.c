#include "gdalplugin/ops/warp/units.h"

#include "gdalplugin/ops/warp/rereading.h"
#include "gdalplugin/ops/warp/sources.h"
#include "gdalplugin/support/memory.h"

/* What the same file for any number of lanes may cost in passes over the source. */
#define MOST_PASSES_BY_ROWS 1.1

typedef struct {
    const Warp *warp;
    const Job *job;
    Tiling tiling;
    WarpPiece *pieces; /* chunk after chunk, until they are sorted */
    int count;
} Cutting;

/* Unless `by_rows`, tiles are ordered by the first chunk that they meet, which keeps the source
 * cache useful. */
static bool cut_into_pieces(Cutting *cutting, bool by_rows)
{
    const WarpTask *task = &cutting->warp->task;
    const Tiling *tiling = &cutting->tiling;
    int *first_chunk = array_zeroed((size_t)tiling_count(tiling), sizeof *first_chunk);
    int capacity = cutting->count = 0;
    bool allocated = first_chunk != NULL;
    for (int chunk = 0; allocated && chunk < task->chunk_count; chunk++) {
        const Tiling own = tiling_part(tiling, task->chunks[chunk].part);
        WarpPiece *pieces = array_with_room(cutting->pieces, sizeof *pieces, &capacity,
                                            cutting->count + tiling_count(&own));
        allocated = pieces != NULL;
        cutting->pieces = pieces ? pieces : cutting->pieces;
        for (int i = 0; allocated && i < tiling_count(&own); i++) {
            const Window window = tiling_tile(&own, i);
            const int tile = tiling_index(tiling, window.x, window.y);
            if (!first_chunk[tile] && !by_rows)
                first_chunk[tile] = chunk + 1;
            pieces[cutting->count++] =
                (WarpPiece){window, chunk, (int64_t)first_chunk[tile] << 32 | tile};
        }
    }
    free(first_chunk);
    return allocated;
}

static int by_order(const void *first, const void *second)
{
    const WarpPiece *a = first;
    const WarpPiece *b = second;
    return a->order != b->order ? (a->order > b->order) - (a->order < b->order)
                                : a->chunk - b->chunk;
}

static bool list_pieces(const Cutting *cutting, int first, int end, WindowList *units)
{
    for (int i = first; i < end; i++)
        if (!window_list_add(units, cutting->pieces[i].window))
            return false;
    return true;
}

static bool list_whole_tiles(const Cutting *cutting, WindowList *units)
{
    const WarpPiece *pieces = cutting->pieces;
    bool listed = true;
    for (int first = 0, end = 0; listed && first < cutting->count; first = end) {
        const Window tile = tiling_tile(&cutting->tiling, (int)(pieces[first].order & INT32_MAX));
        size_t covered = 0;
        for (; end < cutting->count && pieces[end].order == pieces[first].order; end++)
            covered += window_pixels(pieces[end].window);
        listed = cutting->warp->task.may_rewrite || covered == window_pixels(tile)
                     ? window_list_add(units, tile)
                     : list_pieces(cutting, first, end, units);
    }
    return listed;
}

static bool suits_cache(const Cutting *cutting, double most_passes)
{
    const Warp *warp = cutting->warp;
    return !warp->task.feeds_sink || !warp->shared_sources.data ||
           !rereads_too_much(warp, cutting->job, cutting->pieces, cutting->count, most_passes);
}

/* Whole blocks of the output are best, but a strip of a polar map crosses all of the source. Then
 * chunks are compact, and failing that, GDAL's cache serves them as it serves stock. */
static bool list_units(Cutting *cutting, Warp *warp, Job *job, WindowList *units)
{
    const bool is_streamed =
        list_flag(warp->task.setup->options->papszWarpOptions, "STREAMABLE_OUTPUT", false);
    const bool prefers_rows = !is_streamed && sink_uses_kernels(warp->sink);
    for (int by_rows = prefers_rows; !reads_chunks(warp) && by_rows >= 0; by_rows--) {
        if (!cut_into_pieces(cutting, by_rows || is_streamed))
            return false;
        if (!cutting->pieces)
            return true;
        qsort(cutting->pieces, (size_t)cutting->count, sizeof *cutting->pieces, by_order);
        if (suits_cache(cutting, by_rows ? MOST_PASSES_BY_ROWS : MOST_PASSES))
            return list_whole_tiles(cutting, units);
    }
    if (!cut_into_pieces(cutting, false) ||
        (!reads_chunks(warp) && !suits_cache(cutting, MOST_PASSES) &&
         !warp_sources_follow_stock(warp, job)))
        return false;
    return list_pieces(cutting, 0, cutting->count, units);
}

bool warp_cut_units(Node *node, Job *job, Sink *sink, WindowList *units)
{
    Warp *warp = (Warp *)node;
    warp->sink = sink;
    Cutting cutting = {warp, job, .tiling = sink_tiling(sink, node->bytes_per_pixel, (Window){0})};
    const bool listed = list_units(&cutting, warp, job, units);
    free(cutting.pieces);
    return listed;
}
