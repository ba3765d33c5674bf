/* Warps a list of chunks into a sink.
 *
 * The units are whole blocks of the sink, if the source allows. Where a unit meets a chunk is a
 * piece, which is computed with that chunk's window, scale and masks.
 */
#pragma once

#include "gdalplugin/ops/coordinates/span_list.h"
#include "gdalplugin/io/sink.h"
#include "gdalplugin/io/source.h"
#include "gdalplugin/ops/warp/setup.h"

/* Alpha has its own only if it does not travel with the data. */
typedef struct {
    Source *data, *alpha, *mask;
} WarpSources;

enum { CHUNK_BUFFERS = 3 };

/* What GDAL would have found out about a chunk before its first pixel. See survey.h. */
typedef struct {
    double scales[2];
    bool corner_fails; /* of the source window, which lets edge pixels be rescued */
    float *cutline;    /* over the source window; NULL if GDAL would keep no such mask */
    _Atomic unsigned source_found, destination_found;

    WarpSources sources; /* if the run reads chunk by chunk */
    void *buffers[CHUNK_BUFFERS];

    Tiling source_tasks, destination_tasks;
    int next_task, unfinished_tasks;
    bool failed;

    _Atomic int unfinished_pieces;
    _Atomic unsigned status;
    _Atomic bool refused; /* only stock can give this chunk's pixels */
} ChunkState;

/* A piece's coordinates; the second list is for the far corners of the area methods. */
typedef struct {
    SpanList lists[2];
} Traced;

typedef struct {
    Window window;
    int chunk;
    int unit;
    int64_t order;
    Traced *_Atomic traced; /* if that was done while CUDA started */
    bool computed;
} Piece;

typedef struct {
    Window window;
    int first_piece, piece_count;
} WarpUnit;

typedef struct {
    /* The caller sets these. The sink has the data bands, then the destination alpha, if any. */
    Job *job;
    WarpSetup *setup;
    const Chunk *chunks;
    int chunk_count;
    Sink *sink;
    bool starts_fresh;      /* the chunks start from setup->initial, not from what the sink holds */
    bool may_rewrite;       /* pixels outside the chunks come through the working type unchanged */
    bool empty_keeps_alpha; /* a chunk without a source leaves the alpha as it is */
    ProgressRange progress;

    WarpSources shared_sources;
    bool reads_chunks; /* in their place */
    _Atomic bool is_reading;
    _Atomic int chunks_read;
    _Atomic size_t held_bytes;

    _Atomic int tallies; /* where launches of `mode` are long, the size of table to start with */
    bool fits_curves;
    ChunkState *states;
    Piece *pieces;
    int piece_count;
    WarpUnit *units;
    int unit_count;
    bool *done;
    double progress_reached;
    bool has_run;

    pthread_mutex_t lock;
    pthread_cond_t surveyed;
    _Atomic size_t traced_bytes;
    _Atomic bool enough_read_ahead;
} WarpRun;

/* On RUN_CANCELLED the error is raised. */
RunResult warp_run(WarpRun *run);

/* After the run: whether a piece's pixels are in the sink, and whether all of a chunk's are. */
bool piece_is_written(const WarpRun *run, const Piece *piece);
bool chunk_is_written(const WarpRun *run, int chunk);

/* Raises GDAL's warning if a value of the chunk was moved off the nodata value. */
void warn_of_avoided_nodata(const WarpRun *run, int chunk);

void warp_run_close(WarpRun *run);

static inline int canvas_bands(const WarpSetup *setup)
{
    return setup->args.bands + (setup->destination_alpha.band != NULL);
}
