/* Nodes that take the place of bands for the rest of a graph's description. So several readers
 * share one node, and a temporary file of GDAL's need never be written. */
#pragma once

#include "gdalplugin/engine/graph.h"
#include "gdalplugin/io/band_io.h"

typedef struct StandIn {
    const GDALRasterBandH *bands; /* one for each of the node's */
    Node *node;
    bool is_unwritten; /* the bands' own file does not have the pixels */
    struct StandIn *next;
    Graph *graph;
} StandIn;

/* `node`, which may be NULL, is returned. It should be one that is cheap to fetch again. */
Node *stand_in_for(Graph *graph, const GDALRasterBandH *bands, Node *node, bool is_unwritten);

/* The node that has all of the set's bands within `area`, or NULL. Sets `numbers` to their places
 * in it. */
Node *stand_in_of(const Graph *graph, const BandSet *set, Window area, int *numbers);

/* Whether GDAL, if it read the set, might come to a file that has not been written. */
bool reads_unwritten_file(const Graph *graph, const BandSet *set);
