/* The nodes that a graph starts from: GDAL's bands, and pixels that are at hand. Each function
 * returns NULL if it cannot be done, with the reason in the graph. */
#pragma once

#include "gdalplugin/engine/graph.h"
#include "gdalplugin/io/reader.h"

/* How stock would read some bands. */
typedef struct {
    BandSet set;
    PixelType type;
    Window area;
    /* The windows that it would ask for, if they do not overlap; they may reach past the area. */
    const Tiling *windows;
    bool may_narrow;        /* a node may have a type that fits in `type` */
    bool goes_down;         /* the node's windows are fetched more or less from the top down */
    bool is_one_of_many;    /* see ReadPlan */
    const char *why_serial; /* likewise */
    bool names_method;      /* other than nearest, which a VRT hands on to its own sources */
    const char *why_finite; /* if set, read_node() fails for it on NaN or an infinity */
} BandReads;

/* A node with the pixels of those reads, which are to be converted to their type as RasterIO does.
 * NULL if they depend on windows that are not known. VRTs hold operations and operations read VRTs,
 * so an operation is given this function: see vrt/bands.h. */
typedef Node *(*NodeOfBands)(Graph *graph, const BandReads *reads);

/* Asks GDAL, or the file, for exactly each window that is fetched or read. `stored` is the first
 * band, or the one in GDAL's pool that it stands for. */
Node *read_node(Graph *graph, const BandReads *reads, ReadFreedom freedom, GDALRasterBandH stored);

/* The `fetch` of a node that has a `read`. */
Raster fetch_by_reading(Node *node, Lane *lane, Window window);

/* After its start: whether lanes can read at the same time. */
bool read_node_is_parallel(const Node *node);

/* `input`, which may be NULL, through the tile cache: see cache_in_blocks(). */
Node *cached_node(Graph *graph, Node *input);

/* The same, if computing a window twice would cost more than caching it. */
Node *node_for_rereading(Graph *graph, Node *input);

/* Bytes that go to the back end once. */
Node *table_node(Graph *graph, const void *table, size_t bytes);

/* NULL for no node. */
const void *table_fetch(Node *table, Lane *lane);
