#include "gdalplugin/warp/writer.h"

#include "gdalplugin/gdal/internals.h"
#include "gdalplugin/gdal/release.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/io/tiff/flush.h"
#include "gdalplugin/warp/scope.h"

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
static bool cache_holds_all(const GDALWarpOptions *options, const Chunk *chunks, int count)
{
    Window source = {0};
    Window destination = {0};
    for (int i = 0; i < count; i++) {
        source = window_union(source, chunks[i].source);
        destination = window_union(destination, chunks[i].destination);
    }
    const int sources = max_int(mosaic_sources(), 1);
    const double bytes =
        bytes_of(options->hSrcDS, source) * sources +
        bytes_of(options->hDstDS, sources > 1 ? dataset_extent(options->hDstDS) : destination);
    return bytes < USABLE_CACHE;
}

/* When a new block is stored, GTiffDataset::LoadBlockBuf gives zeros, and not nodata, to the bands
 * that are not in the cache then. */
static bool may_get_zeros(GDALDatasetH output)
{
    int has_nodata = 0;
    return gdal.GDALGetRasterCount(output) > 1 && object_is(output, "GTiffDataset") &&
           gdal.GDALGetRasterNoDataValue(gdal.GDALGetRasterBand(output, 1), &has_nodata) != 0 &&
           has_nodata;
}

static bool leaves_bands_out(const WarpSetup *setup, const Chunk *chunks, int count)
{
    const bool skips_alpha = setup->destination_alpha.band && gdal_has(WARP_SKIPS_EMPTY_CHUNKS);
    for (int i = 0; skips_alpha && i < count; i++)
        if (window_is_empty(chunks[i].source))
            return true;
    return mosaic_is_mixed();
}

Writer writer_for(const WarpSetup *setup, const Chunk *chunks, int count)
{
    const GDALWarpOptions *options = setup->options;
    if (count > 0 && may_get_zeros(options->hDstDS)) {
        const Window block = block_extent(gdal.GDALGetRasterBand(options->hDstDS, 1));
        if (bytes_of(options->hDstDS, block) > USABLE_CACHE)
            return WRITER_STOCK_ALONE;
        if (leaves_bands_out(setup, chunks, count) && !tiff_may_lose(options->hDstDS))
            return WRITER_GDAL;
    }
    if (count == 0 || !tiff_may_lose(options->hDstDS))
        return WRITER_PLUGIN;
    const bool written_once =
        setup->initial && mosaic_sources() == 1 && tiff_is_new(options->hDstDS);
    if (written_once && chunks_keep_blocks_whole(options->hDstDS, chunks, count))
        return WRITER_PLUGIN;
    if (!cache_holds_all(options, chunks, count))
        return WRITER_STOCK_ALONE;
    const bool flushes = list_flag(options->papszWarpOptions, "WRITE_FLUSH", false);
    return written_once && !flushes ? WRITER_PLUGIN : WRITER_GDAL;
}
