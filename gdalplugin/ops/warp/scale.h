/* The scale that GDAL takes for a chunk: destination pixels per source pixel, on each axis. */
#pragma once

#include "gdalplugin/ops/warp/setup.h"

void chunk_scales(const WarpSetup *setup, const Chunk *chunk, const Mapping *to_source,
                  double scales[2]);
