/* The box of source pixels under one output pixel, for the statistical methods. */
#pragma once

#include "cuda/warp/taps.h"

/* From `low` to `high`, which touches pixels `first` up to `end`. */
typedef struct {
    double low, high;
    int first, end;
} BoxSide;

typedef struct {
    BoxSide x, y;
    double z;
} Box;

/* How far outside the window a corner may lie. */
MATH_FN double box_margin(const FilterAxis *axis)
{
    return 2 * fmax(1.0, ceil(1 / axis->scale));
}

MATH_FN bool near_window(const WarpArgs *args, Point corner)
{
    const Window *window = &args->source.window;
    const double u = corner.x - window->x;
    const double v = corner.y - window->y;
    return u >= -box_margin(&args->axes[0]) && u - window->width <= box_margin(&args->axes[0]) &&
           v >= -box_margin(&args->axes[1]) && v - window->height <= box_margin(&args->axes[1]);
}

MATH_FN bool fit_extent(const WarpArgs *args, BoxSide *extent, int size, bool wraps)
{
    if (args->rules.area_skips_outside && !(extent->high > -1e-10 && extent->low < size + 1e-10))
        return false;
    extent->first = (int)fmin(fmax(floor(extent->low + 1e-10), 0.0), (double)size);
    extent->end = (int)ceil(extent->high - 1e-10);
    if (!wraps)
        extent->end = min_int(extent->end, size);
    if (extent->first == extent->end && extent->end < size)
        extent->end++;
    return true;
}

/* GDAL spans the box by two corners only, however the pixel is turned. */
MATH_FN bool find_box(const WarpArgs *args, int x, int y, Box *box)
{
    const Window *window = &args->source.window;
    const Point a = point_at(&args->coordinates, args->piece.x + x, args->piece.y + y);
    const Point b = point_at(&args->far_corners, args->piece.x + x, args->piece.y + y);
    if (!near_window(args, a) || !near_window(args, b))
        return false;
    const bool wraps = args->wraps && args->wraps[piece_index(args, x, y)];
    box->x.low = (wraps ? fmax(a.x, b.x) : fmin(a.x, b.x)) - window->x;
    box->x.high = (wraps ? fmin(a.x, b.x) + window->width : fmax(a.x, b.x)) - window->x;
    box->y.low = fmin(a.y, b.y) - window->y;
    box->y.high = fmax(a.y, b.y) - window->y;
    box->z = a.z;
    return fit_extent(args, &box->x, window->width, wraps) &&
           fit_extent(args, &box->y, window->height, false);
}

MATH_FN double extent_weight(const BoxSide *extent, int i)
{
    if (i == extent->first)
        return i + 1 == extent->end ? 1 : 1 - (extent->low - i);
    return i + 1 == extent->end ? 1 - (extent->end - extent->high) : 1;
}

/* A walk over the box's cells that count, row by row. */
typedef struct {
    int i, j;
    int pixel;
    Sample tap; /* of the last cell that passed the unified mask */
} BoxCell;

MATH_FN BoxCell before_first_cell(const Box *box)
{
    const BoxCell cell = {box->x.first - 1, box->y.first, 0, {0, 0}};
    return cell;
}

MATH_FN bool next_cell(const WarpSource *source, const SourceChannel *channel, const Box *box,
                       BoxCell *cell)
{
    const int width = source->window.width;
    while (box->x.first < box->x.end) {
        if (++cell->i == box->x.end) {
            cell->i = box->x.first;
            cell->j++;
        }
        if (cell->j >= box->y.end)
            break;
        cell->pixel = source_pixel(source, cell->i < width ? cell->i : cell->i % width, cell->j);
        if (source->valid && !source->valid[cell->pixel])
            continue;
        cell->tap = masked_tap(source, channel, cell->pixel);
        if (cell->tap.density > LEAST_BAND_DENSITY)
            return true;
    }
    return false;
}

MATH_FN double cell_weight(const Box *box, const BoxCell *cell)
{
    return extent_weight(&box->y, cell->j) * extent_weight(&box->x, cell->i);
}
