#include "gdalplugin/ops/tiles/tables.h"

#include "gdalplugin/engine/stand_ins.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/support/system.h"

/* For a byte of pixels. Stock sends the parts of a shifted tile through a temporary database. */
#define STOCK_SHIFTING_NS 8.0
#define INSERTION_SECONDS 50e-6

enum { TILES_READ_AT_ONCE = 4 };

TileTable *table_of_bands(Graph *graph, const GDALRasterBandH *bands, int count, bool is_written)
{
    GDALDatasetH dataset = count <= MOST_TILE_BANDS ? dataset_of_bands(bands, count) : NULL;
    bool are_all = is_tile_table(dataset) && gdal.GDALGetRasterCount(dataset) == count;
    for (int i = 0; are_all && i < count; i++)
        are_all = gdal.GDALGetBandNumber(bands[i]) == i + 1;
    if (!are_all)
        return graph_refuse(graph, "not all of the tiles' bands are written, in order");
    if (graph->job->options.verify)
        return graph_refuse(graph, "GDAL_CUDA_VERIFY compares pixels before they are encoded");
    TileTable *table = graph_alloc(graph, 1, sizeof *table);
    if (!table)
        return NULL;
    const char *why = tile_table_open(table, dataset);
    if (!why && !tile_cache_has_room_for(&graph->tiles,
                                         (double)window_pixels(block_extent(bands[0])) * count))
        why = "a tile is too large for GDAL_CUDA_MEMORY";
    if (!why && is_written)
        why = tile_table_check_writing(table);
    return why ? graph_refuse(graph, why) : table;
}

static Estimate encoding_estimate(const Graph *graph, const TileTable *table)
{
    const TileFormat format = tile_table_usual_format(table);
    return tiles_estimate(format.driver, format.options, &graph->job->options,
                          (double)window_pixels(table->set.grid.area) * format.bands);
}

typedef struct {
    Node node;
    const TileTable *table;
} TableNode;

static bool read_table(Node *node, Lane *lane, const HostBuffer *buffer)
{
    return tile_table_read(((const TableNode *)node)->table, lane, buffer);
}

Node *table_stand_in(Graph *graph, const TileTable *table)
{
    static const NodeClass class = {fetch_by_reading, .read = read_table};
    const Tiling *grid = &table->set.grid;
    TableNode *reader = graph_new_node(
        graph,
        (Node){&class, table->set.extent, table->bands, PIXEL_U8, .block = tiling_largest(grid)},
        sizeof *reader);
    if (!reader)
        return NULL;
    reader->table = table;
    const double seconds = DECODING_SHARE * encoding_estimate(graph, table).stock_seconds;
    estimate_add(&graph->totals.estimate, &(Estimate){seconds, .lane_seconds = seconds}, 1);
    Tiling windows = *grid;
    windows.tile_width *= TILES_READ_AT_ONCE;
    windows = tiling_part(&windows, table->set.extent);
    GDALRasterBandH bands[MOST_TILE_BANDS];
    for (int i = 0; i < table->bands; i++)
        bands[i] = gdal.GDALGetRasterBand(table->dataset, i + 1);
    return stand_in_for(
        graph, bands,
        graph_add_node(graph, cache_in_windows(&graph->tiles, &reader->node, &windows)), true);
}

static bool flush_table(const Destination *destination)
{
    return tile_table_flush((const TileTable *)destination->tiles);
}

static void clear_table(const Destination *destination)
{
    tile_table_clear((const TileTable *)destination->tiles);
}

Output *table_add_output(Graph *graph, const TileTable *table, Node *node)
{
    Estimate cost = encoding_estimate(graph, table);
    cost.caller_seconds = INSERTION_SECONDS * tiling_count(&table->set.grid);
    cost.stock_seconds +=
        cost.caller_seconds + (table->is_shifted ? 1e-9 * STOCK_SHIFTING_NS * cost.bytes : 0);
    estimate_add(&graph->totals.estimate, &cost, 1);
    return graph_add_output(
        graph, (Output){node, .destination = {.tiles = &table->set}, .undo = clear_table});
}

bool table_add_level(Graph *graph, const TileTable *table, Node *node)
{
    /* GDAL's cache may hold old blocks of the level, and would store those that were written to. */
    if (!tile_table_flush(table))
        return graph_refuse(graph, "GDAL cannot write the tiles");
    const char *why = tile_table_check_writing(table);
    Output *output = why ? graph_refuse(graph, why) : table_add_output(graph, table, node);
    if (output)
        output->flush = flush_table;
    return output != NULL;
}

bool table_may_show_cache(const TileTable *table)
{
    return table->own->format != TILES_PNG && !runs_in_gdal_utility();
}
