#include "gdalplugin/job/sample.h"

#include "cuda/pixel.h"
#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/support/memory.h"

static double noise_at(PixelType type, int x, int y, uint32_t *seed, bool holes)
{
    const double scale = fmin(pixel_highest(type), 1e9);
    *seed = *seed * 1664525U + 1013904223U;
    if (holes && pixel_is_float(type) && x == 20 && y == 9)
        return NAN;
    /* Runs of equal values give the mode something to count. */
    if (*seed >> 30 == 0)
        return holes && *seed >> 29 == 0 ? SAMPLE_NODATA : SAMPLE_NODATA + 1;
    return (*seed >> 8) * 0x1p-24 * scale - (pixel_lowest(type) < 0) * scale / 2;
}

GDALDatasetH sample_open(GDALDataType type, int width, int height, int bands, bool holes)
{
    GDALDriverH driver = gdal.GDALGetDriverByName("MEM");
    double *values = bytes_unset((size_t)width * (size_t)height * sizeof *values);
    GDALDatasetH dataset =
        driver && values ? gdal.GDALCreate(driver, "", width, height, bands, type, NULL) : NULL;
    bool filled =
        dataset && gdal.GDALSetGeoTransform(dataset, (double[]){100, 1, 0, 100, 0, -1}) == CE_None;
    uint32_t seed = 1;
    for (int number = 1; filled && number <= bands; number++) {
        GDALRasterBandH band = gdal.GDALGetRasterBand(dataset, number);
        for (int i = 0; i < width * height; i++)
            values[i] = noise_at((PixelType)type, i % width, i / width, &seed, holes);
        filled = gdal.GDALRasterIOEx(band, GF_Write, 0, 0, width, height, values, width, height,
                                     GDT_Float64, 0, 0, NULL) == CE_None &&
                 (!holes || gdal.GDALSetRasterNoDataValue(band, SAMPLE_NODATA) == CE_None);
    }
    free(values);
    if (!filled)
        sample_close(dataset);
    return filled ? dataset : NULL;
}

GDALDatasetH sample_warp(const char *name, GDALDatasetH destination, GDALDatasetH source,
                         const char *arguments)
{
    char **words = gdal.CSLTokenizeString(arguments);
    GDALWarpAppOptions *options = gdal.GDALWarpAppOptionsNew(words, NULL);
    GDALDatasetH result = options && source && stock_warp && (name || destination)
                              ? hooked_warp(name, destination, 1, &source, options, NULL)
                              : NULL;
    gdal.GDALWarpAppOptionsFree(options);
    gdal.CSLDestroy(words);
    return result;
}

GDALDatasetH sample_translate(GDALDatasetH source, const char *arguments)
{
    char **words = gdal.CSLTokenizeString(arguments);
    words = gdal.CSLAddString(gdal.CSLAddString(words, "-of"), "VRT");
    GDALTranslateOptions *options = gdal.GDALTranslateOptionsNew(words, NULL);
    GDALDatasetH result = options && source ? gdal.GDALTranslate("", source, options, NULL) : NULL;
    gdal.GDALTranslateOptionsFree(options);
    gdal.CSLDestroy(words);
    return result;
}

void sample_close(GDALDatasetH dataset)
{
    if (dataset)
        gdal.GDALClose(dataset);
}
