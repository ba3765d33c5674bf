/* Holds what a job must keep for later: in host memory within a budget, and past that in one file.
 * The file has no name, so it is gone whatever happens to the process. */
#pragma once

#include "gdalplugin/io/bytes.h"
#include "gdalplugin/pipeline/lane.h"

typedef struct Spool Spool;

typedef struct {
    const char *memory; /* NULL if it is in the file */
    uint64_t offset;
    size_t size;
} Spooled;

/* The file goes where GDAL puts the temporary files of `output`. NULL if out of memory. */
Spool *spool_open(const char *output, size_t most_memory);

/* False, and the lane fails, if the file cannot be written. */
bool spool_put(Spool *spool, Lane *lane, const void *data, size_t size, Spooled *spooled);

/* The bytes, which may be in `buffer`. NULL if they cannot be read. */
const char *spool_get(const Spool *spool, const Spooled *spooled, Bytes *buffer);

/* By a system call, so `to` may be a mapping that fails. */
bool spool_copy(const Spool *spool, const Spooled *spooled, void *to);

void spool_close(Spool *spool);
