/* A node that lays parts of other nodes over a background, as a VRT does its sources. Each function
 * returns NULL if it cannot be done, or is given NULL, with the reason in the graph. */
#pragma once

#include "cuda/paste/paste.h"
#include "gdalplugin/engine/inputs.h"

typedef struct {
    Window window;    /* that it covers */
    int across, down; /* from there to the input's coordinates */
    Node *input;
    int from_band, to_band, bands;
    Node *mask; /* optional */
    int mask_band;
    SampleMap map;
    Node *table;           /* if the map has one */
    bool may_meet_unknown; /* the table has values that only GDAL can deal with */
} Layer;

/* `shape` has the area, the bands and the type. `background` is a pixel of that type, or NULL for
 * zeros. The layers are in order, from the bottom. */
Node *paste_node(Graph *graph, Node shape, const void *background, const Layer *layers, int count);

/* A map that converts as RasterIO does. False if the kernels may not give GDAL's values. */
bool plain_map(PixelType from, PixelType to, SampleMap *map);

/* These bands of `input`, counted from 0, as `type`. NULL for `bands` is all of them. */
Node *selection_node(Graph *graph, Node *input, const int *bands, int count, PixelType type);

/* Fills a raster with one pixel, which is in host memory. */
void fill_raster(Lane *lane, const Raster *raster, const void *pixel);
