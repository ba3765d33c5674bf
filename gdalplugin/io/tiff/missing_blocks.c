#include "gdalplugin/io/tiff/missing_blocks.h"

#include <stdio.h>
#include <stdlib.h>

#include "gdalplugin/io/inspect.h"
#include "gdalplugin/io/tiff/hidden_options.h"
#include "gdalplugin/io/tiff/traits.h"

static bool has_sidecar(GDALRasterBandH band)
{
    char *name = NULL;
    if (asprintf(&name, "%s.aux.xml", band_dataset_name(band)) < 0)
        return true;
    VSIStatBufL status;
    const bool exists = gdal.VSIStatExL(name, &status, VSI_STAT_EXISTS_FLAG) == 0;
    free(name);
    return exists;
}

/* The threads convert the tag's value, if it is a double, straight to the buffer's type.
 * GTiffRasterBand::NullBlock takes the band's, and converts it to the band's type first. */
static bool fills_differ(GDALRasterBandH band)
{
    const PixelType type = band_type(band);
    double nodata = 0;
    if (!band_nodata(band, &nodata))
        return false;
    if (nodata != 0 && pixel_is_wide_integer(type))
        return true;
    if (!pixel_is_float(type) && (!pixel_range_holds(type, nodata) || nodata != trunc(nodata)))
        return true;
    /* A value that was set on this handle reaches the tag only with the next flush. */
    return !tiff_tag_has_nodata_of(band) && has_sidecar(band);
}

/* Asking would flush a dataset that is open for update. */
static bool may_miss_blocks(GDALRasterBandH band)
{
    const Window extent = band_extent(band);
    return gdal.GDALGetRasterAccess(band) == GA_Update ||
           gdal.GDALGetDataCoverageStatus(band, 0, 0, extent.width, extent.height,
                                          GDAL_DATA_COVERAGE_STATUS_EMPTY,
                                          NULL) != GDAL_DATA_COVERAGE_STATUS_DATA;
}

bool tiff_threads_miss_nodata(GDALDatasetH dataset)
{
    const int count = object_is(dataset, "GTiffDataset") ? gdal.GDALGetRasterCount(dataset) : 0;
    for (int number = 1; number <= count; number++) {
        GDALRasterBandH band = gdal.GDALGetRasterBand(dataset, number);
        if (!fills_differ(band))
            continue;
        if (!tiff_may_have_threads(dataset))
            return false;
        if (may_miss_blocks(band))
            return true;
    }
    return false;
}
