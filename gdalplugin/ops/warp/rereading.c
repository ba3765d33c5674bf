#include "gdalplugin/ops/warp/rereading.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/ops/warp/estimate.h"

enum { PROBES_ACROSS = 3, PROBES = PROBES_ACROSS * PROBES_ACROSS };

typedef struct Entry {
    double bytes; /* 0 until it is first read */
    bool is_cached;
    TAILQ_ENTRY(Entry) by_use;
} Entry;

/* The cache of a Source, without the pixels. */
typedef struct {
    const WarpRun *run;
    Tiling tiling;
    double pixel_bytes;
    Entry *entries;             /* by tile */
    TAILQ_HEAD(, Entry) cached; /* the least recently used first */
    double held, read, distinct;
} CacheModel;

static void use_tile(CacheModel *model, int tile)
{
    Entry *entry = &model->entries[tile];
    if (entry->bytes == 0) {
        entry->bytes =
            (double)window_pixels(tiling_tile(&model->tiling, tile)) * model->pixel_bytes;
        model->distinct += entry->bytes;
    }
    if (entry->is_cached) {
        TAILQ_REMOVE(&model->cached, entry, by_use);
    } else {
        model->read += entry->bytes;
        model->held += entry->bytes;
    }
    entry->is_cached = true;
    TAILQ_INSERT_TAIL(&model->cached, entry, by_use);
    while (model->held > (double)model->run->job->cache_bytes) {
        Entry *oldest = TAILQ_FIRST(&model->cached);
        TAILQ_REMOVE(&model->cached, oldest, by_use);
        oldest->is_cached = false;
        model->held -= oldest->bytes;
    }
}

/* Roughly what a window of the output needs. */
static Window source_window(const WarpRun *run, const Chunk *chunk, Window window)
{
    const Transformer *transformer = &run->setup->transformer;
    Point points[PROBES];
    for (int i = 0; i < PROBES; i++) {
        const int row = i / PROBES_ACROSS;
        points[i] = (Point){window.x + window.width * (i % PROBES_ACROSS) / (PROBES_ACROSS - 1.0),
                            window.y + window.height * row / (PROBES_ACROSS - 1.0), 0};
    }
    map_few_points(&(Mapping){transformer->function, transformer->argument, TO_SOURCE}, PROBES,
                   points);
    Bounds bounds = {INFINITY, INFINITY, -INFINITY, -INFINITY};
    for (int i = 0; i < PROBES; i++)
        bounds_include(&bounds, points[i].x, points[i].y);
    const Spread spread = chunk_spread(run->setup, chunk);
    return bounds_to_window(&bounds, chunk->source, (int)(spread.taps[0] / 2),
                            (int)(spread.taps[1] / 2));
}

/* NOLINTNEXTLINE(misc-no-recursion): as compute_or_halve() */
static void fetch(CacheModel *model, const Chunk *chunk, Window window)
{
    const Job *job = model->run->job;
    const Window needed = source_window(model->run, chunk, window);
    if ((double)window_pixels(needed) * model->pixel_bytes > (double)job->unit_bytes &&
        window_pixels(window) > 1) {
        Window halves[2];
        window_halve(window, halves);
        fetch(model, chunk, halves[0]);
        fetch(model, chunk, halves[1]);
        return;
    }
    const Tiling parts = tiling_make(needed, model->tiling.tile_width, model->tiling.tile_height);
    for (int i = 0; !window_is_empty(needed) && i < tiling_count(&parts); i++) {
        const Window part = tiling_tile(&parts, i);
        use_tile(model, tiling_index(&model->tiling, part.x, part.y));
    }
}

bool rereads_more_than(WarpRun *run, double passes)
{
    CacheModel model = {.run = run,
                        .tiling = source_tiling(run->shared_sources.data),
                        .pixel_bytes = source_pixel_bytes(run->setup)};
    const double whole = (double)window_pixels(model.tiling.area) * model.pixel_bytes;
    if (whole <= (double)run->job->cache_bytes)
        return false;
    model.entries = array_zeroed((size_t)tiling_count(&model.tiling), sizeof *model.entries);
    TAILQ_INIT(&model.cached);
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    for (int i = 0; model.entries && i < run->piece_count && model.read <= passes * whole; i++) {
        const Chunk *chunk = &run->chunks[run->pieces[i].chunk];
        if (!window_is_empty(chunk->source))
            fetch(&model, chunk, run->pieces[i].window);
    }
    error_trap_end(&trap);
    free(model.entries);
    return model.read > passes * model.distinct;
}
