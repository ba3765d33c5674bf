/* Computing one window of a chain's outputs, and what that takes. */
#pragma once

#include "gdalplugin/ops/pixelfunc/chain/chain.h"

/* The window that each step must produce, for free(); empty for steps that nothing uses. */
Window *chain_windows(const Chain *chain, Window window);

/* The back-end memory, in bytes, for a window of that size anywhere in the raster. */
double chain_footprint(const Chain *chain, int width, int height);

/* The outputs as the bands of one raster, in memory from lane_alloc(). */
Raster chain_evaluate(const Chain *chain, Lane *lane, Node *const *sources, const char *constants,
                      Window window);
