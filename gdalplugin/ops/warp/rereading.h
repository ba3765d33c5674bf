/* Foresees how often a warp would read the tiles of a source that the cache cannot hold. */
#pragma once

#include "gdalplugin/ops/warp/warp.h"

#define REREADS "the warp crosses its source too often for the cache to hold it"

/* Reading each tile more often than this, on average, loses against stock's cache. */
#define MOST_PASSES 2.5

typedef struct {
    Window window;
    int chunk;
    int64_t order;
} WarpPiece;

/* If the pieces are computed in this order from the shared sources. NULL is each chunk in turn. */
bool rereads_too_much(const Warp *warp, const Job *job, const WarpPiece *pieces, int count,
                      double most_passes);

/* Whether a PNG or a JPEG would be decoded once: no chunk goes back further than the cache holds.
 */
bool source_is_read_downwards(const Warp *warp, const Job *job);
