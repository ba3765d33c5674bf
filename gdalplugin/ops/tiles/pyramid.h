/* The zooms of `gdal raster tile` as the outputs of one graph. */
#pragma once

#include "gdalplugin/ops/tiles/lower_zoom.h"
#include "gdalplugin/ops/tiles/workers.h"
#include "gdalplugin/ops/warp/setup.h"

enum { MOST_ZOOMS = 40 };

typedef struct {
    Zoom zoom;
    ZoomFolder folder;
    WindowList missing; /* the pixels of the tiles to make */
} PyramidLevel;

typedef struct {
    /* The caller sets these, and of each level its `zoom` and the folder's `zoom` and `tiles`. */
    WarpSetup setup;
    FolderRules rules;
    ResampleMethod method; /* of the lower zooms */
    bool resumes;
    StockJobs stock;
    PyramidLevel levels[MOST_ZOOMS]; /* from the highest zoom down */
    int level_count;
} Pyramid;

/* Finds the tiles to make and what they cost, which is quick. False, with the reason in the graph,
 * if the pixels might not be stock's. */
bool pyramid_plan(Graph *graph, Pyramid *pyramid, NodeOfBands node_of_bands);

uint64_t pyramid_pixels(const Pyramid *pyramid);

/* Adds the outputs, once the job is taken: the back end can start meanwhile. */
bool pyramid_describe(Graph *graph, Pyramid *pyramid, NodeOfBands node_of_bands);

void pyramid_close(Pyramid *pyramid);
