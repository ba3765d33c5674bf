#include "gdalplugin/ops/coordinates/trace.h"

#include <stdlib.h>

#include "gdalplugin/ops/coordinates/patches.h"

/* GDAL does not approximate this few points. */
enum { SHORTEST_LINE = 6 };

typedef struct {
    const Trace *trace;
    const Mapping *mapping;
    SpanList *list;
    int begin, end; /* the wanted columns */
    double y;
    double *xs, *ys, *zs;
    int *succeeded;
} Row;

/* Where a coordinate lies against one axis of the accepted window. */
typedef enum { FAR_BELOW, JUST_BELOW, WITHIN, JUST_ABOVE, FAR_ABOVE } Zone;

static Zone zone_of(double value, int offset, int size)
{
    if (!(value >= offset))
        return value > offset - 1 ? JUST_BELOW : FAR_BELOW;
    if (value + 1e-10 > offset + size)
        return value < offset + size + 1.0 ? JUST_ABOVE : FAR_ABOVE;
    return WITHIN;
}

typedef enum { KEEP, DROP, RETRY } Fate;

/* The first of GDAL's four tests that fails decides. */
static Fate fate_of(const Trace *trace, Point point)
{
    const Window *window = trace->accepted;
    if (!window)
        return KEEP;
    if (isnan(point.x) || isnan(point.y))
        return DROP;
    const Zone x = zone_of(point.x, window->x, window->width);
    const Zone y = zone_of(point.y, window->y, window->height);
    const Zone first = x < WITHIN ? x : y < WITHIN ? y : x > WITHIN ? x : y;
    if (first == WITHIN)
        return KEEP;
    return trace->retries && (first == JUST_BELOW || first == JUST_ABOVE) ? RETRY : DROP;
}

static bool same_zones(const Window *window, Point a, Point b)
{
    return zone_of(a.x, window->x, window->width) == zone_of(b.x, window->x, window->width) &&
           zone_of(a.y, window->y, window->height) == zone_of(b.y, window->y, window->height);
}

static Point exact_point(const Row *row, int column)
{
    return map_point(row->mapping, column + row->trace->offset, row->y);
}

static Point rounded(Point point, double precision)
{
    return (Point){floor(point.x / precision + 0.5) * precision,
                   floor(point.y / precision + 0.5) * precision, point.z};
}

static void emit_point(const Row *row, int column, Point point)
{
    const Trace *trace = row->trace;
    if (column < row->begin || column >= row->end)
        return;
    if (trace->precision > 0) {
        const Point before = point;
        point = rounded(before, trace->precision);
        if (fabs(before.x - point.x) > trace->redo_distance ||
            fabs(before.y - point.y) > trace->redo_distance)
            point = rounded(exact_point(row, column), trace->precision);
    }
    Fate fate = fate_of(trace, point);
    if (fate == RETRY) {
        const Point again = exact_point(row, column);
        point = (Point){again.x, again.y, point.z};
        fate = fate_of(trace, point);
    }
    if (fate == KEEP)
        span_list_add_point(row->list, column, point);
    else
        span_list_add_nowhere(row->list, column);
}

/* A line is monotone, so each zone that it passes is one run of columns. */
static int end_of_zone(const Row *row, const Span *line, int first, int last)
{
    const Window *window = row->trace->accepted;
    const Point start = line_point(line, first);
    if (!window || same_zones(window, start, line_point(line, last)))
        return last;
    while (last - first > 1) {
        const int middle = first + (last - first) / 2;
        if (same_zones(window, start, line_point(line, middle)))
            first = middle;
        else
            last = middle;
    }
    return first;
}

static void emit_line(const Row *row, const Span *line, int count)
{
    const int last = min_int(line->origin + count, row->end) - 1;
    const bool one_by_one = row->trace->precision > 0 || !isfinite(line->step.x + line->step.y);
    for (int column = max_int(line->origin, row->begin); column <= last;) {
        const int run_end = one_by_one ? last : end_of_zone(row, line, column, last);
        const Fate fate = one_by_one ? RETRY : fate_of(row->trace, line_point(line, column));
        if (fate == KEEP)
            span_list_add_line(row->list, column, run_end, line);
        else if (fate == DROP)
            span_list_add_nowhere(row->list, column);
        for (; fate == RETRY && column <= run_end; column++)
            emit_point(row, column, line_point(line, column));
        column = run_end + 1;
    }
}

static bool is_wanted(const Row *row, int first, int count)
{
    return first < row->end && first + count > row->begin;
}

/* Transforms a run of columns in one call, and returns what that call did. */
static bool emit_exact(const Row *row, int first, int count)
{
    if (!is_wanted(row, first, count) || count <= 0)
        return true;
    if (row->trace->transformer->pointwise) {
        count = min_int(first + count, row->end) - max_int(first, row->begin);
        first = max_int(first, row->begin);
    }
    for (int i = 0; i < count; i++) {
        row->xs[i] = first + i + row->trace->offset;
        row->ys[i] = row->y;
        row->zs[i] = 0;
        row->succeeded[i] = 0;
    }
    const bool result = map_points(row->mapping, count, row->xs, row->ys, row->zs, row->succeeded);
    for (int i = 0; i < count; i++) {
        const bool usable = row->succeeded[i] || row->trace->keeps_failed;
        emit_point(row, first + i, (Point){usable ? row->xs[i] : NAN, row->ys[i], row->zs[i]});
    }
    return result;
}

/* A run of columns whose first, middle and last points are known. */
typedef struct {
    int first, count;
    Point start, middle, end;
} RowStretch;

static int middle_of(int count)
{
    return (count - 1) / 2;
}

static Point column_point(const Row *row, int column)
{
    return (Point){column + row->trace->offset, row->y, 0};
}

static bool emit_left_exactly(const Row *row, const RowStretch *whole)
{
    emit_point(row, whole->first, whole->start);
    return emit_exact(row, whole->first + 1, middle_of(whole->count) - 1);
}

static bool emit_right_exactly(const Row *row, const RowStretch *whole)
{
    const int middle = middle_of(whole->count);
    emit_point(row, whole->first + middle, whole->middle);
    const bool result = emit_exact(row, whole->first + middle + 1, whole->count - middle - 2);
    emit_point(row, whole->first + whole->count - 1, whole->end);
    return result;
}

/* Finds the points that the two halves lack. False if a half is too short to need them and so is
 * the other, or if one fails: then the whole stretch is exact. */
static bool probe_halves(const Row *row, const RowStretch *whole, RowStretch *left,
                         RowStretch *right)
{
    const int middle = middle_of(whole->count);
    *left = (RowStretch){.first = whole->first, .count = middle, .start = whole->start};
    *right = (RowStretch){
        whole->first + middle, whole->count - middle, whole->middle, {0, 0, 0}, whole->end};
    Point probes[3] = {column_point(row, left->first + middle_of(left->count)),
                       column_point(row, right->first - 1),
                       column_point(row, right->first + middle_of(right->count))};
    const int first = left->count >= SHORTEST_LINE ? 0 : 2;
    const int end = right->count >= SHORTEST_LINE ? 3 : 2;
    if (first == end || !map_few_points(row->mapping, end - first, probes + first))
        return false;
    left->middle = probes[0];
    left->end = probes[1];
    right->middle = probes[2];
    return true;
}

/* GDAL's rule: a stretch is a line if its middle is near enough, and is halved otherwise. */
/* NOLINTNEXTLINE(misc-no-recursion): the depth is the logarithm of the row's length */
static bool emit_stretch(const Row *row, const RowStretch *whole)
{
    if (!is_wanted(row, whole->first, whole->count))
        return true;
    const double length = whole->count - 1;
    const Span line = {.origin = whole->first,
                       .kind = SPAN_LINE,
                       .start = whole->start,
                       .step = {(whole->end.x - whole->start.x) / length,
                                (whole->end.y - whole->start.y) / length,
                                (whole->end.z - whole->start.z) / length}};
    const Point guess = line_point(&line, whole->first + middle_of(whole->count));
    const double error = fabs(guess.x - whole->middle.x) + fabs(guess.y - whole->middle.y);
    if (!(error > row->trace->transformer->max_error[row->mapping->direction])) {
        emit_line(row, &line, whole->count);
        return true;
    }
    RowStretch left;
    RowStretch right;
    if (!probe_halves(row, whole, &left, &right)) {
        const bool left_result = emit_left_exactly(row, whole);
        return emit_right_exactly(row, whole) && left_result;
    }
    /* After a failure on the left, GDAL leaves the right half untransformed. */
    if (!(left.count >= SHORTEST_LINE ? emit_stretch(row, &left) : emit_left_exactly(row, whole)))
        row->list->irregular = true;
    return right.count >= SHORTEST_LINE ? emit_stretch(row, &right)
                                        : emit_right_exactly(row, whole);
}

static void emit_row(const Row *row)
{
    const int first = row->trace->first_column;
    const int count = row->trace->columns;
    Point ends[3] = {column_point(row, first), column_point(row, first + middle_of(count)),
                     column_point(row, first + count - 1)};
    if (row->trace->transformer->approximated && count >= SHORTEST_LINE &&
        map_few_points(row->mapping, 3, ends))
        emit_stretch(row, &(RowStretch){first, count, ends[0], ends[1], ends[2]});
    else
        emit_exact(row, first, count);
}

static void emit_row_of_patches(Row row, const Patches *patches, int y)
{
    for (int i = 0; i < patches->count; i++) {
        const Patch *patch = &patches->patches[i];
        const Window window = patch->window;
        if (y < window.y || y >= window.y + window.height)
            continue;
        Point terms[CURVE_TERMS];
        if (patch->fits) {
            patch_row(patch, y, terms);
            span_list_add_curve(row.list, window.x, window.x + window.width - 1, terms);
        } else {
            row.begin = window.x;
            row.end = window.x + window.width;
            emit_exact(&row, window.x, window.width);
        }
    }
}

void trace_rows(const Mapping *mapping, void *context)
{
    const Trace *trace = context;
    SpanList *list = trace->list;
    const Window window = list->window;
    const size_t columns = (size_t)trace->columns;
    double *numbers = malloc(columns * (3 * sizeof(double) + sizeof(int)));
    Patches patches = {0};
    if (!numbers || (trace->fits_curves && !patches_fit(&patches, mapping, window, trace->offset)))
        list->out_of_memory = true;
    for (int y = window.y; y < window.y + window.height && !list->out_of_memory; y++) {
        const Row row = {trace,
                         mapping,
                         list,
                         window.x,
                         window.x + window.width,
                         y + trace->offset,
                         numbers,
                         numbers + columns,
                         numbers + 2 * columns,
                         (int *)(numbers + 3 * columns)};
        if (trace->fits_curves)
            emit_row_of_patches(row, &patches, y);
        else
            emit_row(&row);
        span_list_end_row(list);
    }
    free(patches.patches);
    free(numbers);
}
