/* Coordinates while the host builds them. */
#pragma once

#include "cuda/warp/coordinates.h"
#include "gdalplugin/pipeline/lane.h"

/* Empty while least_x > greatest_x. */
typedef struct {
    double least_x, least_y, greatest_x, greatest_y;
} Bounds;

typedef struct {
    Window window;
    int *row_starts;
    int rows;
    Span *spans;
    int span_count, span_capacity;
    Point *points;
    int point_count, point_capacity;
    Bounds bounds; /* holds every point that is used */
    bool has_curves;
    bool out_of_memory; /* from then on, additions do nothing */
    bool irregular;     /* GDAL's approximator would have given up in mid-row */
} SpanList;

void span_list_init(SpanList *list, Window window);
void span_list_free(SpanList *list);

/* Spans are added row by row, left to right. */
void span_list_add_nowhere(SpanList *list, int column);
void span_list_add_line(SpanList *list, int column, int last_column, const Span *line);
void span_list_add_point(SpanList *list, int column, Point point);
void span_list_add_curve(SpanList *list, int column, int last_column, const Point *terms);
void span_list_end_row(SpanList *list);

/* Replaces one point of a finished list. */
void span_list_set_point(SpanList *list, int column, int row, Point point);

size_t span_list_bytes(const SpanList *list);

/* The list as host code reads it, and as kernels do. */
Coordinates span_list_view(const SpanList *list);
Coordinates span_list_send(const SpanList *list, Lane *lane);

Bounds bounds_none(void);
void bounds_include(Bounds *bounds, double x, double y);

/* The pixels of `window` within `margin` of the bounds. */
Window bounds_to_window(const Bounds *bounds, Window window, int margin_x, int margin_y);
