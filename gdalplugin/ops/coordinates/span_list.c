#include "gdalplugin/ops/coordinates/span_list.h"

#include <stdlib.h>

#include "gdalplugin/support/memory.h"

Bounds bounds_none(void)
{
    return (Bounds){INFINITY, INFINITY, -INFINITY, -INFINITY};
}

void bounds_include(Bounds *bounds, double x, double y)
{
    if (!isfinite(x) || !isfinite(y))
        return;
    bounds->least_x = x < bounds->least_x ? x : bounds->least_x;
    bounds->least_y = y < bounds->least_y ? y : bounds->least_y;
    bounds->greatest_x = x > bounds->greatest_x ? x : bounds->greatest_x;
    bounds->greatest_y = y > bounds->greatest_y ? y : bounds->greatest_y;
}

Window bounds_to_window(const Bounds *bounds, Window window, int margin_x, int margin_y)
{
    const double left = fmax(floor(bounds->least_x) - margin_x, window.x);
    const double top = fmax(floor(bounds->least_y) - margin_y, window.y);
    const double right = fmin(floor(bounds->greatest_x) + margin_x + 1, window.x + window.width);
    const double bottom = fmin(floor(bounds->greatest_y) + margin_y + 1, window.y + window.height);
    if (!(left < right && top < bottom))
        return (Window){0, 0, 0, 0};
    return (Window){(int)left, (int)top, (int)(right - left), (int)(bottom - top)};
}

void span_list_init(SpanList *list, Window window)
{
    *list = (SpanList){.window = window, .bounds = bounds_none()};
    list->row_starts = calloc((size_t)window.height + 1, sizeof(int));
    list->out_of_memory = !list->row_starts;
}

void span_list_free(SpanList *list)
{
    free(list->row_starts);
    free(list->spans);
    free(list->points);
    *list = (SpanList){.bounds = bounds_none()};
}

/* The array, grown to hold `needed` items, or as it was if that fails. */
static void *grown(SpanList *list, void *items, size_t item_size, int *capacity, int needed)
{
    if (needed <= *capacity || list->out_of_memory)
        return items;
    void *moved = array_with_room(items, item_size, capacity, needed);
    list->out_of_memory = !moved;
    return moved ? moved : items;
}

static bool reserve(SpanList *list, int spans, int points)
{
    list->spans =
        grown(list, list->spans, sizeof(Span), &list->span_capacity, list->span_count + spans);
    list->points =
        grown(list, list->points, sizeof(Point), &list->point_capacity, list->point_count + points);
    return !list->out_of_memory;
}

/* Whether the current row ends with a span of this kind. */
static bool row_ends_with(const SpanList *list, SpanKind kind)
{
    return list->span_count > list->row_starts[list->rows] &&
           list->spans[list->span_count - 1].kind == kind;
}

void span_list_add_nowhere(SpanList *list, int column)
{
    if (reserve(list, 1, 0) && !row_ends_with(list, SPAN_NOWHERE))
        list->spans[list->span_count++] = (Span){.column = column, .kind = SPAN_NOWHERE};
}

void span_list_add_line(SpanList *list, int column, int last_column, const Span *line)
{
    if (!reserve(list, 1, 0))
        return;
    list->spans[list->span_count] = *line;
    list->spans[list->span_count++].column = column;
    const Point ends[2] = {line_point(line, column), line_point(line, last_column)};
    bounds_include(&list->bounds, ends[0].x, ends[0].y);
    bounds_include(&list->bounds, ends[1].x, ends[1].y);
}

static Span span_of_points(const SpanList *list, int column, SpanKind kind)
{
    return (Span){
        .column = column, .origin = column, .kind = kind, .first_point = list->point_count};
}

void span_list_add_point(SpanList *list, int column, Point point)
{
    if (!reserve(list, 1, 1))
        return;
    if (!row_ends_with(list, SPAN_POINTS))
        list->spans[list->span_count++] = span_of_points(list, column, SPAN_POINTS);
    list->points[list->point_count++] = point;
    bounds_include(&list->bounds, point.x, point.y);
}

void span_list_add_curve(SpanList *list, int column, int last_column, const Point *terms)
{
    if (!reserve(list, 1, CURVE_TERMS))
        return;
    Span *span = &list->spans[list->span_count++];
    *span = span_of_points(list, column, SPAN_CURVE);
    span->step.x = 2.0 / (last_column - column);
    memcpy(list->points + list->point_count, terms, sizeof(Point[CURVE_TERMS]));
    list->point_count += CURVE_TERMS;
    list->has_curves = true;

    Point reach = {0, 0, 0}; /* no Chebyshev polynomial exceeds 1 */
    for (int i = 1; i < CURVE_TERMS; i++) {
        reach.x += fabs(terms[i].x);
        reach.y += fabs(terms[i].y);
    }
    bounds_include(&list->bounds, terms[0].x - reach.x, terms[0].y - reach.y);
    bounds_include(&list->bounds, terms[0].x + reach.x, terms[0].y + reach.y);
}

void span_list_end_row(SpanList *list)
{
    if (!list->out_of_memory)
        list->row_starts[++list->rows] = list->span_count;
}

void span_list_set_point(SpanList *list, int column, int row, Point point)
{
    if (!reserve(list, 2, 1))
        return;
    /* The span stays in place, and a copy of it resumes after the point. Spans that end up empty
     * do no harm, since the last one that starts at a column wins. */
    const Coordinates view = span_list_view(list);
    const int after = (int)(span_at(&view, column, row) - list->spans) + 1;
    memmove(list->spans + after + 2, list->spans + after,
            (size_t)(list->span_count - after) * sizeof(Span));
    list->spans[after] = span_of_points(list, column, SPAN_POINTS);
    list->spans[after + 1] = list->spans[after - 1];
    list->spans[after + 1].column = column + 1;
    list->span_count += 2;
    list->points[list->point_count++] = point;
    for (int later = row - list->window.y + 1; later <= list->rows; later++)
        list->row_starts[later] += 2;
}

size_t span_list_bytes(const SpanList *list)
{
    return (size_t)list->span_count * sizeof(Span) + (size_t)list->point_count * sizeof(Point) +
           (size_t)(list->rows + 1) * sizeof(int);
}

Coordinates span_list_view(const SpanList *list)
{
    return (Coordinates){list->window, list->row_starts, list->spans, list->points};
}

/* One transfer, because each costs a call into the driver. */
Coordinates span_list_send(const SpanList *list, Lane *lane)
{
    const size_t span_bytes = (size_t)list->span_count * sizeof(Span);
    const size_t point_bytes = (size_t)list->point_count * sizeof(Point);
    const size_t bytes = span_list_bytes(list);
    char *packed = malloc(bytes);
    char *sent = NULL;
    if (packed && !list->out_of_memory) {
        memcpy(packed, list->spans, span_bytes);
        if (point_bytes)
            memcpy(packed + span_bytes, list->points, point_bytes);
        memcpy(packed + span_bytes + point_bytes, list->row_starts,
               bytes - span_bytes - point_bytes);
        sent = lane_send(lane, packed, bytes);
    }
    free(packed);
    if (!sent) {
        lane_fail(lane, OUT_OF_HOST_MEMORY);
        return (Coordinates){list->window, NULL, NULL, NULL};
    }
    return (Coordinates){list->window, (void *)(sent + span_bytes + point_bytes), (void *)sent,
                         (void *)(sent + span_bytes)};
}
