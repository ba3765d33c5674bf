/* The mask that GDALRescaledAlphaBand makes of a 16-bit alpha band. */
#pragma once

#include "gdalplugin/engine/graph.h"

/* NULL if it cannot be done, or is given NULL, with the reason in the graph. */
Node *alpha_mask_node(Graph *graph, Node *alpha);
