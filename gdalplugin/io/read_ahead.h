/* Host memory for pixels that are decoded before the back end can take them. */
#pragma once

#include <stddef.h>

/* Starts as zero. For one thread at a time. */
typedef struct {
    char *region;
    size_t used;
} ReadAhead;

/* NULL once the process holds as much as it may. */
void *read_ahead_alloc(ReadAhead *store, size_t bytes);

/* Copies an allocation out, returns its pages to the system and sets *from to NULL. */
void read_ahead_move(void **from, void *to, size_t bytes);

void read_ahead_free(ReadAhead *store);
