#include "gdalplugin/support/window_index.h"

#include "gdalplugin/support/memory.h"

enum { MOST_CELLS_ACROSS = 256 };

/* Cells about as large as the average window. */
static Tiling choose_cells(const WindowList *list)
{
    Window area = {0};
    double width = 0;
    double height = 0;
    for (int i = 0; i < list->count; i++) {
        area = window_union(area, list->windows[i]);
        width += (double)list->windows[i].width / list->count;
        height += (double)list->windows[i].height / list->count;
    }
    return tiling_make(area, max_int((int)width, area.width / MOST_CELLS_ACROSS + 1),
                       max_int((int)height, area.height / MOST_CELLS_ACROSS + 1));
}

static Tiling cells_under(const WindowIndex *index, Window window)
{
    return tiling_part(&index->cells, window_intersection(window, index->cells.area));
}

static int cell_at(const WindowIndex *index, const Tiling *under, int part)
{
    const Window cell = tiling_tile(under, part);
    return tiling_index(&index->cells, cell.x, cell.y);
}

bool window_index_build(WindowIndex *index)
{
    const WindowList *list = &index->list;
    index->cells = choose_cells(list);
    const int cells = tiling_count(&index->cells);
    index->starts = array_zeroed((size_t)cells + 1, sizeof *index->starts);
    if (!index->starts)
        return false;
    for (int i = 0; i < list->count; i++) {
        const Tiling under = cells_under(index, list->windows[i]);
        for (int part = 0; part < tiling_count(&under); part++)
            index->starts[cell_at(index, &under, part)]++;
    }
    for (int cell = 0; cell < cells; cell++)
        index->starts[cell + 1] += index->starts[cell];
    /* Each count has become its cell's end, and filling moves it back to the start. */
    index->numbers = array_zeroed(index->starts[cells], sizeof *index->numbers);
    for (int i = 0; index->numbers && i < list->count; i++) {
        const Tiling under = cells_under(index, list->windows[i]);
        for (int part = 0; part < tiling_count(&under); part++)
            index->numbers[--index->starts[cell_at(index, &under, part)]] = i;
    }
    return index->numbers != NULL;
}

static int by_number(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

int *window_index_find(const WindowIndex *index, Window window)
{
    const Tiling under = cells_under(index, window);
    size_t most = 1;
    for (int part = 0; part < tiling_count(&under); part++) {
        const int cell = cell_at(index, &under, part);
        most += index->starts[cell + 1] - index->starts[cell];
    }
    int *found = malloc(most * sizeof *found);
    if (!found)
        return NULL;
    size_t count = 0;
    for (int part = 0; part < tiling_count(&under); part++) {
        const int cell = cell_at(index, &under, part);
        for (size_t at = index->starts[cell]; at < index->starts[cell + 1]; at++) {
            const Window both =
                window_intersection(index->list.windows[index->numbers[at]], window);
            /* Only the cell of their first common pixel lists it. */
            if (!window_is_empty(both) && tiling_index(&index->cells, both.x, both.y) == cell)
                found[count++] = index->numbers[at];
        }
    }
    qsort(found, count, sizeof *found, by_number);
    found[count] = -1;
    return found;
}

void window_index_free(WindowIndex *index)
{
    free(index->list.windows);
    free(index->starts);
    free(index->numbers);
}
