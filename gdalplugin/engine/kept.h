/* A node that takes all that one output writes, for a later output to fetch. */
#pragma once

#include "gdalplugin/engine/graph.h"
#include "gdalplugin/io/spool.h"

/* The pixels stay on the back end, unless there is a `spool`. */
Node *kept_node(Graph *graph, const Node *like, Spool *spool);

/* The rasters must not overlap. */
bool kept_node_put(Node *node, Lane *lane, const Raster *pixels);
