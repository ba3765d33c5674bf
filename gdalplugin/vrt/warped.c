#include "gdalplugin/vrt/warped.h"

#include "gdalplugin/gdal/release.h"
#include "gdalplugin/ops/paste.h"
#include "gdalplugin/ops/warp/estimate.h"
#include "gdalplugin/ops/warp/warp.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/vrt/bands.h"
#include "gdalplugin/vrt/dry_run.h"

#define NOT_ITS_BANDS "a warped VRT's bands are not simply those of its warp"

typedef struct {
    Graph *graph;
    WarpSetup *setup;
    Tiling blocks;
    Window area;
    ChunkList list;
} Listing;

static bool add_chunk(Listing *listing, Chunk chunk, Window part)
{
    chunk.part = window_intersection(part, listing->area);
    return window_is_empty(chunk.part) || chunk_list_add(&listing->list, &chunk) ||
           graph_refuse(listing->graph, OUT_OF_HOST_MEMORY);
}

/* VRTWarpedDataset::ProcessBlock leaves a block blank if its source window cannot be found. */
static Chunk block_chunk(const Listing *listing, Window part)
{
    const Window block = tiling_tile_at(&listing->blocks, part);
    Chunk chunk = {.destination = block, .part = block};
    return operation_find_source(listing->setup->operation, &chunk)
               ? chunk
               : (Chunk){.destination = block, .part = block};
}

static bool list_blocks(Listing *listing, Window request)
{
    const Tiling parts = tiling_part(&listing->blocks, window_intersection(request, listing->area));
    for (int i = 0; i < tiling_count(&parts); i++)
        if (!add_chunk(listing, block_chunk(listing, tiling_tile(&parts, i)),
                       tiling_tile(&parts, i)))
            return false;
    return true;
}

static bool is_read_in_blocks(const Listing *listing, Window request)
{
    const Tiling *blocks = &listing->blocks;
    return (request.width <= blocks->tile_width || request.height <= blocks->tile_height) &&
           !(gdal_has(WARPED_VRT_WARPS_SMALL_IMAGES) && window_equal(request, blocks->area));
}

/* As VRTWarpedDataset::IRasterIO. */
/* NOLINTNEXTLINE(misc-no-recursion): the depth is the logarithm of the request's area */
static bool list_request(Listing *listing, Window request)
{
    if (is_read_in_blocks(listing, request))
        return list_blocks(listing, request);
    const WarpSetup *setup = listing->setup;
    Chunk chunk = {.destination = request};
    if (!operation_find_source(setup->operation, &chunk))
        return graph_refuse(listing->graph,
                            "GDAL finds no source window for a read of a warped VRT");
    /* Stock passes these to an overload that takes them for a range of progress. */
    chunk.extra_x = chunk.extra_y = 0;
    const double bytes = internals.warp_working_bytes(
        setup->operation, chunk.source.width, chunk.source.height, request.width, request.height);
    if (bytes <= setup->options->dfWarpMemoryLimit || request.width < 2 || request.height < 2)
        return add_chunk(listing, chunk, request);
    Window halves[2];
    window_halve(request, halves);
    return list_request(listing, halves[0]) && list_request(listing, halves[1]);
}

/* NULL for `requests` is a read in blocks. */
static bool list_chunks(Listing *listing, const Tiling *requests)
{
    if (!requests || is_read_in_blocks(listing, tiling_largest(requests)))
        return list_blocks(listing, listing->area);
    const Tiling met = tiling_around(requests, listing->area);
    for (int i = 0; i < tiling_count(&met); i++)
        if (!list_request(listing, tiling_tile(&met, i)))
            return false;
    return true;
}

/* By one block that has a source, so that declining costs next to nothing. */
static bool is_hopeless(const Listing *listing, double repeats, bool is_last_word)
{
    if (listing->graph->job->options.mode != MODE_AUTO)
        return false;
    const Tiling parts = tiling_part(&listing->blocks, listing->area);
    const int count = tiling_count(&parts);
    Chunk sample = {0};
    for (int i = 0; window_is_empty(sample.source) && i < count; i += 1 + count / 16)
        sample = block_chunk(
            listing,
            tiling_tile(&parts, (parts.rows / 2 * parts.columns + parts.columns / 2 + i) % count));
    const Estimate one = warp_estimate(listing->setup, &sample, 1);
    Estimate all = {0};
    estimate_add(&all, &one, count);
    return graph_is_hopeless(listing->graph, &all, repeats, is_last_word);
}

static void free_setup(void *setup)
{
    warp_setup_close(setup);
    free(setup);
}

static Node *chunks_node(Graph *graph, void *operation, Window area, const Tiling *requests,
                         double repeats, bool feeds_sink)
{
    WarpSetup *setup = graph_own(graph, calloc(1, sizeof *setup), free_setup);
    const char *why = setup ? warp_setup_open(setup, operation) : OUT_OF_HOST_MEMORY;
    if (why)
        return graph_refuse(graph, why);
    if (!setup->initial ||
        list_flag(setup->options->papszWarpOptions, "ERROR_OUT_IF_EMPTY_SOURCE_WINDOW", true))
        return graph_refuse(graph, "a warped VRT does not say what its empty parts hold");
    GDALRasterBandH first = gdal.GDALGetRasterBand(setup->options->hDstDS, 1);
    Listing listing = {
        graph, setup,
        tiling_make(band_extent(first), block_extent(first).width, block_extent(first).height),
        .area = area};
    const bool is_listed =
        !is_hopeless(&listing, repeats, feeds_sink) && list_chunks(&listing, requests);
    if (listing.list.chunks && !graph_own(graph, listing.list.chunks, free))
        return NULL;
    const WarpTask task = {setup,
                           listing.list.chunks,
                           listing.list.count,
                           .starts_fresh = true,
                           .may_rewrite = true,
                           .feeds_sink = feeds_sink};
    Warp *warp = is_listed ? warp_node(graph, &task, node_of_bands) : NULL;
    return warp ? &warp->node : NULL;
}

Node *warped_blocks_node(Graph *graph, void *operation, Window area, double repeats)
{
    return chunks_node(graph, operation, area, NULL, repeats, true);
}

/* GDAL does not show a warped VRT's operation. But the hook sees it when it is asked for a block.
 */
static void *operation_of(GDALDatasetH dataset)
{
    DryRun dry_run = {0};
    CallFrame frame;
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    call_enter(&frame, CALL_DRY_RUN, NULL, &dry_run);
    internals.warp_block(dataset, 0, 0);
    call_leave(&frame);
    error_trap_end(&trap);
    return dry_run.warp_operation;
}

/* Its one place among the operation's data bands and alpha, or -1. */
static int place_of(const GDALWarpOptions *options, GDALRasterBandH band)
{
    const int number = gdal.GDALGetBandNumber(band);
    int place = options->nBandCount;
    int places = number == options->nDstAlphaBand;
    for (int i = 0; i < options->nBandCount; i++) {
        place = options->panDstBands[i] == number ? i : place;
        places += options->panDstBands[i] == number;
    }
    return places == 1 ? place : -1;
}

Node *warped_node(Graph *graph, const BandReads *reads)
{
    const BandSet *set = &reads->set;
    GDALDatasetH dataset = dataset_of_bands(set->bands, set->count);
    void *operation = dataset && operations_are_known() ? operation_of(dataset) : NULL;
    const GDALWarpOptions *options = operation ? operation_options(operation) : NULL;
    int *places = options && options->hDstDS == dataset
                      ? graph_alloc(graph, (size_t)set->count, sizeof *places)
                      : NULL;
    if (!places)
        return graph_refuse(graph, NOT_ITS_BANDS);
    const PixelType own = band_type(set->bands[0]);
    const int all = gdal.GDALGetRasterCount(dataset);
    bool warps_requests =
        gdal_has(WARPED_VRT_WARPS_REQUESTS) &&
        (all == 1 || (!asks_one_by_one(set->asking) && set->count >= all)) &&
        gdal.CPLTestBoolean(gdal.CPLGetConfigOption("GDAL_VRT_WARP_USE_DATASET_RASTERIO", "YES"));
    for (int i = 0; i < set->count; i++) {
        if ((places[i] = place_of(options, set->bands[i])) < 0 || band_type(set->bands[i]) != own)
            return graph_refuse(graph, NOT_ITS_BANDS);
        warps_requests &= places[i] < options->nBandCount;
    }
    /* A request that is warped whole skips the band's own type. */
    if (warps_requests && (!reads->windows || !internals.warp_working_bytes ||
                           (own != (PixelType)options->eWorkingDataType && own != reads->type)))
        return graph_refuse(graph, "a warped VRT's pixels depend on the request");
    Node *warp = chunks_node(graph, operation, reads->area, warps_requests ? reads->windows : NULL,
                             1, false);
    return selection_node(graph, warp, places, set->count, own);
}
