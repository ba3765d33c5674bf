/* One chunk into the caller's buffer, as warped VRTs and tilers ask for it. */
#pragma once

#include "gdalplugin/ops/warp/operation.h"

/* `buffer` holds the data bands one after another. Alpha goes to the destination dataset.
 * A source window of no size means that it is still to be found. */
CPLErr warp_to_buffer(void *operation, const Chunk *chunk, void *buffer, ProgressRange progress);
