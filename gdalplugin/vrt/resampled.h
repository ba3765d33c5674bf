/* A VRT's source that resamples. Each window that stock reads is resampled by itself, so GDAL is
 * asked, in a dry run, what it would resample for each. */
#pragma once

#include "gdalplugin/engine/inputs.h"
#include "gdalplugin/vrt/source.h"

/* `reads` has the source's bands and their type, and the VRT's area and windows. The node is in the
 * VRT's coordinates, and its area is all that the source fills of those windows. NULL if it cannot
 * be done, with the reason in the graph. */
Node *resampled_node(Graph *graph, const VrtSource *source, const BandReads *reads);
