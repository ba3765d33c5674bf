/* Reads windows of some bands into host memory from any lane, in the fastest way that is safe:
 * GeoTIFF blocks decoded on the lane, JPEG 2000 tiles decoded on the GPU, rows of a MEM dataset, a
 * private handle for each lane, or the caller's own handle on the calling thread. The last also
 * takes over when another fails.
 */
#pragma once

#include "gdalplugin/io/band_io.h"
#include "gdalplugin/io/open_files.h"
#include "gdalplugin/io/read_rule.h"

typedef struct Reader Reader;

/* How the bands will be read. */
typedef struct {
    BandSet set; /* must last as long as the reader; the bands may be pooled ones */
    ReadFreedom freedom;
    Tiling windows;         /* only its area counts if stock's own windows are read */
    const char *why_serial; /* optional: keeps the reads on the calling thread */
    bool is_one_of_many;    /* so even a small one is worth reading on the lanes */
} ReadPlan;

/* On the calling thread. NULL if out of memory. */
Reader *reader_open(Job *job, const ReadPlan *plan, OpenFiles *files);

/* Fails the lane if the pixels cannot be read. */
bool reader_read(Reader *reader, Lane *lane, const HostBuffer *buffer);

/* Whether reading costs no more than a copy in memory. */
bool reader_only_copies(const Reader *reader);

/* Whether lanes can read at the same time. */
bool reader_is_parallel(const Reader *reader);

/* Accepts NULL. */
void reader_close(Reader *reader);
