/* Device memory, cut from a few large slabs: the driver's own calls are slow and synchronise. */
#pragma once

#include <stddef.h>

/* Sets *memory to NULL if neither `cap` nor the card has room. Needs the context current. */
const char *device_pool_allocate(size_t bytes, size_t cap, void **memory);

/* No queued work may still use the memory. */
void device_pool_release(void *memory);

/* Frees idle slabs until at most `keep` bytes are held. Needs the context current. */
void device_pool_trim(size_t keep);

size_t device_pool_bytes(void);
