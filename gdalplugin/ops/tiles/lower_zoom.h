/* A zoom as GenerateOverviewTile makes it, tile by tile, from the mosaic of the zoom above. */
#pragma once

#include "gdalplugin/io/tiles/folder.h"
#include "gdalplugin/ops/resample/node.h"
#include "gdalplugin/ops/tiles/matrix.h"

typedef struct {
    TileMatrix matrix;
    Window tiles; /* its columns and rows that the source meets */
} Zoom;

typedef struct {
    const Zoom *zoom, *above;
    Node *mosaic; /* the pixels of all of the tiles above */
    ResampleMethod method;
    const TileFormat *format;
} LowerZoom;

/* NULL if lower_zoom_node() can be tried; otherwise why not. It needs no `mosaic`. */
const char *lower_zoom_unsupported(const LowerZoom *lower);

/* The pixels of the tiles that lie wholly on the mosaic. */
Window lower_zoom_inside(const LowerZoom *lower);

/* NULL if it cannot be done, with the reason in the graph. */
Node *lower_zoom_node(Graph *graph, const LowerZoom *lower, NodeOfBands node_of_bands);
