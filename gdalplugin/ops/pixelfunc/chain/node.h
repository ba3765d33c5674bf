/* The node that computes a chain's outputs. */
#pragma once

#include "gdalplugin/engine/inputs.h"
#include "gdalplugin/ops/pixelfunc/chain/chain.h"

/* The chain must last as long as the graph. NULL if it cannot be done, with the reason in the
 * graph. `is_own`: the outputs are our own functions, for which no windows are stock's. */
Node *chain_node(Graph *graph, const Chain *chain, Window area, bool is_own,
                 NodeOfBands node_of_bands);
