#include "gdalplugin/io/tiff/flush.h"

#include <stdlib.h>

#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/gdal/release.h"
#include "gdalplugin/io/inspect.h"

static bool says(GDALRasterBandH band, const char *key, const char *domain, const char *value)
{
    const char *answer = gdal.GDALGetMetadataItem(band, key, domain);
    return answer && strcmp(answer, value) == 0;
}

bool tiff_is_new(GDALDatasetH dataset)
{
    return says(gdal.GDALGetRasterBand(dataset, 1), "IFD_OFFSET", "TIFF", "0");
}

bool tiff_image_is_uncached(const TiffImage *image)
{
    bool uncached = true;
    for (int number = 1; uncached && number <= image->bands; number++)
        uncached =
            says(gdal.GDALGetRasterBand(image->dataset, number), "HAS_BLOCK_CACHE", "_DEBUG_", "0");
    return uncached;
}

/* For its side effects: GDAL writes a new file's directory, and sets up the band's cache. */
static void read_first_block(const TiffImage *image)
{
    ErrorTrap trap;
    void *block = malloc(block_row_bytes(&image->format) * (size_t)image->format.height);
    error_trap_begin(&trap, NULL);
    if (block)
        (void)!gdal.GDALReadBlock(gdal.GDALGetRasterBand(image->dataset, 1), 0, 0, block);
    error_trap_end(&trap);
    free(block);
}

void tiff_image_use_cache(const TiffImage *image)
{
    if (tiff_image_is_uncached(image))
        read_first_block(image);
}

/* 0 if it cannot be read. The file's byte order is the machine's. */
static uint64_t number_at(const TiffImage *image, uint64_t offset, size_t size)
{
    uint64_t number = 0;
    return tiff_image_read(image, NULL, offset, size, &number) ? number : 0;
}

bool tiff_image_flush_does_harm(const TiffImage *image)
{
    enum { BIG_TIFF = 43, ENTRIES_SEARCHED = 16 };
    if (!gdal_has(REWRITE_REOPENS_OTHER_IMAGES))
        return false;
    const char *own =
        gdal.GDALGetMetadataItem(gdal.GDALGetRasterBand(image->dataset, 1), "IFD_OFFSET", "TIFF");
    if (!own || tiff_is_new(image->dataset) || !tiff_image_settle(image))
        return false;
    const size_t word = number_at(image, 2, 2) == BIG_TIFF ? 8 : 4;
    const uint64_t first = number_at(image, word, word);
    if (first == strtoull(own, NULL, 10))
        return false;
    /* A count, then entries of a tag, a type, a count and a value. */
    uint64_t entry = first + (word == 8 ? 8 : 2);
    for (int i = 0; i < ENTRIES_SEARCHED && number_at(image, entry, 2) != TAG_COMPRESSION; i++)
        entry += 4 + 2 * word;
    return compression_may_lose((uint16_t)number_at(image, entry + 4 + word, 2));
}

/* Without a cache, GDAL holds only the blocks that its own threads are encoding. */
static void await_encoders(const TiffImage *image)
{
    for (int block = 0; block < tiling_count(&image->blocks) * image->planes; block++)
        tiff_image_has_block(image, block);
}

bool tiff_image_flush(const TiffImage *image)
{
    const GUInt32 errors = gdal.CPLGetErrorCounter();
    if (tiff_image_flush_does_harm(image)) {
        if (!tiff_image_is_uncached(image))
            return false;
        await_encoders(image);
    } else {
        /* Left to the flush, a new file's directory would be written twice. */
        if (tiff_is_new(image->dataset))
            read_first_block(image);
        gdal.GDALFlushCache(image->dataset);
    }
    return tiff_image_settle(image) && !failure_raised_since(errors);
}
