/* A whole warp into the destination dataset, as gdalwarp and GDALReprojectImage ask for it. */
#pragma once

#include "gdalplugin/ops/warp/operation.h"

/* `stock` is the method that was called: ChunkAndWarpImage or ChunkAndWarpMulti. */
CPLErr warp_to_dataset(void *operation, Window area, WarpImageMethod stock);

/* For the hook on WarpRegion: true if the chunk was only noted, for a warp_to_dataset() above. */
bool record_chunk(const void *operation, const Chunk *chunk);
