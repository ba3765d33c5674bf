/* Planned overview levels as a graph, with an output for each. */
#pragma once

#include "gdalplugin/engine/inputs.h"
#include "gdalplugin/ops/overview/levels.h"

/* The pixels of all levels. */
uint64_t levels_pixels(const Levels *levels);

/* False, with the reason in the graph, if stock must make them. `of_base` describes the full
 * resolution, and `of_level` the levels that are read back. */
bool levels_describe(Graph *graph, const Levels *levels, NodeOfBands of_base, NodeOfBands of_level);
