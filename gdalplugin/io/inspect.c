#include "gdalplugin/io/inspect.h"

#include <stdlib.h>

PixelType band_type(GDALRasterBandH band)
{
    return (PixelType)gdal.GDALGetRasterDataType(band);
}

Window band_extent(GDALRasterBandH band)
{
    return (Window){0, 0, gdal.GDALGetRasterBandXSize(band), gdal.GDALGetRasterBandYSize(band)};
}

Window block_extent(GDALRasterBandH band)
{
    Window block = {0};
    gdal.GDALGetBlockSize(band, &block.width, &block.height);
    return block;
}

Window dataset_extent(GDALDatasetH dataset)
{
    return (Window){0, 0, gdal.GDALGetRasterXSize(dataset), gdal.GDALGetRasterYSize(dataset)};
}

const char *band_dataset_name(GDALRasterBandH band)
{
    GDALDatasetH dataset = gdal.GDALGetBandDataset(band);
    return dataset ? gdal.GDALGetDescription(dataset) : "";
}

GDALDatasetH dataset_of_bands(const GDALRasterBandH *bands, int count)
{
    GDALDatasetH dataset = gdal.GDALGetBandDataset(bands[0]);
    for (int i = 0; dataset && i < count; i++) {
        /* Masks and some overviews name a dataset that does not list them. */
        const int number = gdal.GDALGetBandNumber(bands[i]);
        if (number < 1 || number > gdal.GDALGetRasterCount(dataset) ||
            gdal.GDALGetRasterBand(dataset, number) != bands[i])
            return NULL;
    }
    return dataset;
}

bool bands_repeat(const GDALRasterBandH *bands, int count)
{
    /* A band whose number is the highest so far is new, so bands in order need no search. */
    for (int i = 0, highest = 0; i < count; i++) {
        const int number = gdal.GDALGetBandNumber(bands[i]);
        for (int other = 0; number <= highest && other < i; other++)
            if (bands[other] == bands[i])
                return true;
        highest = max_int(highest, number);
    }
    return false;
}

bool band_has_nonzero_nodata(GDALRasterBandH band)
{
    double nodata = 0;
    return band_nodata(band, &nodata) && nodata != 0;
}

bool bands_share_nodata(GDALRasterBandH first, GDALRasterBandH second)
{
    double values[2] = {0};
    return band_nodata(first, &values[0]) == band_nodata(second, &values[1]) &&
           same_value(values[0], values[1]);
}

bool interleaves_pixels(GDALDatasetH dataset)
{
    const char *order = gdal.GDALGetMetadataItem(dataset, "INTERLEAVE", "IMAGE_STRUCTURE");
    return order && EQUAL(order, "PIXEL");
}

const char *driver_name(GDALDatasetH dataset)
{
    GDALDriverH driver = gdal.GDALGetDatasetDriver(dataset);
    return driver ? gdal.GDALGetDescription(driver) : "";
}

bool failure_raised_since(GUInt32 errors)
{
    return gdal.CPLGetErrorCounter() != errors && gdal.CPLGetLastErrorType() >= CE_Failure;
}

bool dataset_is_pooled(GDALDatasetH dataset)
{
    return dataset && internals.hold_pooled && internals.let_go_pooled &&
           object_is(dataset, "GDALProxyPoolDataset");
}

long dataset_pool_size(void)
{
    return strtol(gdal.CPLGetConfigOption("GDAL_MAX_DATASET_POOL_SIZE", "100"), NULL, 10);
}

GDALDatasetH dataset_hold(GDALDatasetH dataset)
{
    return dataset_is_pooled(dataset) ? internals.hold_pooled(dataset, true) : dataset;
}

void dataset_let_go(GDALDatasetH dataset, GDALDatasetH held)
{
    if (held && held != dataset)
        internals.let_go_pooled(dataset, held);
}

GDALRasterBandH alpha_that_masks(GDALRasterBandH band)
{
    GDALDatasetH dataset =
        gdal.GDALGetMaskFlags(band) & GMF_ALPHA ? dataset_of_bands(&band, 1) : NULL;
    GDALDatasetH held = dataset_hold(dataset);
    const int count = held ? gdal.GDALGetRasterCount(held) : 0;
    dataset_let_go(dataset, held);
    /* GDALBuildVRT's pooled datasets end with the last band that it selects. */
    return count > 0 && count == gdal.GDALGetRasterCount(dataset)
               ? gdal.GDALGetRasterBand(dataset, count)
               : NULL;
}

/* As GDALRasterBand::GetMaskBand asks. The call for doubles warns of a value that they lack. */
static bool nodata_of_mask(GDALRasterBandH band, double *nodata)
{
    const PixelType type = band_type(band);
    int has_nodata = 0;
    *nodata = type == PIXEL_I64   ? (double)gdal.GDALGetRasterNoDataValueAsInt64(band, &has_nodata)
              : type == PIXEL_U64 ? (double)gdal.GDALGetRasterNoDataValueAsUInt64(band, &has_nodata)
                                  : gdal.GDALGetRasterNoDataValue(band, &has_nodata);
    return has_nodata;
}

bool band_nodata(GDALRasterBandH band, double *nodata)
{
    int has_nodata = nodata_of_mask(band, nodata);
    /* In 3.6, a 64-bit value that was set as a double shows only as one. */
    if (!has_nodata && pixel_is_wide_integer(band_type(band)))
        *nodata = gdal.GDALGetRasterNoDataValue(band, &has_nodata);
    *nodata = has_nodata ? *nodata : (double)NAN;
    return has_nodata;
}

bool band_nodata_is_fractional(GDALRasterBandH band)
{
    double nodata = 0;
    return !pixel_is_float(band_type(band)) && band_nodata(band, &nodata) && isfinite(nodata) &&
           nodata != trunc(nodata);
}

bool band_mask_is_stale(GDALRasterBandH band)
{
    const int flags = gdal.GDALGetMaskFlags(band);
    const PixelType type = band_type(band);
    double nodata = 0;
    if (!nodata_of_mask(band, &nodata))
        return flags == GMF_NODATA;
    const bool is_in_range =
        pixel_range_holds(type, nodata) || (pixel_is_float(type) && !isfinite(nodata));
    return flags == GMF_ALL_VALID && is_in_range &&
           (pixel_is_float(type) || nodata == trunc(nodata));
}

int band_nbits(GDALRasterBandH band)
{
    const char *text = gdal.GDALGetMetadataItem(band, "NBITS", "IMAGE_STRUCTURE");
    return text ? (int)strtol(text, NULL, 10) : 0;
}

GDALRasterBandH band_of_level(GDALDatasetH dataset, int number, int level)
{
    GDALRasterBandH band = gdal.GDALGetRasterBand(dataset, number);
    return band && level > 0 ? gdal.GDALGetOverview(band, level - 1) : band;
}

/* The only C function that tells a dataset's open options, OVERVIEW_LEVEL among them. */
char **dataset_open_options(GDALDatasetH dataset)
{
    GDALWarpOptions *warp = gdal.GDALCreateWarpOptions();
    warp->hSrcDS = dataset;
    CPLXMLNode *tree = gdal.GDALSerializeWarpOptions(warp);
    gdal.GDALDestroyWarpOptions(warp);
    const CPLXMLNode *list = gdal.CPLGetXMLNode(tree, "OpenOptions");
    char **options = NULL;
    for (const CPLXMLNode *item = list ? list->psChild : NULL; item; item = item->psNext)
        options = gdal.CSLSetNameValue(options, gdal.CPLGetXMLValue(item, "key", ""),
                                       gdal.CPLGetXMLValue(item, "", ""));
    gdal.CPLDestroyXMLNode(tree);
    return options;
}
