/* The node of several warps into one new raster, each over those before it. */
#pragma once

#include "gdalplugin/ops/warp/warp.h"

/* The warps have the same bands and type. `blank` is the raster's pixel before the first. NULL if
 * it cannot be done, with the reason in the graph. */
Node *mosaic_node(Graph *graph, const WarpTask *tasks, int count, const void *blank,
                  NodeOfBands node_of_bands);
