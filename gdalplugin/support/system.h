/* The clock and the processors. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

#define MIB ((size_t)1 << 20)
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* Monotonic. */
double seconds_now(void);

/* The cores that this process may use, by affinity and by cgroup quota. */
int usable_cores(void);

/* The quota of cgroup `group` under the mount point `root`, in cores. INT_MAX if there is none. */
int cgroup_cores(const char *root, const char *group);

/* Starts a joinable thread that leaves the process's signals, such as Ctrl-C, to the others. */
bool start_thread(pthread_t *thread, void *(*body)(void *), void *argument);

/* Whether the process is gdal, gdalwarp, gdal_translate or gdaladdo. */
bool runs_in_gdal_utility(void);
