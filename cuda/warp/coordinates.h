/* Transformed coordinates of a block of points, as a few spans a row. */
#pragma once

#include "cuda/kernel.h"

/* A point that failed to transform has a NaN x. */
typedef struct {
    double x, y, z;
} Point;

typedef enum {
    SPAN_NOWHERE, /* none of its points is used */
    SPAN_LINE,    /* start + step * (column - origin) */
    SPAN_POINTS,  /* points[first_point + column - origin] */
    SPAN_CURVE,   /* Chebyshev series at points[first_point], in (column - origin) * step.x - 1 */
} SpanKind;

enum { CURVE_TERMS = 8 };

/* Covers the columns from `column` up to the next span's. */
typedef struct {
    int column, origin;
    SpanKind kind;
    int first_point;
    Point start, step;
} Span;

typedef struct {
    Window window;
    const int *row_starts; /* window.height + 1 indices into spans */
    const Span *spans;
    const Point *points;
} Coordinates;

/* Clenshaw's recurrence. */
MATH_FN Point chebyshev_sum(const Point *terms, double t)
{
    Point next = {0, 0, 0};
    Point after = {0, 0, 0};
    for (int i = CURVE_TERMS - 1; i >= 0; i--) {
        const double factor = i ? 2 * t : t;
        const Point sum = {terms[i].x + (factor * next.x - after.x),
                           terms[i].y + (factor * next.y - after.y),
                           terms[i].z + (factor * next.z - after.z)};
        after = next;
        next = sum;
    }
    return next;
}

MATH_FN Point line_point(const Span *line, int column)
{
    const double distance = column - line->origin;
    const Point point = {line->start.x + line->step.x * distance,
                         line->start.y + line->step.y * distance,
                         line->start.z + line->step.z * distance};
    return point;
}

MATH_FN Point span_point(const Span *span, const Point *points, int column)
{
    const double distance = column - span->origin;
    if (span->kind == SPAN_LINE)
        return line_point(span, column);
    if (span->kind == SPAN_POINTS)
        return points[span->first_point + column - span->origin];
    if (span->kind == SPAN_CURVE)
        return chebyshev_sum(points + span->first_point, distance * span->step.x - 1);
    const Point nowhere = {NAN, NAN, NAN};
    return nowhere;
}

MATH_FN const Span *span_at(const Coordinates *coordinates, int column, int row)
{
    const int *starts = coordinates->row_starts + (row - coordinates->window.y);
    int low = starts[0];
    int high = starts[1] - 1;
    while (low < high) {
        const int middle = (low + high + 1) / 2;
        if (coordinates->spans[middle].column <= column)
            low = middle;
        else
            high = middle - 1;
    }
    return &coordinates->spans[low];
}

MATH_FN Point point_at(const Coordinates *coordinates, int column, int row)
{
    return span_point(span_at(coordinates, column, row), coordinates->points, column);
}
