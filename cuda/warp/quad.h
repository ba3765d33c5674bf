/* The geometry of a source pixel laid over the output, for `sum`. */
#pragma once

#include "cuda/warp/kernels.h"
#include "cuda/warp/overlap.h"

MATH_FN void corners_from(const Quad *quad, double x, double y, Vertex corners[4])
{
    for (int i = 0; i < 4; i++) {
        corners[i].x = quad->x[i] - x;
        corners[i].y = quad->y[i] - y;
    }
}

/* The area that the quad shares with output pixel (x, y). One that is not convex counts as two
 * triangles. */
MATH_FN double overlap_area(const Quad *quad, int x, int y)
{
    Vertex corners[4];
    corners_from(quad, x, y, corners);
    const bool convex = looks_convex(corners);
    double area = 0;
    for (int part = 0; part < (convex ? 1 : 2); part++) {
        area += area_in_unit_square(corners, convex ? 4 : 3);
        corners[1] = corners[2];
        corners[2] = corners[3];
    }
    return area;
}

/* Taken from the first corner, so that large coordinates do not cancel. */
MATH_FN double quad_area(const Quad *quad)
{
    Vertex corners[4];
    corners_from(quad, quad->x[0], quad->y[0], corners);
    return outline_area(corners, 4);
}

MATH_FN bool is_twisted(const Quad *quad)
{
    Vertex c[4];
    double share;
    corners_from(quad, 0, 0, c);
    return segments_meet(c[0], c[1], c[2], c[3], &share) ||
           segments_meet(c[1], c[2], c[0], c[3], &share);
}

/* Source pixel (i, j) of the chunk's window, clockwise from its top left. False if a corner
 * failed to transform. */
MATH_FN bool quad_of(const Coordinates *corners, const Window *window, const Window *chunk, int i,
                     int j, Quad *quad)
{
    bool complete = true;
    for (int n = 0; n < 4; n++) {
        const Point point =
            point_at(corners, window->x + i + (n == 1 || n == 2), window->y + j + (n >= 2));
        quad->x[n] = point.x - chunk->x;
        quad->y[n] = point.y - chunk->y;
        complete = complete && isfinite(point.x);
    }
    quad->area = 0;
    quad->i = i;
    quad->j = j;
    return complete;
}

/* GDAL subtracts the chunk's offset here even from positions that are relative already. */
MATH_FN bool within_chunk_columns(const Window *chunk, double scale, double x)
{
    return x - chunk->x >= -2 * scale && x - chunk->x <= chunk->width + 2 * scale;
}

/* Whether GDAL takes the quad to straddle a discontinuity such as the antimeridian. */
MATH_FN bool is_cut(const SumArgs *args, const Quad *quad)
{
    const double scale = args->warp.axes[0].scale;
    const double *x = quad->x;
    const double *y = quad->y;
    if (args->warp.rules.sum_cuts_only_jumps &&
        !(fabs(x[0] - x[1]) > 2 * scale && fabs(x[3] - x[2]) > 2 * scale))
        return false;
    const bool left = within_chunk_columns(&args->chunk, scale, x[0]);
    return left == within_chunk_columns(&args->chunk, scale, x[3]) &&
           left != within_chunk_columns(&args->chunk, scale, x[1]) &&
           left != within_chunk_columns(&args->chunk, scale, x[2]) &&
           (y[3] - y[0]) * (y[2] - y[1]) > 0;
}
