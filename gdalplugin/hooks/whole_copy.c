/* GDALDatasetCopyWholeRaster into a GeoTIFF, a table of tiles or memory. Other drivers may care in
 * which order they are written, so stock does that, and its reads are offered. */
#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/gdal/release.h"
#include "gdalplugin/hooks/copy.h"
#include "gdalplugin/io/tiff/hidden_options.h"
#include "gdalplugin/io/tiff/traits.h"
#include "gdalplugin/ops/paste.h"
#include "gdalplugin/ops/tiles/self_test.h"
#include "gdalplugin/ops/tiles/tables.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/support/system.h"
#include "gdalplugin/vrt/bands.h"
#include "gdalplugin/vrt/dry_run.h"
#include "gdalplugin/vrt/functions/function_bands.h"

/* In `auto`, a smaller copy is not worth a look. What it resamples is offered by itself. */
#define FEWEST_BYTES (2.0 * MIB)

/* Verifying holds the output in memory, twice. */
#define MOST_VERIFIED_BYTES (256.0 * MIB)

typedef struct {
    DryRun dry_run;
    GDALDatasetH source, destination;
    char **options;
    int count;
    GDALRasterBandH *bands; /* the source's, then the destination's */
    PixelType type;         /* as which stock reads */
    double bytes;
    HostBuffer first_swath;
    WindowList with_data;
    FunctionKind function; /* if the offer is only the plugin's */
    Chain *chain;
} WholeCopy;

static bool note_swath(DryRun *run, GDALDatasetH dataset, const HostBuffer *buffer, CPLErr *result)
{
    WholeCopy *copy = (WholeCopy *)run;
    if (dataset != copy->source)
        return false;
    copy->first_swath = *buffer;
    *result = CE_Failure;
    return true;
}

/* The swath depends on block sizes, compression, the cache and the release. Rather than repeat
 * those rules, start stock's copy and fail its first read. */
static bool find_swath(WholeCopy *copy)
{
    char **options = gdal.CSLSetNameValue(gdal.CSLDuplicate(copy->options), "SKIP_HOLES", NULL);
    CallFrame frame;
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    gdal.CPLErrorReset();
    call_enter(&frame, CALL_DRY_RUN, NULL, &copy->dry_run);
    stock_copy_whole_raster(copy->source, copy->destination, options, NULL, NULL);
    call_leave(&frame);
    const bool warned = gdal.CPLGetLastErrorType() >= CE_Warning;
    error_trap_end(&trap);
    gdal.CSLDestroy(options);
    return copy->first_swath.bands > 0 && !warned;
}

static int bands_with_data(const WholeCopy *copy, Window swath, int enough)
{
    int count = 0;
    for (int i = 0; i < copy->count && count < enough; i++)
        count +=
            (gdal.GDALGetDataCoverageStatus(copy->bands[i], swath.x, swath.y, swath.width,
                                            swath.height, GDAL_DATA_COVERAGE_STATUS_DATA, NULL) &
             GDAL_DATA_COVERAGE_STATUS_DATA) != 0;
    return count;
}

/* With SKIP_HOLES, stock writes no swath that the source says is empty. */
static bool list_swaths_with_data(WholeCopy *copy, Graph *graph, const Tiling *swaths,
                                  bool together)
{
    const bool skips = list_flag(copy->options, "SKIP_HOLES", false);
    for (int i = 0; i < tiling_count(swaths); i++) {
        const int needed = together ? 1 : copy->count;
        const int found = skips ? bands_with_data(copy, tiling_tile(swaths, i), needed) : needed;
        if (found == 0 && together && copy->count > 1)
            return graph_refuse(graph,
                                "releases differ in whether they skip a swath of several bands");
        if (found > 0 && found < needed)
            return graph_refuse(graph, "the source's bands are empty in different places");
        if (found > 0 && !window_list_add(&copy->with_data, tiling_tile(swaths, i)))
            return graph_refuse(graph, OUT_OF_HOST_MEMORY);
    }
    return true;
}

static bool add_output(Offer *offer, Graph *graph, Node *node, const WindowList *parts)
{
    const WholeCopy *copy = offer->call;
    const CreateCopy *call = copy_in_progress();
    if (node)
        name_copy_after_nodes(offer, graph, node);
    return graph_add_output(graph,
                            (Output){node,
                                     {dataset_extent(copy->source), copy->bands + copy->count,
                                      copy->count, .afterwards = THEN_NEXT_STEP},
                                     parts,
                                     .creation_options = call ? call->options : NULL});
}

static bool describe_own_function(Offer *offer, Graph *graph)
{
    WholeCopy *copy = offer->call;
    const BandReads reads = {{copy->bands, copy->count, NULL, quickest_asking(copy->count)},
                             copy->type,
                             .area = dataset_extent(copy->source)};
    return add_output(offer, graph,
                      function_node(graph, &reads, &copy->function, &copy->chain, node_of_bands),
                      NULL);
}

/* The caller may go on with the handle. Stock then reads what its cache has kept of a lossy file.
 */
static bool cache_may_show(GDALDatasetH destination)
{
    GDALRasterBandH band = gdal.GDALGetRasterBand(destination, 1);
    return tiff_may_lose(destination) && !runs_in_gdal_utility() &&
           (!gdal_has(GTIFF_WRITES_PAST_CACHE) ||
            window_holds(block_extent(band), band_extent(band)));
}

static bool differs_in_nodata(const WholeCopy *copy)
{
    const GDALRasterBandH *bands = copy->bands + copy->count;
    bool differs = false;
    for (int i = 1; !differs && i < copy->count; i++)
        differs = !bands_share_nodata(bands[0], bands[i]);
    return differs && object_is(copy->destination, "GTiffDataset");
}

static bool add_table_output(Offer *offer, Graph *graph, Node *node, const Tiling *swaths,
                             bool together)
{
    const WholeCopy *copy = offer->call;
    const TileTable *table = table_of_bands(graph, copy->bands + copy->count, copy->count, true);
    if (!table)
        return false;
    const Window tile = tiling_largest(&table->set.grid);
    /* What waits in the cache: the tiles of a swath and a row more, and as much of the source. */
    const double waiting =
        (double)swaths->area.width * (swaths->tile_height + tile.height) * copy->count;
    if (!together || table->is_shifted || table_may_show_cache(table) ||
        4 * waiting > (double)gdal.GDALGetCacheMax64())
        return graph_refuse(graph, TILES_DEPEND_ON_CACHE);
    if (copy->with_data.count < tiling_count(swaths) && !table->drops_blank)
        return graph_refuse(graph, TILES_ARE_SKIPPED);
    offer->operation = OP_TILES;
    offer->begin = tables_pass_self_test;
    return table_add_output(graph, table, selection_node(graph, node, NULL, copy->count, PIXEL_U8));
}

static bool describe(Offer *offer, Graph *graph)
{
    WholeCopy *copy = offer->call;
    const Window area = dataset_extent(copy->source);
    if (graph->job->options.mode == MODE_AUTO && copy->bytes < FEWEST_BYTES)
        return graph_refuse(graph, TOO_SMALL);
    if (cache_may_show(copy->destination))
        return graph_refuse(graph, "GDAL keeps a lossy copy's exact pixels in its cache");
    if (tiff_padding_is_uncertain(copy->destination))
        return graph_refuse(graph, UNCERTAIN_PADDING);
    if (differs_in_nodata(copy))
        return graph_refuse(graph, "GDAL may read one band's blank block back as another's nodata");
    if (!find_swath(copy))
        return graph_refuse(graph, "GDAL warns about the copy");
    const Tiling swaths =
        tiling_make(area, copy->first_swath.area.width, copy->first_swath.area.height);
    const bool together = copy->first_swath.bands == copy->count;
    const Asking asking = together ? ASK_DATASET_FOR_PLANES : ASK_DATASET_FOR_EACH;
    Node *node = node_of_bands(graph, &(BandReads){{copy->bands, copy->count, NULL, asking},
                                                   copy->type,
                                                   area,
                                                   &swaths,
                                                   .may_narrow = true,
                                                   .goes_down = true});
    if (!node || !list_swaths_with_data(copy, graph, &swaths, together))
        return false;
    if (graph->totals.keeps_order && !together)
        return graph_refuse(graph, "the source must be read band after band");
    if (is_tile_table(copy->destination))
        return add_table_output(offer, graph, node, &swaths, together);
    const double block_bytes =
        (double)window_pixels(window_intersection(block_extent(copy->bands[copy->count]), area)) *
        node_pixel_bytes(node);
    const bool is_plain = !graph->totals.estimate.needs_gpu && !graph->totals.estimate.resamples;
    if (is_plain && block_bytes > (double)graph->job->unit_bytes)
        return graph_refuse(graph, "a block of all bands is too large for a lane");
    const double share = (double)copy->with_data.count / tiling_count(&swaths);
    if (!add_output(offer, graph, node, share < 1 ? &copy->with_data : NULL))
        return false;
    const Estimate all = graph->totals.estimate;
    estimate_add(&graph->totals.estimate, &all, share - 1);
    return true;
}

static CPLErr by_stock(Offer *offer, GDALProgressFunc progress, void *arg)
{
    const WholeCopy *copy = offer->call;
    return stock_copy_whole_raster(copy->source, copy->destination, copy->options, progress, arg);
}

static CPLErr cancelled(void)
{
    gdal.CPLError(CE_Failure, CPLE_UserInterrupt, "User terminated CreateCopy()");
    return CE_Failure;
}

static bool list_bands(WholeCopy *copy)
{
    GDALDatasetH source = copy->source;
    GDALDatasetH destination = copy->destination;
    copy->count =
        source && destination && source != destination ? gdal.GDALGetRasterCount(source) : 0;
    if (copy->count == 0 || copy->count != gdal.GDALGetRasterCount(destination) ||
        !window_equal(dataset_extent(source), dataset_extent(destination)))
        return false;
    copy->type = band_type(gdal.GDALGetRasterBand(destination, 1));
    copy->bytes =
        (double)window_pixels(dataset_extent(source)) * copy->count * pixel_size(copy->type);
    copy->bands = calloc(2 * (size_t)copy->count, sizeof *copy->bands);
    FunctionKind kind;
    const bool is_new_table =
        is_tile_table(destination) && is_copying_to_tile_table() && !options_read().verify;
    bool suits = copy->bands != NULL;
    for (int i = 0; suits && i < copy->count; i++) {
        copy->bands[i] = gdal.GDALGetRasterBand(source, i + 1);
        GDALRasterBandH band = copy->bands[copy->count + i] =
            gdal.GDALGetRasterBand(destination, i + 1);
        suits = band_type(band) == copy->type &&
                (object_is(band, "MEMRasterBand") || is_new_table ||
                 (object_is(band, "GTiffRasterBand") && !tiff_writes_may_be_altered()));
    }
    return suits &&
           !(is_new_table && function_kind_of(copy->bands, copy->count, copy->type, &kind)) &&
           (copy->bytes <= MOST_VERIFIED_BYTES || !options_read().verify);
}

CPLErr on_copy_whole_raster(GDALDatasetH source, GDALDatasetH destination, char **options,
                            GDALProgressFunc progress, void *arg)
{
    WholeCopy copy = {{.read = note_swath}, source, destination, .options = options};
    Offer offer = {OP_COPY,  .progress = {.function = progress, .arg = arg},
                   &copy,    describe,
                   by_stock, .cancelled = cancelled};
    const bool suits = !call_state(CALL_DRY_RUN) && list_bands(&copy);
    if (suits) {
        offer.source = gdal.GDALGetDescription(source);
        offer.pixels = window_pixels(dataset_extent(source));
        offer.only_plugin = function_kind_of(copy.bands, copy.count, copy.type, &copy.function) &&
                            copy.function.is_own;
        offer.describe = offer.only_plugin ? describe_own_function : describe;
        offer.operation = offer.only_plugin ? OP_PIXELFUNC : OP_COPY;
    }
    const CPLErr result = suits ? offer_run(&offer) : by_stock(&offer, progress, arg);
    chain_free(copy.chain);
    free(copy.with_data.windows);
    free((void *)copy.bands);
    return result;
}
