#include "gdalplugin/io/tiff/flush.h"

#include <stdlib.h>

#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/gdal/release.h"
#include "gdalplugin/io/created_files.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/io/tiff/hidden_options.h"
#include "gdalplugin/io/tiff/traits.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/support/system.h"

static bool says(GDALRasterBandH band, const char *key, const char *domain, const char *value)
{
    const char *answer = gdal.GDALGetMetadataItem(band, key, domain);
    return answer && strcmp(answer, value) == 0;
}

bool tiff_is_new(GDALDatasetH dataset)
{
    return says(gdal.GDALGetRasterBand(dataset, 1), "IFD_OFFSET", "TIFF", "0");
}

/* True only if GDAL has never cached a block of the image, and is recent enough to say so. */
static bool is_uncached(GDALDatasetH dataset)
{
    bool uncached = true;
    for (int number = 1; uncached && number <= gdal.GDALGetRasterCount(dataset); number++)
        uncached = says(gdal.GDALGetRasterBand(dataset, number), "HAS_BLOCK_CACHE", "_DEBUG_", "0");
    return uncached;
}

/* For its side effects: GDAL writes a new file's directory, and sets up the band's cache. */
static void read_first_block(GDALDatasetH dataset)
{
    GDALRasterBandH band = gdal.GDALGetRasterBand(dataset, 1);
    ErrorTrap trap;
    void *block =
        bytes_unset(window_pixels(block_extent(band)) * (size_t)pixel_size(band_type(band)));
    error_trap_begin(&trap, NULL);
    if (block)
        (void)!gdal.GDALReadBlock(band, 0, 0, block);
    error_trap_end(&trap);
    free(block);
}

void tiff_use_cache(GDALDatasetH dataset)
{
    if (is_uncached(dataset))
        read_first_block(dataset);
}

bool tiff_secure_directory(GDALDatasetH dataset)
{
    if (gdal_has(REWRITE_REOPENS_OTHER_IMAGES) || !object_is(dataset, "GTiffDataset"))
        return true;
    const GUInt32 errors = gdal.CPLGetErrorCounter();
    gdal.GDALFlushCache(dataset);
    return !failure_raised_since(errors);
}

/* Overviews and masks are datasets that no driver opened. */
static bool is_first_image(const TiffImage *image)
{
    return *driver_name(image->dataset) != '\0';
}

bool tiff_image_flush_does_harm(const TiffImage *image)
{
    return gdal_has(REWRITE_REOPENS_OTHER_IMAGES) && !is_first_image(image);
}

/* GDAL waits for a block that it is asked about. */
void tiff_await_encoders(GDALDatasetH dataset, int planes)
{
    const Window size = block_extent(gdal.GDALGetRasterBand(dataset, 1));
    const TiffImage image = {
        dataset, .blocks = tiling_make(dataset_extent(dataset), size.width, size.height)};
    for (int block = 0; block < tiling_count(&image.blocks) * planes; block++)
        tiff_image_has_block(&image, block);
}

/* Leaves the directory alone. Bands that share blocks may leave one with the dataset, unless they
 * never had a cache. */
static bool flush_bands(const TiffImage *image)
{
    bool flushed = is_uncached(image->dataset) || image->format.samples == 1;
    for (int number = 1; flushed && number <= image->bands; number++)
        flushed =
            gdal.GDALFlushRasterCache(gdal.GDALGetRasterBand(image->dataset, number)) == CE_None;
    if (flushed)
        tiff_await_encoders(image->dataset, image->planes);
    return flushed && tiff_image_settle(image);
}

bool tiff_image_flush(const TiffImage *image)
{
    if (tiff_image_flush_does_harm(image))
        return flush_bands(image);
    const GUInt32 errors = gdal.CPLGetErrorCounter();
    /* Left to the flush, a new file's directory would be written twice. */
    if (tiff_is_new(image->dataset))
        read_first_block(image->dataset);
    gdal.GDALFlushCache(image->dataset);
    return tiff_image_settle(image) && !failure_raised_since(errors);
}

/* Whether only GDAL's own code writes to the image, which flushes between its steps. */
static bool is_gdals_own(const TiffImage *image, const Job *job)
{
    return runs_in_gdal_utility() || !is_first_image(image) || is_temporary(image->dataset) ||
           image->dataset == job->own_level;
}

bool tiff_image_prepare_reading(const TiffImage *image, const Job *job)
{
    if (tiff_is_new(image->dataset))
        return false;
    /* If the file changes pixels as it stores them, those that GDAL caches are the right ones. */
    const bool alters = block_format_may_lose(&image->format) || tiff_writes_may_be_altered();
    if (!is_uncached(image->dataset))
        return !alters && (is_gdals_own(image, job) || gdal.GDALGetCacheUsed64() == 0) &&
               tiff_image_flush(image);
    const bool flushed = flush_bands(image);
    /* Stock's read would have set up the cache. Later writes then wait there, which delays their
     * loss, and keeps them from being lost when the overviews are removed. */
    if (!is_gdals_own(image, job))
        tiff_use_cache(image->dataset);
    return flushed;
}

/* GTiffDataset::MultiThreadedRead encodes cached blocks, and caches others, by the request. */
bool tiff_reads_decide_loss(GDALDatasetH dataset, const Job *job)
{
    return dataset && gdal.GDALGetAccess(dataset) == GA_Update && tiff_may_lose(dataset) &&
           !is_gdals_own(&(TiffImage){.dataset = dataset}, job) && tiff_may_have_threads(dataset);
}
