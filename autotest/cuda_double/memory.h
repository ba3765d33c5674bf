/* The CUDA double's device memory: CUDA_DOUBLE_MEMORY bytes of it, 8 GiB by default.
 *
 * As on a real card it starts dirty, and host code that touches it crashes. Not thread-safe.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* NULL if there is no room. */
void *device_allocate(size_t bytes);
void device_free(void *memory);

size_t device_total_bytes(void);
size_t device_used_bytes(void);

/* Ends the process unless the range lies in one allocation. */
void device_check(const void *memory, size_t bytes);

/* Lets the host reach device memory, for the length of a copy or a kernel. */
void device_expose(bool exposed);
