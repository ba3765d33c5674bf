/* Computes one piece. The steps that the three kinds of method share. */
#pragma once

#include "cuda/warp/kernels.h"
#include "gdalplugin/ops/coordinates/trace.h"
#include "gdalplugin/ops/warp/warp.h"

#define IRREGULAR_ROW "the transformer fails inside a row, where GDAL's approximation breaks off"

typedef struct {
    Warp *warp;
    Lane *lane;
    const Chunk *chunk;
    ChunkState *state;
    const WarpSources *sources;
    WarpArgs args; /* complete but for the piece, its source and its coordinates */
    CanvasArgs canvas;
    size_t room;  /* the back-end memory that it should stay within */
    double steps; /* that a thread of piece_launch() takes, as cost.h counts */
} PieceJob;

typedef enum {
    PIECE_DONE,
    PIECE_TOO_LARGE, /* nothing was changed; try its halves */
} PieceResult;

/* Where the chunk meets the canvas. `nodata` and `initial` are the set-up's arrays on the back end.
 */
void compute_piece(Warp *warp, Lane *lane, int chunk, const Raster *canvas,
                   const BandNodata *nodata, const void *initial);

/* Finds the coordinates of `window`, on the host only. NULL if the lane fails. */
Traced *trace_piece(Warp *warp, Lane *lane, const Chunk *chunk, Window window, bool fits_curves);
void traced_free(Traced *traced);

/* Runs a trace whose transformer is not set yet. */
bool run_trace(Warp *warp, Lane *lane, const Chunk *chunk, Direction direction, Trace *trace);

/* Leaves the chunk to stock. The first reason stays. */
PieceResult refuse_chunk(PieceJob *job, const char *reason);

/* Whether args.piece may go ahead with this much memory. If not, *result says what became of it. */
bool piece_fits(PieceJob *job, double bytes, PieceResult *result);

/* Sets the piece's initial pixels and density; and, afterwards, its alpha. */
void piece_begin(PieceJob *job);
void piece_end(PieceJob *job);

/* Launches a kernel on the piece, and returns its status bits if the chunk can have any. */
unsigned piece_launch(PieceJob *job, Kernel *kernel, void *args, WarpArgs *within,
                      bool needs_status);

/* An empty list on the back end, for append_to_list(). */
int *new_list(Lane *lane, int capacity);

/* Downloads such a list. Returns its count, which may exceed `capacity`. */
int fetch_list(Lane *lane, const int *list, int capacity, int *items);

PieceResult compute_points(PieceJob *job, Traced *traced);
PieceResult compute_areas(PieceJob *job, Traced *traced);
PieceResult compute_sums(PieceJob *job);

/* Sends a list. Points of a curve that lie too near a pixel boundary to call are made exact. */
Coordinates send_coordinates(PieceJob *job, Traced *traced, int which);

/* The memory that fetch_source() takes for a window. */
double source_bytes(const PieceJob *job, Window window);

/* Fills in args.source for `window` of the source image. */
void fetch_source(PieceJob *job, Window window);
