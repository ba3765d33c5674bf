#include "gdalplugin/io/read_rule.h"

#include <sys/stat.h>

#include "gdalplugin/io/tiff/traits.h"
#include "gdalplugin/support/names.h"
#include "gdalplugin/support/system.h"

static const char *const VIRTUAL_DRIVERS[] = {"VRT", "GTI", "GDALG", "DERIVED", "STACIT"};
static const char *const BLOCK_DRIVERS[] = {"GTiff", "MEM",  "JP2OpenJPEG", "JP2KAK",
                                            "HFA",   "ENVI", "EHdr",        "SRTMHGT"};
static const char *const ROW_DRIVERS[] = {"PNG", "JPEG"};
/* netCDF, HDF5 and GRIB are missing: each holds one lock for all of its files. */
static const char *const OTHER_PARALLEL_DRIVERS[] = {"VRT", "GTI", "Zarr"};

bool band_is_virtual(GDALRasterBandH band)
{
    GDALDatasetH dataset = gdal.GDALGetBandDataset(band);
    return !dataset || is_among(driver_name(dataset), VIRTUAL_DRIVERS, COUNT_OF(VIRTUAL_DRIVERS));
}

bool band_is_streamed(GDALRasterBandH band)
{
    const char *name = band_dataset_name(band);
    struct stat status;
    return strstr(name, "/vsistdin") ||
           (stat(name, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode))) ||
           gdal.CPLTestBoolean(gdal.CPLGetConfigOption("TIFF_READ_STREAMING", "NO"));
}

bool driver_reads_in_parallel(const char *driver)
{
    return is_among(driver, BLOCK_DRIVERS, COUNT_OF(BLOCK_DRIVERS)) ||
           is_among(driver, ROW_DRIVERS, COUNT_OF(ROW_DRIVERS)) ||
           is_among(driver, OTHER_PARALLEL_DRIVERS, COUNT_OF(OTHER_PARALLEL_DRIVERS));
}

ReadFreedom read_freedom(GDALRasterBandH band)
{
    if (band_is_virtual(band))
        return READ_AS_STOCK;
    GDALDatasetH dataset = gdal.GDALGetBandDataset(band);
    const char *driver = driver_name(dataset);
    if (tiff_band_is_split(band) || is_among(driver, ROW_DRIVERS, COUNT_OF(ROW_DRIVERS)))
        return READ_TOP_DOWN;
    /* Overviews and masks are datasets that no driver opened. */
    if (is_among(driver, BLOCK_DRIVERS, COUNT_OF(BLOCK_DRIVERS)) ||
        object_is(dataset, "GTiffDataset") || object_is(dataset, "MEMDataset"))
        return READ_FREELY;
    /* So a wrapper around anything may have no driver either. */
    return *driver ? READ_IN_STOCKS_PIECES : READ_AS_STOCK;
}

bool bands_are_read_with_mask(GDALRasterBandH band, GDALRasterBandH mask)
{
    return mask && mask != band && band_type(band) == PIXEL_U8 &&
           object_is(band, "VRTSourcedRasterBand") && object_is(mask, "VRTSourcedRasterBand") &&
           !dataset_of_bands(&mask, 1);
}
