/* The clock, the processors and the memory. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MIB ((size_t)1 << 20)
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* Monotonic. */
double seconds_now(void);

/* The cores that this process may use, by affinity and by cgroup quota. */
int usable_cores(void);

/* The machine's memory in bytes, or the cgroup's limit if that is lower. */
size_t usable_memory(void);

/* What `ulimit -v` leaves, or SIZE_MAX. */
size_t free_address_space(void);

/* What a cache or queue may hold that would like `bytes`: less where memory is short. */
size_t host_allowance(size_t bytes);

/* Address space for munmap(), which takes memory, in huge pages, only as it is touched. NULL if
 * there is none. */
char *map_huge_region(size_t bytes);

/* The start of a file of /proc or /sys, in one read. Empty, and false, if there is none. */
bool read_text_file(const char *path, char *text, size_t size);

/* False unless all of the bytes were there. */
bool read_file_at(int descriptor, uint64_t offset, size_t size, void *data);

/* Starts a joinable thread that leaves the process's signals, such as Ctrl-C, to the others. */
bool start_thread(pthread_t *thread, void *(*body)(void *), void *argument);

/* Whether the process is gdal, gdalwarp, gdal_translate or gdaladdo. */
bool runs_in_gdal_utility(void);
