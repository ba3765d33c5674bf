#include "gdalplugin/ops/warp/units.h"

#include <stdlib.h>

#include "gdalplugin/support/memory.h"

/* The back-end memory that an output pixel needs, with its share of the source. */
static double bytes_per_pixel(const WarpRun *run)
{
    const WarpSetup *setup = run->setup;
    double source_pixels = 0;
    for (int i = 0; i < run->chunk_count; i++)
        source_pixels += (double)window_pixels(run->chunks[i].source);
    const double ratio =
        source_pixels / fmax(1, (double)chunk_pixels(run->chunks, run->chunk_count));
    const double sample = pixel_size(setup->type);
    const bool every_point = !setup->transformer.approximated && !run->fits_curves;
    return canvas_bands(setup) * sample + (setup->destination_alpha.band ? sizeof(float) : 0) +
           1.3 * ratio * ((setup->args.bands + (setup->source_alpha.band ? 5 : 0)) * sample + 1) +
           (every_point ? sizeof(Point) : 0);
}

/* Tiles are ordered by the first chunk that they meet, which keeps the source cache useful.
 * Without `first_chunk`, this only counts the pieces. */
static int cut_into_pieces(WarpRun *run, const Tiling *tiling, int *first_chunk, bool by_rows)
{
    int count = 0;
    for (int chunk = 0; chunk < run->chunk_count; chunk++) {
        const Tiling own =
            tiling_make(run->chunks[chunk].destination, tiling->tile_width, tiling->tile_height);
        for (int i = 0; first_chunk && i < tiling_count(&own); i++) {
            const Window window = tiling_tile(&own, i);
            const int tile = tiling_index(tiling, window.x, window.y);
            if (!first_chunk[tile] && !by_rows)
                first_chunk[tile] = chunk + 1;
            Piece *piece = &run->pieces[count + i];
            piece->window = window;
            piece->chunk = chunk;
            piece->order = (int64_t)first_chunk[tile] << 32 | tile;
        }
        run->states[chunk].unfinished_pieces = tiling_count(&own);
        count += tiling_count(&own);
    }
    return count;
}

static int by_order(const void *first, const void *second)
{
    const Piece *a = first;
    const Piece *b = second;
    return a->order != b->order ? (a->order > b->order) - (a->order < b->order)
                                : a->chunk - b->chunk;
}

static void add_unit(WarpRun *run, Window window, int first_piece, int piece_count)
{
    for (int i = 0; i < piece_count; i++)
        run->pieces[first_piece + i].unit = run->unit_count;
    run->units[run->unit_count++] = (WarpUnit){window, first_piece, piece_count};
}

static void group_into_units(WarpRun *run, const Tiling *tiling)
{
    for (int first = 0, end = 0; first < run->piece_count; first = end) {
        const Window tile = tiling_tile(tiling, (int)(run->pieces[first].order & INT32_MAX));
        size_t covered = 0;
        for (; end < run->piece_count && run->pieces[end].order == run->pieces[first].order; end++)
            covered += window_pixels(run->pieces[end].window);
        if (run->may_rewrite || covered == window_pixels(tile))
            add_unit(run, tile, first, end - first);
        else
            for (int i = first; i < end; i++)
                add_unit(run, run->pieces[i].window, i, 1);
    }
}

bool plan_units(WarpRun *run, UnitOrder order)
{
    free(run->pieces);
    free(run->units);
    free(run->done);
    run->piece_count = run->unit_count = 0;
    const Tiling tiling = sink_tiling(run->sink, bytes_per_pixel(run));
    const bool by_rows =
        list_flag(run->setup->options->papszWarpOptions, "STREAMABLE_OUTPUT", false);
    const size_t count = (size_t)cut_into_pieces(run, &tiling, NULL, by_rows);
    int *first_chunk = array_zeroed((size_t)tiling_count(&tiling), sizeof *first_chunk);
    run->pieces = array_zeroed(count, sizeof *run->pieces);
    run->units = array_zeroed(count, sizeof *run->units);
    run->done = array_zeroed(count, sizeof *run->done);
    const bool allocated = first_chunk && run->pieces && run->units && run->done;
    if (allocated) {
        run->piece_count = cut_into_pieces(run, &tiling, first_chunk, by_rows);
        for (int i = 0; order == UNITS_BY_CHUNK && i < run->piece_count; i++)
            add_unit(run, run->pieces[i].window, i, 1);
    }
    if (allocated && order == UNITS_OF_BLOCKS) {
        qsort(run->pieces, (size_t)run->piece_count, sizeof *run->pieces, by_order);
        group_into_units(run, &tiling);
    }
    free(first_chunk);
    return allocated;
}
