/* Finds out what GDAL would know about a chunk: its scale, and which masks it keeps.
 *
 * GDAL drops a mask that rejects nothing in the chunk's whole window, and then takes a loop with
 * other rounding. So the window must be looked through before any piece of the chunk is computed.
 */
#pragma once

#include "cuda/warp/kernels.h"
#include "gdalplugin/ops/warp/warp.h"

/* `unit_bytes` is the memory that a lane has for it. */
void chunk_setup_plan(Warp *warp, int chunk, size_t unit_bytes);

/* Returns when the chunk's state is complete. The lanes that ask share the work. Call
 * chunk_release() either way. */
bool chunk_acquire(Warp *warp, Lane *lane, int chunk, const BandNodata *nodata);

/* After a piece of so many pixels. The last frees what the chunk holds. */
void chunk_release(Warp *warp, int chunk, size_t pixels);

/* The source alpha over `data`, a raster from `sources`. No samples if there is none. */
AlphaBand fetch_source_alpha(const Warp *warp, const WarpSources *sources, Lane *lane,
                             const Raster *data);
