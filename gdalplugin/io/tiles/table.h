/* One zoom of a GeoPackage or an MBTiles file. The calling thread reads and stores its rows,
 * through GDAL's own connection and in its transactions. */
#pragma once

#include "gdalplugin/gdal/internals.h"
#include "gdalplugin/io/host_buffer.h"
#include "gdalplugin/io/tiles/tile_set.h"

/* Its pixels are counted as the dataset's are. */
typedef struct {
    TileSet set;
    GDALDatasetH dataset;
    TileTableLayout *own;
    int bands;
    bool is_shifted;  /* the tiles are not the dataset's blocks */
    bool drops_blank; /* a tile of zeros is not stored */
    char quality[24], zlevel[24];
    char *lossy_options[3], *png_options[3];
} TileTable;

/* Accepts NULL. */
bool is_tile_table(GDALDatasetH dataset);

/* Returns NULL, or why only GDAL can deal with the tiles. The table must not move afterwards. */
const char *tile_table_open(TileTable *table, GDALDatasetH dataset);

/* Empties GDAL's cache of the dataset's blocks, and commits its tiles. */
bool tile_table_flush(const TileTable *table);

/* As tile_table_open(), for writing. GDAL's cache must hold none of the dataset's blocks. */
const char *tile_table_check_writing(const TileTable *table);

/* That of a whole, opaque tile. */
TileFormat tile_table_usual_format(const TileTable *table);

/* As GDAL's ReadTile. */
bool tile_table_read(const TileTable *table, Lane *lane, const HostBuffer *buffer);

/* Deletes the zoom's tiles. */
void tile_table_clear(const TileTable *table);
