/* The area that a polygon shares with the unit square, found by GDAL's method: gather the corners
 * and crossings, order them by angle, and measure that outline. Where corners lie exactly on the
 * square's sides that order can be wrong, and the area with it. Those are stock's pixels too. */
#pragma once

#include "cuda/kernel.h"

/* Four corners of each shape, and sixteen pairs of sides. */
enum { MOST_POINTS = 24 };

typedef struct {
    double x, y;
} Vertex;

MATH_FN double outline_area(const Vertex *points, int count)
{
    double twice = 0;
    for (int i = 0; i < count; i++)
        twice += points[i].x * (points[(i + 1) % count].y - points[(i + count - 1) % count].y);
    return 0.5 * fabs(twice);
}

/* Whether the segments from a to b and from c to d meet, and how far along the first. */
MATH_FN bool segments_meet(Vertex a, Vertex b, Vertex c, Vertex d, double *share)
{
    const double cross = (a.x - b.x) * (c.y - d.y) - (a.y - b.y) * (c.x - d.x);
    const double along_first = (a.x - c.x) * (c.y - d.y) - (a.y - c.y) * (c.x - d.x);
    const double along_second = (a.x - c.x) * (a.y - b.y) - (a.y - c.y) * (a.x - b.x);
    const bool meet = cross != 0 && along_first * cross >= 0 && fabs(along_first) <= fabs(cross) &&
                      along_second * cross >= 0 && fabs(along_second) <= fabs(cross);
    *share = meet ? along_first / cross : 0;
    return meet;
}

/* Whether the point is on one side of all the edges, or on them. */
MATH_FN bool encloses(const Vertex *corners, int count, Vertex point)
{
    double side = 0;
    for (int i = 0; i < count; i++) {
        const Vertex a = corners[i];
        const Vertex b = corners[(i + 1) % count];
        const double cross = (point.x - a.x) * (b.y - a.y) - (b.x - a.x) * (point.y - a.y);
        if (fabs(side) < 1e-20)
            side = cross;
        else if (side * cross < 0)
            return false;
    }
    return true;
}

/* `p` and `q` are relative to the lowest point. */
MATH_FN bool comes_before(Vertex p, Vertex q)
{
    if (p.y == 0 && q.y == 0)
        return p.x < q.x;
    if (p.x == 0 && q.x == 0)
        return p.y < q.y;
    const double p_slope = p.x != 0 ? p.y / p.x : p.y == 0 ? 0 : 1.7976931348623157e308;
    const double q_slope = q.x != 0 ? q.y / q.x : q.y == 0 ? 0 : 1.7976931348623157e308;
    return (p_slope >= 0) == (q_slope >= 0) ? p_slope < q_slope : p_slope >= 0;
}

MATH_FN Vertex relative_to(Vertex origin, Vertex point)
{
    const Vertex offset = {point.x - origin.x, point.y - origin.y};
    return offset;
}

/* A stable sort, as the C++ library's is for so few. Returns the count without repeats. */
MATH_FN int order_by_angle(Vertex *points, int count)
{
    Vertex lowest = points[0];
    for (int i = 1; i < count; i++)
        if (points[i].y < lowest.y || (points[i].y == lowest.y && points[i].x < lowest.x))
            lowest = points[i];
    for (int i = 1; i < count; i++) {
        const Vertex moving = points[i];
        int place = i;
        for (; place > 0 &&
               comes_before(relative_to(lowest, moving), relative_to(lowest, points[place - 1]));
             place--)
            points[place] = points[place - 1];
        points[place] = moving;
    }
    int distinct = 1;
    for (int i = 1; i < count; i++)
        if (points[i].x != points[distinct - 1].x || points[i].y != points[distinct - 1].y)
            points[distinct++] = points[i];
    return distinct;
}

/* For a convex polygon of three or four corners. */
MATH_FN double area_in_unit_square(const Vertex *corners, int count)
{
    const Vertex square[4] = {{0, 0}, {1, 0}, {1, 1}, {0, 1}};
    Vertex points[MOST_POINTS];
    int found = 0;
    for (int i = 0; i < 4; i++)
        if (encloses(corners, count, square[i]))
            points[found++] = square[i];
    if (found == 4)
        return 1;
    for (int i = 0; i < count; i++)
        if (encloses(square, 4, corners[i]))
            points[found++] = corners[i];
    for (int pair = 0; pair < 4 * count; pair++) {
        const Vertex a = square[pair / count];
        const Vertex b = square[(pair / count + 1) % 4];
        double share;
        if (segments_meet(a, b, corners[pair % count], corners[(pair + 1) % count], &share)) {
            points[found].x = a.x + share * (b.x - a.x);
            points[found++].y = a.y + share * (b.y - a.y);
        }
    }
    found = found ? order_by_angle(points, found) : 0;
    return found >= 3 ? outline_area(points, found) : 0;
}

/* GDAL looks at the turns at the last three corners only. */
MATH_FN bool looks_convex(const Vertex corners[4])
{
    bool left = false;
    bool right = false;
    for (int i = 0; i < 3; i++) {
        const Vertex a = corners[i];
        const Vertex b = corners[i + 1];
        const Vertex c = corners[(i + 2) % 4];
        const double turn = (b.y - a.y) * (c.x - b.x) - (b.x - a.x) * (c.y - b.y);
        left |= turn >= 1e-20;
        right |= turn <= -1e-20;
    }
    return !(left && right);
}
