/* Finds out what GDAL would know about a chunk: its scale, and which masks it keeps.
 *
 * GDAL drops a mask that rejects nothing in the chunk's whole window, and then takes a loop with
 * other rounding. So the window must be looked through before any piece of the chunk is computed.
 */
#pragma once

#include "cuda/warp/kernels.h"
#include "gdalplugin/ops/warp/run.h"

void chunk_setup_plan(WarpRun *run, int chunk);

/* Returns when the chunk's state is complete. The lanes that ask share the work. */
bool survey_chunk(WarpRun *run, Lane *lane, int chunk, const BandNodata *nodata);

/* The source alpha over `data`, a raster from `sources`. No samples if there is none. */
AlphaBand fetch_source_alpha(const WarpRun *run, const WarpSources *sources, Lane *lane,
                             const Raster *data);
