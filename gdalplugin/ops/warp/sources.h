/* A warp's source pixels. They come from nodes that all chunks share or, if the source must be read
 * as stock reads it, chunk by chunk. */
#pragma once

#include "gdalplugin/ops/warp/warp.h"

/* False, with the reason in the graph, if the source cannot be read in any way that suits. */
bool warp_sources_describe(Warp *warp, NodeOfBands node_of_bands);

/* Gives up the shared nodes, and lets GDAL's cache serve the chunks. False if out of memory. */
bool warp_sources_follow_stock(Warp *warp, Job *job);

/* Before a piece of the chunk is computed. False if the lane has failed. */
bool warp_sources_await(Warp *warp, Lane *lane, int chunk);

const WarpSources *warp_sources_of(const Warp *warp, int chunk);

/* After the chunk's last piece, on any thread. */
void warp_sources_release(Warp *warp, int chunk);
