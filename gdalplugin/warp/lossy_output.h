/* A lossy GeoTIFF's pixels depend on how often each block is encoded, and so on who writes it. */
#pragma once

#include "gdalplugin/warp/setup.h"

typedef enum {
    WRITER_PLUGIN,
    WRITER_GDAL,        /* stock's own loop reads and writes the output, and offers each chunk */
    WRITER_STOCK_ALONE, /* even reading the source in another way would change the pixels */
} Writer;

Writer writer_for(const WarpSetup *setup, const Chunk *chunks, int count);
