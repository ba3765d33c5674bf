/* The node of a warp. Where a window meets one of stock's chunks is a piece, which is computed with
 * that chunk's source window, scale and masks. */
#pragma once

#include <pthread.h>

#include "gdalplugin/engine/inputs.h"
#include "gdalplugin/ops/coordinates/span_list.h"
#include "gdalplugin/ops/warp/setup.h"
#include "gdalplugin/support/window_index.h"

/* The node has the data bands, then the destination's alpha, if any. */
typedef struct {
    /* These two must last as long as the graph. */
    WarpSetup *setup;
    const Chunk *chunks;
    int chunk_count;

    Node *below;            /* what the destination holds before; if NULL, the sink is asked */
    bool starts_fresh;      /* the chunks start from setup->initial, not from that */
    bool may_rewrite;       /* pixels outside the chunks come through the working type unchanged */
    bool empty_keeps_alpha; /* chunk_may_be_skipped() leaves the alpha as it is */
    bool feeds_sink;        /* so it cuts the units, and can follow stock's order of reading */
    bool leaves_chunks;     /* that only stock can do, and goes on with the others */
    bool makes_buffers;     /* in stock's place, which says for each chunk what INIT_DEST lacks */
    bool goes_down;         /* its windows are fetched row by row */
    const WorkerRaster *const *workers; /* optional: by chunk */
} WarpTask;

/* Alpha has its own only if it does not travel with the data. */
typedef struct {
    Node *data, *alpha, *mask;
} WarpSources;

enum { CHUNK_BUFFERS = 3 };

/* A piece's coordinates; the second list is for the far corners of the area methods. */
typedef struct Traced {
    SpanList lists[2];
    /* If it was found while CUDA started. */
    Window window;
    size_t bytes;
    struct Traced *next;
} Traced;

/* What GDAL would have found out about a chunk before its first pixel. See chunk_setup.h. */
typedef struct {
    double scales[2];
    bool corner_fails; /* of the source window, which lets edge pixels be rescued */
    float *cutline;    /* over the source window; NULL if GDAL would keep no such mask */
    _Atomic unsigned source_found, destination_found;

    /* If the warp reads chunk by chunk. */
    WarpSources sources;
    void *buffers[CHUNK_BUFFERS];
    size_t held_bytes, budgeted_bytes;
    _Atomic bool is_read;

    Tiling source_tasks, destination_tasks;
    int next_task, unfinished_tasks;
    bool failed;
    int users;
    int64_t pixels_left;
    Traced *traced;

    _Atomic unsigned status;
    _Atomic bool refused; /* only stock can give this chunk's pixels */
} ChunkState;

typedef struct {
    Node node;
    WarpTask task;
    Graph *graph;
    Sink *sink;        /* if it feeds one */
    WindowIndex index; /* of the chunks' parts */
    ChunkState *states;
    bool fits_curves;
    _Atomic int tallies; /* where launches of `mode` are long, the size of table to start with */

    Window source_area;
    WarpSources shared_sources;
    WarpSources readers; /* in their place, if it reads chunk by chunk */
    int chunks_claimed, reading_lanes;
    size_t held_bytes;
    _Atomic bool enough_read_ahead;

    WindowList blended; /* the pieces computed over old pixels, if it leaves chunks */
    pthread_mutex_t lock;
    pthread_cond_t set_up;
} Warp;

/* NULL if it cannot be done, with the reason in the graph. */
Warp *warp_node(Graph *graph, const WarpTask *task, NodeOfBands node_of_bands);

/* Computes the warp's share of a raster that holds what lies below. */
void warp_paint(Warp *warp, Lane *lane, const Raster *canvas);

/* What the destination holds before the warp. */
Raster warp_fetch_below(Warp *warp, Lane *lane, Window window);

/* Raises what stock would say as it warps the chunk. */
void warp_warn(const Warp *warp, int chunk);

static inline bool reads_chunks(const Warp *warp)
{
    return warp->readers.data != NULL;
}

static inline const WorkerRaster *chunk_worker(const Warp *warp, const Chunk *chunk)
{
    return warp->task.workers ? warp->task.workers[chunk - warp->task.chunks] : NULL;
}

static inline int canvas_bands(const WarpSetup *setup)
{
    return setup->args.bands + (setup->destination_alpha.band != NULL);
}
