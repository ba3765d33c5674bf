#include "gdalplugin/ops/warp/writer.h"

#include "gdalplugin/gdal/conversions.h"
#include "gdalplugin/gdal/internals.h"
#include "gdalplugin/gdal/release.h"
#include "gdalplugin/io/created_files.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/io/tiff/flush.h"
#include "gdalplugin/io/tiff/hidden_options.h"
#include "gdalplugin/io/tiff/traits.h"
#include "gdalplugin/io/tiles/table.h"
#include "gdalplugin/ops/warp/warp.h"
#include "gdalplugin/support/system.h"
#include "gdalplugin/support/window.h"

/* Blocks reach past the windows, and the cache counts its own overhead. */
#define USABLE_CACHE (0.8 * (double)gdal.GDALGetCacheMax64())

static bool chunks_keep_blocks_whole(GDALDatasetH output, const Chunk *chunks, int count)
{
    const Window block = block_extent(gdal.GDALGetRasterBand(output, 1));
    for (int i = 0; i < count; i++) {
        const Window chunk = chunks[i].destination;
        if (chunk.x % block.width != 0 || chunk.y % block.height != 0)
            return false;
    }
    return true;
}

static double bytes_of(GDALDatasetH dataset, Window window)
{
    return (double)window_pixels(window) * gdal.GDALGetRasterCount(dataset) *
           pixel_size(band_type(gdal.GDALGetRasterBand(dataset, 1)));
}

/* Otherwise it may evict a block half done, which is then decoded and encoded again. */
static bool cache_holds_all(const GDALWarpOptions *options, const Chunk *chunks, int count,
                            int sources)
{
    Window source = {0};
    Window destination = {0};
    for (int i = 0; i < count; i++) {
        source = window_union(source, chunks[i].source);
        destination = window_union(destination, chunks[i].destination);
    }
    const double bytes =
        bytes_of(options->hSrcDS, source) * sources +
        bytes_of(options->hDstDS, sources > 1 ? dataset_extent(options->hDstDS) : destination);
    return bytes < USABLE_CACHE;
}

/* When a new block is stored, GTiffDataset::LoadBlockBuf gives zeros, and not nodata, to the bands
 * that are not in the cache then. */
static bool may_get_zeros(GDALDatasetH output)
{
    return gdal.GDALGetRasterCount(output) > 1 && object_is(output, "GTiffDataset") &&
           band_has_nonzero_nodata(gdal.GDALGetRasterBand(output, 1));
}

static bool leaves_bands_out(const WarpSetup *setup, const Chunk *chunks, int count)
{
    const bool skips_alpha = setup->destination_alpha.band && gdal_has(WARP_SKIPS_EMPTY_CHUNKS);
    for (int i = 0; skips_alpha && i < count; i++)
        if (chunk_may_be_skipped(&chunks[i]))
            return true;
    return canvas_bands(setup) < gdal.GDALGetRasterCount(setup->options->hDstDS);
}

/* Whether a block may be evicted before all of its bands are written. Stock writes the data block
 * by block, but only after the whole chunk's alpha. */
static bool cache_parts_bands(const WarpSetup *setup, const Chunk *chunks, int count)
{
    GDALDatasetH output = setup->options->hDstDS;
    const Window block = block_extent(gdal.GDALGetRasterBand(output, 1));
    double bytes = bytes_of(output, block);
    for (int i = 0; setup->destination_alpha.band && i < count; i++) {
        const Tiling blocks = tiling_make(chunks[i].destination, block.width, block.height);
        bytes = fmax(bytes, bytes_of(output, block) * tiling_count(&blocks));
    }
    return gdal.GDALGetRasterCount(output) > 1 && bytes > USABLE_CACHE;
}

/* Whether no tile leaves the cache half done, or before a later source is drawn on it. */
static bool cache_keeps_tiles(const WarpSetup *setup, const Chunk *chunks, int count, int sources)
{
    const GDALWarpOptions *options = setup->options;
    return cache_holds_all(options, chunks, count, sources) ||
           (sources == 1 && chunks_keep_blocks_whole(options->hDstDS, chunks, count) &&
            !cache_parts_bands(setup, chunks, count));
}

bool tiles_are_encoded_once(const WarpSetup *setup, const Chunk *chunks, int count, bool is_shifted)
{
    const GDALWarpOptions *options = setup->options;
    return canvas_bands(setup) == gdal.GDALGetRasterCount(options->hDstDS) &&
           (is_shifted || !leaves_bands_out(setup, chunks, count)) &&
           !list_flag(options->papszWarpOptions, "WRITE_FLUSH", false) &&
           cache_keeps_tiles(setup, chunks, count, 1);
}

/* A warp that fails or is cancelled must leave no more of a change than stock's finished chunks. */
static bool must_fail_by_chunks(const WarpSetup *setup, SourceList sources)
{
    GDALDatasetH output = setup->options->hDstDS;
    /* Stock's own read of the output could deadlock: see read_warily(). */
    if (!gdal_has(GTIFF_READS_SAFELY_IN_THREADS) && encoder_in_call_has_threads())
        return false;
    return !sources.go_into_new_output && !setup->initial && !object_is(output, "MEMDataset") &&
           !(object_is(output, "GTiffDataset") && tiff_is_new(output));
}

/* As RemoveConflictingMetadata, after the first source's statistics were left out. */
static bool metadata_conflict(GDALMajorObjectH first, GDALMajorObjectH later)
{
    CSLConstList kept = gdal.GDALGetMetadata(first, NULL);
    for (CSLConstList item = gdal.GDALGetMetadata(later, NULL); item && *item; item++)
        if (STARTS_WITH(*item, "STATISTICS_") || gdal.CSLFindStringCaseSensitive(kept, *item) < 0)
            return true;
    return false;
}

static bool labels_conflict(GDALDatasetH first, GDALDatasetH later)
{
    bool conflict = metadata_conflict(first, later);
    const int bands = min_int(gdal.GDALGetRasterCount(first), gdal.GDALGetRasterCount(later));
    for (int number = 1; !conflict && number <= bands; number++) {
        GDALRasterBandH a = gdal.GDALGetRasterBand(first, number);
        GDALRasterBandH b = gdal.GDALGetRasterBand(later, number);
        conflict = metadata_conflict(a, b) ||
                   strcmp(gdal.GDALGetDescription(a), gdal.GDALGetDescription(b)) != 0 ||
                   strcmp(gdal.GDALGetRasterUnitType(a), gdal.GDALGetRasterUnitType(b)) != 0;
    }
    return conflict;
}

bool sources_change_labels(const GDALDatasetH *sources, int count)
{
    for (int i = 1; gdal_has(GTIFF_INFERS_COG_LAYOUT) && sources && i < count; i++)
        if (sources[0] && sources[i] && labels_conflict(sources[0], sources[i]))
            return true;
    return false;
}

/* New metadata moves a directory that is written already, which depends on GDAL's cache.
 * CheckCOGLayout calls a small tiled file a COG if that has not happened. */
static bool directory_shows(GDALDatasetH output, SourceList sources)
{
    enum { LARGEST_WITHOUT_OVERVIEWS = 512, TILE_SIDE_STEP = 16 };
    const Window extent = dataset_extent(output);
    const Window block = block_extent(gdal.GDALGetRasterBand(output, 1));
    return sources.change_labels && object_is(output, "GTiffDataset") && !is_temporary(output) &&
           max_int(extent.width, extent.height) <= LARGEST_WITHOUT_OVERVIEWS &&
           block.width % TILE_SIDE_STEP == 0 && block.height % TILE_SIDE_STEP == 0;
}

static bool threads_garble(GDALDatasetH output)
{
    return tiff_may_garble(output) && tiff_may_write_in_threads(output);
}

/* Whether stock, taking over a half-written output, converts and stores as it would have alone.
 * GTiffDataset::IRasterIO has another loop for several bands until they have a cache. */
static bool stock_can_take_over(GDALDatasetH output)
{
    return !tiff_may_lose(output) && gdal.GDALGetRasterCount(output) == 1;
}

/* Only stock's own reads and writes of the output have each value at stock's place in memory. If
 * few values are uneven, the sink can look for them. */
static bool converts_unevenly(const WarpSetup *setup)
{
    const GDALWarpOptions *options = setup->options;
    for (int i = 0; i < options->nBandCount; i++) {
        const PixelType type =
            band_type(gdal.GDALGetRasterBand(options->hDstDS, options->panDstBands[i]));
        const bool is_checked =
            few_floats_are_uneven(setup->type, type) && stock_can_take_over(options->hDstDS);
        if ((narrows_unevenly(setup->type, type) && !is_checked) ||
            narrows_unevenly(type, setup->type))
            return true;
    }
    return false;
}

bool plugin_writes_any_chunks(GDALDatasetH output)
{
    return !is_tile_table(output) && !tiff_may_lose(output) && !may_get_zeros(output) &&
           !tiff_blanks_vary(output) && !threads_garble(output) &&
           !tiff_band_is_read_only(gdal.GDALGetRasterBand(output, 1));
}

Writer writer_for(const WarpSetup *setup, const Chunk *chunks, int count, SourceList sources)
{
    const GDALWarpOptions *options = setup->options;
    if (count == 0)
        return WRITER_PLUGIN;
    const int source_count = max_int(sources.count, 1);
    /* These encode a tile, perhaps as JPEG, whenever another is written. */
    if (is_tile_table(options->hDstDS))
        return cache_keeps_tiles(setup, chunks, count, source_count) ? WRITER_GDAL
                                                                     : WRITER_STOCK_ALONE;
    if (threads_garble(options->hDstDS))
        return WRITER_STOCK_ALONE;
    if (tiff_band_is_read_only(gdal.GDALGetRasterBand(options->hDstDS, 1)))
        return WRITER_GDAL;
    const bool may_lose = tiff_may_lose(options->hDstDS);
    const bool gets_zeros = may_get_zeros(options->hDstDS);
    if ((may_lose || gets_zeros) && cache_parts_bands(setup, chunks, count))
        return WRITER_STOCK_ALONE;
    const bool blanks_vary =
        (gets_zeros && (sources.are_mixed || leaves_bands_out(setup, chunks, count))) ||
        tiff_blanks_vary(options->hDstDS);
    /* With WRITE_FLUSH, WarpRegion ends the warp at the first flush that raises any message. */
    const bool needs_stocks_loop =
        list_flag(options->papszWarpOptions, "WRITE_FLUSH", false) || converts_unevenly(setup);
    if (!may_lose)
        return blanks_vary || needs_stocks_loop || must_fail_by_chunks(setup, sources) ||
                       directory_shows(options->hDstDS, sources)
                   ? WRITER_GDAL
                   : WRITER_PLUGIN;
    const bool written_once = setup->initial && sources.count == 1 &&
                              tiff_is_new(options->hDstDS) &&
                              !tiff_padding_is_uncertain(options->hDstDS);
    if (written_once && chunks_keep_blocks_whole(options->hDstDS, chunks, count))
        return needs_stocks_loop ? WRITER_GDAL : WRITER_PLUGIN;
    if (!cache_holds_all(options, chunks, count, source_count))
        return WRITER_STOCK_ALONE;
    if (written_once && !needs_stocks_loop)
        return WRITER_PLUGIN;
    if (setup->initial)
        return WRITER_GDAL;
    /* GTiffDataset::MultiThreadedRead encodes the cached blocks that a read of the output meets. */
    return tiff_may_write_in_threads(options->hDstDS) ? WRITER_STOCK_ALONE : WRITER_GDAL;
}
