/* Resampled reads, as they reach GDAL's two RasterIOResampled functions. */
#pragma once

#include "gdalplugin/ops/resample/node.h"

/* One axis of a read: the window in whole pixels, the exact one, and the buffer's size. */
typedef struct {
    int offset, size;
    double exact_offset, exact_size;
    int pixels;
} Sampling;

typedef struct {
    Sampling x, y;
} Geometry;

/* From the arguments of RasterIO. `extra` may be NULL. */
Geometry geometry_of(Window window, int columns, int rows, const GDALRasterIOExtraArg *extra);

/* A band, and whether stock resamples it in the dataset's function, together with others. */
typedef struct {
    GDALRasterBandH band;
    bool together;
} Member;

/* A read, and where its pixels go in a larger output. */
typedef struct {
    Geometry geometry; /* of no pixels for a read that is not made */
    int x, y;
} Placement;

Window placement_window(const Placement *placement);

/* Some reads, each of every member. The members have one size and one type. */
typedef struct {
    ResampleMethod method;
    PixelType result; /* the type to which stock rounds, before it converts to the buffer's */
    const Member *members;
    int member_count;
    const Placement *placements;
    int placement_count;
    int block_width; /* optional: that of the bands which the members stand for */
} Reads;

/* The node of the reads. NULL if it cannot be done, with the reason in the graph. */
Node *reads_node(Graph *graph, const Reads *reads, bool feeds_sink, NodeOfBands node_of_bands);
