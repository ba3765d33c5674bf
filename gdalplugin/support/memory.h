/* Arrays in host memory. */
#pragma once

#include <stdint.h>
#include <stdlib.h>

#define OUT_OF_HOST_MEMORY "out of host memory"

/* Both are for free(). NULL means out of memory, also for no items, where malloc() may give it. */
static inline void *array_zeroed(size_t count, size_t item_size)
{
    return calloc(count ? count : 1, item_size);
}

static inline void *bytes_unset(size_t count)
{
    return malloc(count ? count : 1);
}

/* The array, perhaps moved, with room for `needed` > 0 items. NULL leaves it as it was. */
static inline void *array_with_room(void *items, size_t item_size, int *capacity, int needed)
{
    if (needed <= *capacity)
        return items;
    const int larger = needed < INT32_MAX / 4 ? 2 * needed + 2 : 0;
    void *moved = larger > 0 ? realloc(items, (size_t)larger * item_size) : NULL;
    if (moved)
        *capacity = larger;
    return moved;
}
