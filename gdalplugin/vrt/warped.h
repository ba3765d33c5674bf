/* A warped VRT, in the chunks in which stock would warp it. The functions return NULL if it cannot
 * be done, with the reason in the graph. */
#pragma once

#include "gdalplugin/engine/inputs.h"
#include "gdalplugin/ops/warp/operation.h"

Node *warped_node(Graph *graph, const BandReads *reads);

/* The blocks that fill `area`, for a job that GDAL will ask for `repeats` times and that ends with
 * them. The node has the operation's data bands, then its alpha. */
Node *warped_blocks_node(Graph *graph, void *operation, Window area, double repeats);
