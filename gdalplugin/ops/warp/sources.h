/* A run's source pixels. They come in tiles that all chunks share, or, if the source must be read
 * as stock reads it, chunk by chunk. */
#pragma once

#include "gdalplugin/ops/warp/run.h"

/* Chooses how to read, plans the units to suit that, and opens what is shared. False if out of
 * memory. */
bool warp_sources_plan(WarpRun *run);

/* Before a piece of the chunk is computed. False if the lane has failed. */
bool warp_sources_await(WarpRun *run, Lane *lane, int chunk);

const WarpSources *warp_sources_of(const WarpRun *run, int chunk);

/* After the chunk's last piece, on any thread. */
void warp_sources_release(WarpRun *run, int chunk);

void warp_sources_close(WarpRun *run);
