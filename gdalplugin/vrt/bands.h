/* The one place that interprets a source. A file becomes a node that reads it, and a VRT the graph
 * of what it does, down to its files. What cannot be described is read through GDAL, in stock's
 * windows if those are known. */
#pragma once

#include "gdalplugin/engine/inputs.h"

/* See NodeOfBands. */
Node *node_of_bands(Graph *graph, const BandReads *reads);

/* The same for bands that the graph reads again. If their pixels do not depend on how they are
 * read, later descriptions of them get this node. */
Node *shared_node_of_bands(Graph *graph, const BandReads *reads);

/* For a VRT's sources: keeps a pooled dataset open for as long as the graph. Returns the dataset
 * that has the pixels, or NULL. */
GDALDatasetH hold_for_graph(Graph *graph, GDALDatasetH dataset);
