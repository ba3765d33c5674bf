/* Computing one window of a graph's outputs, and what that takes. */
#pragma once

#include "gdalplugin/pixelfunc/graph/graph.h"

/* The window that each step must produce, for free(); empty for steps that nothing uses. */
Window *graph_windows(const Graph *graph, Window window);

/* The back-end memory, in bytes, for a window of that size anywhere in the raster. */
double graph_footprint(const Graph *graph, int width, int height);

/* The outputs as the bands of one raster, in memory from lane_alloc(). */
Raster graph_evaluate(const Graph *graph, Lane *lane, Source *const *sources, const char *constants,
                      Window window);
