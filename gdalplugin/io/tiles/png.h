/* PNG images whose rows the kernels filter and compress. */
#pragma once

#include "cuda/encode/tiles.h"
#include "gdalplugin/io/bytes.h"
#include "gdalplugin/pipeline/lane.h"

/* False for a libgdal that hides its zlib. */
bool png_is_available(void);

/* Fills an image, which starts as zero, for each of `to.count` tiles; `images` goes by tile. Their
 * list is on the host, and the rest of `to` is not set. The raster is of Byte or UInt16. */
bool png_encode(Lane *lane, PngRowsArgs args, Bytes *images);
