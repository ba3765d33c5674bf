/* What a warp costs stock and the GPU. */
#pragma once

#include "gdalplugin/ops/warp/setup.h"

/* How much of the source lies under one output pixel of a chunk, across and down. */
typedef struct {
    double shrink[2];
    double taps[2];
} Spread;

Spread chunk_spread(const WarpSetup *setup, const Chunk *chunk);

/* On the back end, with its masks. */
double source_pixel_bytes(const WarpSetup *setup);

/* The steps, as cost.h counts them, that one tap of one output pixel takes for all bands. */
double steps_per_tap(const WarpSetup *setup);

/* Whether a piece's rows of taps get a thread each, which only the filters' order of addition
 * allows. */
bool spreads_rows(WarpMethod method, double pixels, double rows);

/* The most source that one output pixel needs, in bytes. */
double largest_pixel_bytes(const WarpSetup *setup, const Chunk *chunks, int count);

/* Without the reading and writing. */
Estimate warp_estimate(const WarpSetup *setup, const Chunk *chunks, int count);
