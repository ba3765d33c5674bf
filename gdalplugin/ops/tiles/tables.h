/* The zooms of GeoPackage and MBTiles files in a graph. Each function returns NULL if it cannot be
 * done, or is given no node, with the reason in the graph. */
#pragma once

#include "gdalplugin/engine/inputs.h"
#include "gdalplugin/io/tiles/table.h"

#define TILES_DEPEND_ON_CACHE "the tiles depend on what GDAL's cache holds"
#define TILES_ARE_SKIPPED "this release stores blank tiles, but not those that it skips"

/* The bands must be all of one dataset's, in order. */
TileTable *table_of_bands(Graph *graph, const GDALRasterBandH *bands, int count, bool is_written);

/* Has later readers of the table's bands decode its tiles on the lanes. */
Node *table_stand_in(Graph *graph, const TileTable *table);

Output *table_add_output(Graph *graph, const TileTable *table, Node *node);

/* The same for an overview, which is committed, as GDALRegenerateOverviewsMultiBand's flush does.
 */
bool table_add_level(Graph *graph, const TileTable *table, Node *node);

/* After a CreateCopy, the caller may read the exact pixels that stock has left in its cache. */
bool table_may_show_cache(const TileTable *table);
