#include "gdalplugin/ops/resample/layout.h"

#include <stdlib.h>

#include "gdalplugin/support/memory.h"
#include "gdalplugin/support/window.h"

/* The grids of one row of requests are few, and lie at the end of the list. */
enum { GRIDS_SEARCHED = 8 };

Extent extent_union(Extent a, Extent b)
{
    if (a.count <= 0 || b.count <= 0)
        return a.count <= 0 ? b : a;
    const int first = min_int(a.first, b.first);
    return (Extent){first, max_int(extent_end(a), extent_end(b)) - first};
}

Window window_of(Extent x, Extent y)
{
    return (Window){x.first, y.first, x.count, y.count};
}

Extent chunk_extent(int64_t first, int64_t end, int64_t margin, int raster_size)
{
    first = first > margin ? first - margin : 0;
    end = end + margin < raster_size ? end + margin : raster_size;
    return first < end ? (Extent){(int)first, (int)(end - first)} : (Extent){0, 0};
}

int whole_factor(double ratio)
{
    return max_int(1, (int)(0.5 + ratio));
}

Grid grid_begin(double y_ratio)
{
    const int factor = whole_factor(y_ratio);
    return (Grid){.gauss_size = factor <= 2 ? 3 : factor <= 4 ? 5 : 7};
}

void layout_add_span(Layout *layout, Axis *axis, AxisSpan span)
{
    AxisSpan *spans = array_with_room(axis->spans, sizeof span, &axis->capacity, axis->count + 1);
    layout->failed |= !spans;
    if (spans) {
        axis->spans = spans;
        spans[axis->count++] = span;
    }
}

static Extent axis_output(const Axis *axis)
{
    return extent_union(axis->spans[0].output, axis->spans[axis->count - 1].output);
}

static bool axes_equal(const Axis *a, const Axis *b)
{
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): no padding, and unequal is safe */
    return a->count == b->count && memcmp(a->spans, b->spans, sizeof(AxisSpan) * a->count) == 0;
}

static void grid_free(Grid *grid)
{
    free(grid->x.spans);
    free(grid->y.spans);
}

/* If `next` continues `grid` downwards or to the right, moves its spans there and frees it. */
static bool join(Layout *layout, Grid *grid, Grid *next, bool downwards)
{
    Axis *along = downwards ? &grid->y : &grid->x;
    const Axis *more = downwards ? &next->y : &next->x;
    if (grid->gauss_size != next->gauss_size ||
        extent_end(axis_output(along)) != axis_output(more).first ||
        !axes_equal(downwards ? &grid->x : &grid->y, downwards ? &next->x : &next->y))
        return false;
    for (int i = 0; i < more->count; i++)
        layout_add_span(layout, along, more->spans[i]);
    grid_free(next);
    return true;
}

static void join_last_upwards(Layout *layout)
{
    const int last = layout->count - 1;
    for (int i = last - 1; i >= max_int(0, last - GRIDS_SEARCHED); i--) {
        if (join(layout, &layout->grids[i], &layout->grids[last], true)) {
            layout->count--;
            return;
        }
    }
}

void layout_end_grid(Layout *layout, Grid *grid)
{
    if (layout->failed || grid->x.count == 0 || grid->y.count == 0) {
        grid_free(grid);
        return;
    }
    if (layout->count > 0 && join(layout, &layout->grids[layout->count - 1], grid, false))
        return;
    join_last_upwards(layout);
    Grid *grids =
        array_with_room(layout->grids, sizeof *grid, &layout->capacity, layout->count + 1);
    if (!grids) {
        layout->failed = true;
        grid_free(grid);
        return;
    }
    layout->grids = grids;
    grids[layout->count++] = *grid;
}

bool layout_finish(Layout *layout)
{
    join_last_upwards(layout);
    return !layout->failed;
}

void layout_free(Layout *layout)
{
    for (int i = 0; i < layout->count; i++)
        grid_free(&layout->grids[i]);
    free(layout->grids);
    *layout = (Layout){0};
}

Window grid_output(const Grid *grid)
{
    return window_of(axis_output(&grid->x), axis_output(&grid->y));
}

static Extent axis_source(const Axis *axis)
{
    Extent all = {0, 0};
    for (int i = 0; i < axis->count; i++)
        all = extent_union(all, axis->spans[i].source);
    return all;
}

Window layout_source(const Layout *layout)
{
    Window all = {0};
    for (const Grid *grid = layout->grids; grid != layout->grids + layout->count; grid++)
        all = window_union(all, window_of(axis_source(&grid->x), axis_source(&grid->y)));
    return all;
}

int axis_find(const Axis *axis, int pixel)
{
    int low = 0;
    for (int high = axis->count - 1; low < high;) {
        const int middle = low + (high - low + 1) / 2;
        if (axis->spans[middle].output.first <= pixel)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}
