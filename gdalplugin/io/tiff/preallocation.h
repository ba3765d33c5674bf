/* Allocates the pages of an output file in memory (tmpfs) while there is nothing to write yet.
 *
 * Allocation is half of what writing to such a file costs, and one thread must do all writing.
 */
#pragma once

#include <pthread.h>
#include <stdint.h>

#include "gdalplugin/backend/backend.h"

bool file_is_in_memory(int descriptor);

/* So many bytes from `offset` on, without changing the file's size. */
bool preallocate(int descriptor, uint64_t offset, size_t bytes);

/* The same on a thread of its own. Starts as zero. */
typedef struct {
    const Backend *backend;
    int descriptor;
    size_t bytes;
    _Atomic bool is_stopped;
    bool running;
    pthread_t thread;
} Preallocation;

/* At most `bytes` past the file's end. It stops once `backend` has started. */
void preallocation_begin(Preallocation *preallocation, const Backend *backend, int descriptor,
                         size_t bytes);

/* Gives back what was not written to. The file may have been closed. */
void preallocation_end(Preallocation *preallocation);
