/* Planned overview levels as a graph, with an output for each. */
#pragma once

#include "gdalplugin/engine/inputs.h"
#include "gdalplugin/ops/overview/levels.h"

/* The pixels of all levels. */
uint64_t levels_pixels(const Levels *levels);

/* False, with the reason in the graph, if stock must make them. */
bool levels_describe(Graph *graph, const Levels *levels, NodeOfBands node_of_bands);

/* The same for the zooms of a GeoPackage or an MBTiles file, whoever is to store their tiles. */
bool levels_admit_tables(Graph *graph, const Levels *levels);

/* As levels_describe() for such zooms, whose tiles the lanes then decode and encode. */
bool levels_describe_tables(Graph *graph, const Levels *levels, NodeOfBands node_of_bands);

/* For levels that are never written. This checks that each would read back as it is computed, and
 * adds their cost. */
bool levels_admit_unwritten(Graph *graph, const Levels *levels);

/* The node of one of those steps. */
Node *level_node(Graph *graph, const Levels *levels, int step, NodeOfBands node_of_bands);
