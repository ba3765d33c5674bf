/* The host back end's memory. A fresh page costs more than the kernel that fills it, so large
 * blocks are used again, and have huge pages. */
#pragma once

#include <stddef.h>

/* NULL if out of memory. */
void *host_pool_allocate(size_t bytes);

/* With the size that was asked for. */
void host_pool_release(void *memory, size_t bytes);

/* Gives the idle blocks back to the system. */
void host_pool_trim(void);
