/* Follows the COG driver. It makes a COG in steps: a warp and overviews go to temporary files,
 * which are then copied. Each is offered by itself. Here the temporary files get a quicker
 * compression, and pixels that were computed for the overviews are kept for the copy. */
#pragma once

#include "gdalplugin/engine/inputs.h"
#include "gdalplugin/hooks/copy.h"

/* Any driver's CreateCopy, which may be the COG driver's or its last step. */
GDALDatasetH cog_create_copy(const CreateCopy *call);

/* node_of_bands() for the source of overviews. Inside the COG driver, a node that computes is kept.
 */
Node *cog_node_of_bands(Graph *graph, const BandReads *reads);

/* For Offer.keeper: NULL unless the graph has such a node. */
Graph **cog_keeper_of(const Graph *graph);
