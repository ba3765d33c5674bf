#include "gdalplugin/hooks/table_warp.h"

#include "gdalplugin/hooks/copy.h"
#include "gdalplugin/ops/paste.h"
#include "gdalplugin/ops/tiles/self_test.h"
#include "gdalplugin/ops/tiles/tables.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/vrt/bands.h"

typedef struct {
    DatasetWarp warp;
    bool is_flushed; /* before the caller has the dataset */
} TableWarp;

static const char *why_not_stocks(const TableWarp *call, const TileTable *table)
{
    const DatasetWarp *warp = &call->warp;
    const ChunkList *list = &warp->list;
    if (warp->setup.type != PIXEL_U8)
        return "the warp does not work in bytes";
    if (!tiles_are_encoded_once(&warp->setup, list->chunks, list->count, table->is_shifted) ||
        (!call->is_flushed && table_may_show_cache(table)))
        return TILES_DEPEND_ON_CACHE;
    if (!table->drops_blank &&
        chunk_pixels(list->chunks, list->count) < window_pixels(table->set.extent))
        return TILES_ARE_SKIPPED;
    return NULL;
}

static bool describe(Offer *offer, Graph *graph)
{
    TableWarp *call = offer->call;
    DatasetWarp *warp = &call->warp;
    dataset_warp_open(warp);
    if (warp->why || warp->list.count == 0)
        return graph_refuse(graph, warp->why ? warp->why : "there is nothing to warp");
    offer->method = warp_method_name(warp->setup.args.method);
    const int bands = canvas_bands(&warp->setup);
    const TileTable *table = table_of_bands(graph, warp->bands, bands, true);
    if (!table)
        return false;
    const char *why = why_not_stocks(call, table);
    if (why || !warp_setup_start_from_zeros(&warp->setup))
        return graph_refuse(graph, why ? why : OUT_OF_HOST_MEMORY);
    WarpTask task = dataset_warp_task(warp);
    task.goes_down = true;
    task.below = paste_node(
        graph, (Node){.area = table->set.extent, .bands = bands, .type = PIXEL_U8}, NULL, NULL, 0);
    Warp *node = task.below ? warp_node(graph, &task, node_of_bands) : NULL;
    return node && table_add_output(graph, table, &node->node);
}

/* The caller then offers it as any other warp. */
static CPLErr by_stock(Offer *offer, GDALProgressFunc progress, void *arg)
{
    (void)offer, (void)progress, (void)arg;
    return CE_None;
}

bool warp_into_tile_table(const Mosaic *mosaic, void *operation, Window area, CPLErr *result)
{
    const GDALWarpOptions *options = operation_options(operation);
    const bool is_new =
        mosaic ? mosaic->may_hold_back && mosaic->sources.count == 1 : is_copying_to_tile_table();
    if (!is_new || !options->hSrcDS || !is_tile_table(options->hDstDS))
        return false;
    TableWarp call = {{operation, area, .sources = {mosaic != NULL, false}}, mosaic != NULL};
    Offer offer = {OP_TILES,
                   gdal.GDALGetDescription(options->hSrcDS),
                   NULL,
                   window_pixels(area),
                   {.function = options->pfnProgress, .arg = options->pProgressArg},
                   &call,
                   describe,
                   by_stock,
                   tables_pass_self_test,
                   .cancelled = error_cancelled};
    *result = offer_run(&offer);
    dataset_warp_close(&call.warp);
    return offer.was_done || *result != CE_None;
}
