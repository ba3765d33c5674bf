#include "gdalplugin/io/tiff/writer_rules.h"

#include "gdalplugin/io/created_files.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/io/tiff/availability.h"
#include "gdalplugin/io/tiff/flush.h"
#include "gdalplugin/io/tiff/hidden_options.h"
#include "gdalplugin/io/tiff/traits.h"

static bool covers_each_block(const TiffImage *image, const GDALRasterBandH *bands, int count)
{
    return !bands_repeat(bands, count) && dataset_of_bands(bands, count) &&
           (image->planes > 1 || count == image->bands);
}

/* GDAL keeps the last block that it encoded, and the next overview is made from those exact pixels
 * if that block is also the first to be read. */
static bool loss_is_delayed(GDALRasterBandH band)
{
    return tiff_may_lose(gdal.GDALGetBandDataset(band)) &&
           window_holds(block_extent(band), band_extent(band));
}

static bool image_takes_blocks(const TiffImage *image)
{
    return gdal.GDALGetAccess(image->dataset) == GA_Update && !tiff_writes_may_be_altered() &&
           !tiff_padding_is_uncertain(image->dataset) && !tiff_image_has_layout(image);
}

/* Stock's blocks would wait in GDAL's cache. The owner of a handle may count on that, and a process
 * that is killed meanwhile leaves the file as it was. Appending harms nothing. */
static bool must_wait_in_cache(const TiffImage *image, const GDALRasterBandH *bands, int count,
                               Window area, Afterwards afterwards)
{
    if (tiff_is_new(image->dataset) ||
        (afterwards != THEN_UNKNOWN && was_created_in_call(image->dataset)))
        return false;
    bool waits = afterwards != THEN_NEXT_STEP;
    for (int i = 0; !waits && i < (image->planes > 1 ? count : 1); i++)
        waits = tiff_image_has_any_block(
            image, area, image->planes > 1 ? gdal.GDALGetBandNumber(bands[i]) - 1 : 0);
    return waits;
}

bool ready_for_blocks(TiffImage *image, const GDALRasterBandH *bands, int count, Window area,
                      Afterwards afterwards)
{
    if (loss_is_delayed(bands[0])) {
        tiff_use_cache(gdal.GDALGetBandDataset(bands[0]));
        return false;
    }
    if (!object_is(bands[0], "GTiffRasterBand") || !block_writer_is_available() ||
        !tiff_image_of(bands[0], image))
        return false;
    if (afterwards == THEN_MORE_SOURCES && block_format_is_compressed(&image->format)) {
        tiff_use_cache(image->dataset);
        return false;
    }
    if (must_wait_in_cache(image, bands, count, area, afterwards)) {
        if (afterwards != THEN_NEXT_STEP && !block_format_may_lose(&image->format))
            tiff_use_cache(image->dataset);
        return false;
    }
    /* The flush completes a new file's directory, so the image is looked at again after it. */
    return covers_each_block(image, bands, count) && image_takes_blocks(image) &&
           tiff_image_flush(image) && tiff_image_of(bands[0], image) &&
           tiff_image_holds_nodata(image) && block_format_can_encode(&image->format) &&
           tiff_image_begin_writing(image);
}
