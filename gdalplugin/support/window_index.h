/* Finds which of many windows meet a given one, in time that does not grow with their number. */
#pragma once

#include "gdalplugin/support/window.h"

/* Starts as zero. */
typedef struct {
    WindowList list; /* the owner fills it, then builds the index */
    Tiling cells;
    size_t *starts; /* by cell, and one more */
    int *numbers;
} WindowIndex;

/* False if out of memory. */
bool window_index_build(WindowIndex *index);

/* The places in the list of those that meet `window`, in rising order and ended by -1, for free().
 * NULL if out of memory. */
int *window_index_find(const WindowIndex *index, Window window);

void window_index_free(WindowIndex *index);
