/* Reads windows of some bands into host memory from any lane, in the fastest way that is safe:
 * GeoTIFF blocks decoded on the lane, rows of a MEM dataset, a private handle for each lane, or
 * the caller's own handle on the calling thread. The last also takes over when another fails.
 */
#pragma once

#include "gdalplugin/io/band_io.h"
#include "gdalplugin/io/inspect.h"

typedef struct Reader Reader;

typedef struct {
    const GDALRasterBandH *bands;
    int count;
    GDALRasterBandH masked; /* if set, the one band is the mask of this one */
} BandSet;

/* `windows` are the ones that will be read. On the calling thread. NULL if out of memory. */
Reader *reader_open(Job *job, const BandSet *set, const Tiling *windows);

/* Fails the lane if the pixels cannot be read. */
bool reader_read(Reader *reader, Lane *lane, const HostBuffer *buffer);

/* Whether reading costs no more than a copy in memory. */
bool reader_only_copies(const Reader *reader);

/* Accepts NULL. */
void reader_close(Reader *reader);
