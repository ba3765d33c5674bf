/* The geometry of a source pixel laid over the output, for `sum`. */
#pragma once

#include "cuda/warp/kernels.h"

/* Clipping a quadrilateral to a square leaves at most eight corners, and rounding may add some. */
enum { MOST_CORNERS = 12 };

typedef struct {
    int count;
    double x[MOST_CORNERS], y[MOST_CORNERS];
} Polygon;

MATH_FN double polygon_area(const double *x, const double *y, int count)
{
    double twice = 0;
    for (int i = 0; i < count; i++)
        twice += x[i] * (y[(i + 1) % count] - y[(i + count - 1) % count]);
    return 0.5 * fabs(twice);
}

MATH_FN void add_corner(Polygon *polygon, double x, double y)
{
    if (polygon->count < MOST_CORNERS) {
        polygon->x[polygon->count] = x;
        polygon->y[polygon->count++] = y;
    }
}

/* Keeps the part with x in [0, 1], and turns it a quarter about the unit square's centre. */
MATH_FN void clip_and_turn(const Polygon *from, Polygon *to)
{
    to->count = 0;
    for (int i = 0; i < from->count; i++) {
        const int next = i + 1 < from->count ? i + 1 : 0;
        const double x = from->x[i];
        const double run = from->x[next] - x;
        if (x >= 0 && x <= 1)
            add_corner(to, from->y[i], 1 - x);
        for (int crossing = 0; crossing < 2; crossing++) {
            const double side = (crossing == 0) == (run > 0) ? 0 : 1;
            if ((x < side && from->x[next] > side) || (x > side && from->x[next] < side))
                add_corner(to, from->y[i] + (side - x) / run * (from->y[next] - from->y[i]),
                           1 - side);
        }
    }
}

/* The area that the quad shares with output pixel (x, y). */
MATH_FN double overlap_area(const Quad *quad, int x, int y)
{
    Polygon polygon;
    Polygon turned;
    polygon.count = 0;
    for (int i = 0; i < 4; i++)
        add_corner(&polygon, quad->x[i] - x, quad->y[i] - y);
    clip_and_turn(&polygon, &turned);
    clip_and_turn(&turned, &polygon);
    return polygon_area(polygon.x, polygon.y, polygon.count);
}

/* Taken from the first corner, so that large coordinates do not cancel. */
MATH_FN double quad_area(const Quad *quad)
{
    double x[4];
    double y[4];
    for (int i = 0; i < 4; i++) {
        x[i] = quad->x[i] - quad->x[0];
        y[i] = quad->y[i] - quad->y[0];
    }
    return polygon_area(x, y, 4);
}

/* Whether the sides from corner a to b and from c to d meet. */
MATH_FN bool sides_meet(const Quad *quad, int a, int b, int c, int d)
{
    const double *x = quad->x;
    const double *y = quad->y;
    const double cross = (x[a] - x[b]) * (y[c] - y[d]) - (y[a] - y[b]) * (x[c] - x[d]);
    const double along_first = (x[a] - x[c]) * (y[c] - y[d]) - (y[a] - y[c]) * (x[c] - x[d]);
    const double along_second = (x[a] - x[c]) * (y[a] - y[b]) - (y[a] - y[c]) * (x[a] - x[b]);
    return cross != 0 && along_first * cross >= 0 && fabs(along_first) <= fabs(cross) &&
           along_second * cross >= 0 && fabs(along_second) <= fabs(cross);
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
