#include "gdalplugin/ops/warp/rereading.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/ops/warp/estimate.h"

enum { PROBES_ACROSS = 3, PROBES = PROBES_ACROSS * PROBES_ACROSS };

/* Of the cache, for the rows that a decoder has passed and that are still needed. Nodes above the
 * warp keep their pixels there too. */
#define DECODED_SHARE 0.3

typedef struct ModelTile {
    double bytes; /* 0 until it is first read */
    bool is_cached;
    TAILQ_ENTRY(ModelTile) by_use;
} ModelTile;

/* The tile cache, without the pixels. */
typedef struct {
    const Warp *warp;
    const Job *job;
    Tiling tiling;
    double pixel_bytes;
    ModelTile *entries;             /* by tile */
    TAILQ_HEAD(, ModelTile) cached; /* the least recently used first */
    double held, read, distinct;
} CacheModel;

static void use_tile(CacheModel *model, int tile)
{
    ModelTile *entry = &model->entries[tile];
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
    while (model->held > (double)model->job->cache_bytes) {
        ModelTile *oldest = TAILQ_FIRST(&model->cached);
        TAILQ_REMOVE(&model->cached, oldest, by_use);
        oldest->is_cached = false;
        model->held -= oldest->bytes;
    }
}

/* Roughly what a window of the output needs. */
static Window source_window(const Warp *warp, const Chunk *chunk, Window window)
{
    const Transformer *transformer = &warp->task.setup->transformer;
    Point points[PROBES];
    for (int i = 0; i < PROBES; i++) {
        const int row = i / PROBES_ACROSS;
        points[i] = (Point){window.x + window.width * (i % PROBES_ACROSS) / (PROBES_ACROSS - 1.0),
                            window.y + window.height * row / (PROBES_ACROSS - 1.0), 0};
    }
    map_few_points(&(Mapping){transformer->function, transformer->argument, .direction = TO_SOURCE},
                   PROBES, points);
    Bounds bounds = {INFINITY, INFINITY, -INFINITY, -INFINITY};
    for (int i = 0; i < PROBES; i++)
        bounds_include(&bounds, points[i].x, points[i].y);
    const Spread spread = chunk_spread(warp->task.setup, chunk);
    return bounds_to_window(&bounds, chunk->source, (int)(spread.taps[0] / 2),
                            (int)(spread.taps[1] / 2));
}

/* NOLINTNEXTLINE(misc-no-recursion): as compute_or_halve() */
static void fetch(CacheModel *model, const Chunk *chunk, Window window)
{
    const Job *job = model->job;
    const Window needed = source_window(model->warp, chunk, window);
    if ((double)window_pixels(needed) * model->pixel_bytes > (double)job->unit_bytes &&
        window_pixels(window) > 1) {
        Window halves[2];
        window_halve(window, halves);
        fetch(model, chunk, halves[0]);
        fetch(model, chunk, halves[1]);
        return;
    }
    const Tiling parts = tiling_part(&model->tiling, needed);
    for (int i = 0; !window_is_empty(needed) && i < tiling_count(&parts); i++) {
        const Window part = tiling_tile(&parts, i);
        use_tile(model, tiling_index(&model->tiling, part.x, part.y));
    }
}

bool source_is_read_downwards(const Warp *warp, const Job *job)
{
    const WarpTask *task = &warp->task;
    const double row_bytes = warp->source_area.width * source_pixel_bytes(task->setup);
    int bottom = 0;
    for (int i = 0; task->goes_down && i < task->chunk_count; i++) {
        const Window window = task->chunks[i].source;
        if (window_is_empty(window))
            continue;
        bottom = max_int(bottom, window.y + window.height);
        if ((bottom - window.y) * row_bytes > DECODED_SHARE * (double)job->cache_bytes)
            return false;
    }
    return task->goes_down;
}

bool rereads_too_much(const Warp *warp, const Job *job, const WarpPiece *pieces, int count,
                      double most_passes)
{
    const WarpTask *task = &warp->task;
    CacheModel model = {warp, job, warp->shared_sources.data->tiles,
                        .pixel_bytes = source_pixel_bytes(task->setup)};
    const double whole = (double)window_pixels(model.tiling.area) * model.pixel_bytes;
    if (whole <= (double)job->cache_bytes)
        return false;
    model.entries = array_zeroed((size_t)tiling_count(&model.tiling), sizeof *model.entries);
    TAILQ_INIT(&model.cached);
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    for (int i = 0; model.entries && i < (pieces ? count : task->chunk_count) &&
                    model.read <= most_passes * whole;
         i++) {
        const Chunk *chunk = &task->chunks[pieces ? pieces[i].chunk : i];
        if (!window_is_empty(chunk->source))
            fetch(&model, chunk, pieces ? pieces[i].window : chunk->part);
    }
    error_trap_end(&trap);
    free(model.entries);
    return model.read > most_passes * model.distinct;
}
