/* Allocates the pages of an output file in memory (tmpfs) while CUDA starts.
 *
 * Allocation is half of what writing to such a file costs, and one thread must do all writing.
 */
#pragma once

#include <pthread.h>

#include "gdalplugin/backend/backend.h"

/* Starts as zero. */
typedef struct {
    const Backend *backend;
    int descriptor;
    size_t bytes;
    _Atomic bool cancelled;
    bool running;
    pthread_t thread;
} Preallocation;

/* At most `bytes` past the file's end, without changing its size. */
void preallocation_begin(Preallocation *preallocation, const Backend *backend, int descriptor,
                         size_t bytes);

/* Gives back what was not written to. */
void preallocation_end(Preallocation *preallocation);
