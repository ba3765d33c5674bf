/* A GeoTIFF's pixels may depend on when its blocks leave GDAL's cache, and so on who writes it. A
 * lossy one's do, as each encoding changes them. */
#pragma once

#include "gdalplugin/ops/warp/setup.h"

typedef enum {
    WRITER_PLUGIN,
    WRITER_GDAL,        /* stock's own loop reads and writes the output, and offers each chunk */
    WRITER_STOCK_ALONE, /* even reading the source in another way would change the pixels */
} Writer;

/* The sources of the gdalwarp that a warp is part of; none outside gdalwarp. */
typedef struct {
    int count;
    bool are_mixed; /* they differ in their number of data bands */
    bool go_into_new_output;
    bool change_labels; /* gdalwarp will alter the output's metadata after the first */
} SourceList;

/* For SourceList. Always false in releases where it cannot show. */
bool sources_change_labels(const GDALDatasetH *sources, int count);

/* Whether stock gives each tile of a new GeoPackage or MBTiles file to its encoder once, with all
 * bands. `is_shifted`: the tiles are not its blocks, and so wait for their parts in a file. */
bool tiles_are_encoded_once(const WarpSetup *setup, const Chunk *chunks, int count,
                            bool is_shifted);

/* Whether writer_for() is WRITER_PLUGIN for every warp into it that works in its type. */
bool plugin_writes_any_chunks(GDALDatasetH output);

Writer writer_for(const WarpSetup *setup, const Chunk *chunks, int count, SourceList sources);
