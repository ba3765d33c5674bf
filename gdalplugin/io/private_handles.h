/* Reads a dataset through handles that are each lane's own. A lane keeps the few that it used last.
 */
#pragma once

#include "gdalplugin/io/band_io.h"
#include "gdalplugin/io/open_files.h"

typedef struct PrivateHandles PrivateHandles;

/* On the calling thread, for bands of `dataset`, or of the pooled one that stands for it. NULL,
 * with the reason, if it must not be reopened. */
PrivateHandles *private_handles_open(const BandSet *set, GDALDatasetH dataset, OpenFiles *files,
                                     const char **why_not);

/* Raises nothing. After any error or warning it returns false, now and from then on. */
bool private_handles_read(PrivateHandles *handles, Lane *lane, const HostBuffer *buffer);

/* After the run. Accepts NULL. */
void private_handles_close(PrivateHandles *handles);
