/* The chunks in which stock computes an output. A pixel sees only its own chunk of the source. */
#pragma once

#include "gdalplugin/ops/resample/method.h"

/* One axis of a chunk. Stock's formulas number output pixel p as p + index_shift, and source pixel
 * s as s - source_shift; their rounding depends on that. */
typedef struct {
    Extent output, source;
    int index_shift, source_shift;
    double ratio; /* source pixels for each output pixel */
    double delta; /* where index 0 begins in the source */
} AxisSpan;

/* Spans that follow each other without gaps. */
typedef struct {
    AxisSpan *spans;
    int count, capacity;
} Axis;

/* A chunk for each pair of spans. */
typedef struct {
    Axis x, y;
    int gauss_size;
} Grid;

/* Grids that do not overlap. Starts as zero. */
typedef struct {
    Grid *grids;
    int count, capacity;
    bool failed; /* out of memory */
} Layout;

static inline int extent_end(Extent extent)
{
    return extent.first + extent.count;
}

/* The smallest extent that holds both; an empty one adds nothing. */
Extent extent_union(Extent a, Extent b);

Window window_of(Extent x, Extent y);

/* The source pixels from `first` to before `end`, widened by `margin`, within a raster. */
Extent chunk_extent(int64_t first, int64_t end, int64_t margin, int raster_size);

/* A ratio as a whole number of at least 1. */
int whole_factor(double ratio);

/* Starts a grid, to which layout_add_span() adds until layout_end_grid(). */
Grid grid_begin(double y_ratio);
void layout_add_span(Layout *layout, Axis *axis, AxisSpan span);

/* Takes the grid over, and joins it to its neighbours where their spans agree. */
void layout_end_grid(Layout *layout, Grid *grid);

/* After the last grid. False if memory ran out. */
bool layout_finish(Layout *layout);

void layout_free(Layout *layout);

Window grid_output(const Grid *grid);

/* All that the layout's chunks hold of the source. */
Window layout_source(const Layout *layout);

/* The index of the span that holds an output pixel. */
int axis_find(const Axis *axis, int pixel);
