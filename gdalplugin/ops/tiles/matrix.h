/* Where the tiles of a zoom lie, to the last bit as `gdal raster tile` has it: a lower zoom's
 * windows follow from these numbers. An axis is 0 for x and 1 for y. */
#pragma once

#include "gdalplugin/gdal/internals.h"
#include "gdalplugin/support/window.h"

typedef struct {
    double top_left[2];
    double step[2]; /* from pixel to pixel; negative for y */
    int tile_size[2], tiles[2];
} TileMatrix;

/* The coordinates of some ground's first and last edge on each axis: left and right, top and
 * bottom. */
typedef struct {
    double edges[2][2];
} Ground;

/* A `tile_size` of 0 keeps the scheme's. */
TileMatrix tile_matrix_of(const TileMatrixLayout *scheme, int tile_size, bool swaps_axes);

/* The coordinate at which a column or a row begins. */
double tile_edge(const TileMatrix *matrix, int axis, int index);

/* The columns and rows that the ground meets. */
Window tiles_under(const TileMatrix *matrix, const Ground *ground);
