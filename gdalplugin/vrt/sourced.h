/* The bands of a VRT that is made of sources, as VRTSourcedRasterBand::IRasterIO lays them. */
#pragma once

#include "gdalplugin/engine/inputs.h"

/* NULL if it cannot be done, with the reason in the graph. */
Node *sourced_node(Graph *graph, const BandReads *reads);
