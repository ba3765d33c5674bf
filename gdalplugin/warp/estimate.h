/* What a warp costs stock GDAL and the GPU. */
#pragma once

#include "gdalplugin/warp/setup.h"

Estimate warp_estimate(const WarpSetup *setup, const Chunk *chunks, int count, Share share);
