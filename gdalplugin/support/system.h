/* The clock and the processors. */
#pragma once

#include <stddef.h>

#define MIB ((size_t)1 << 20)
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* Monotonic. */
double seconds_now(void);

/* The cores that this process may use, by affinity and by cgroup quota. */
int usable_cores(void);
