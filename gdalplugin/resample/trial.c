#include "gdalplugin/resample/trial.h"

#include "gdalplugin/io/inspect.h"
#include "gdalplugin/job/self_test.h"
#include "gdalplugin/support/system.h"

enum { WIDTH = 38, HEIGHT = 28, BANDS = 2, NODATA = 7 };

static void fill_with_noise(GDALRasterBandH band, uint32_t *seed, bool holes)
{
    const PixelType type = band_type(band);
    const double scale = fmin(pixel_highest(type), 1e9);
    const int width = gdal.GDALGetRasterBandXSize(band);
    for (int y = 0; y < gdal.GDALGetRasterBandYSize(band); y++) {
        for (int x = 0; x < width; x++) {
            *seed = *seed * 1664525U + 1013904223U;
            double value = (*seed >> 8) * 0x1p-24 * scale - (pixel_lowest(type) < 0) * scale / 2;
            /* Runs of equal values give the mode something to count. */
            if (*seed >> 30 == 0)
                value = holes && *seed >> 29 == 0 ? NODATA : NODATA + 1;
            if (holes && pixel_is_float(type) && x == 20 && y == 9)
                value = NAN;
            if (gdal.GDALRasterIOEx(band, GF_Write, x, y, 1, 1, &value, 1, 1, GDT_Float64, 0, 0,
                                    NULL))
                return;
        }
    }
}

GDALDatasetH trial_dataset(int kind, int width, int height, int bands, bool holes)
{
    GDALDriverH driver = gdal.GDALGetDriverByName("MEM");
    GDALDatasetH dataset = driver ? gdal.GDALCreate(driver, "", width, height, bands,
                                                    (GDALDataType)(kind % TRIAL_TYPES), NULL)
                                  : NULL;
    uint32_t seed = 1;
    for (int number = 1; dataset && number <= bands; number++) {
        GDALRasterBandH band = gdal.GDALGetRasterBand(dataset, number);
        fill_with_noise(band, &seed, holes);
        if (holes && gdal.GDALSetRasterNoDataValue(band, NODATA) != CE_None)
            break;
    }
    return dataset;
}

static void read_in_several_ways(GDALDatasetH dataset, GDALRIOResampleAlg algorithm)
{
    static const struct {
        double offset;
        int columns, rows;
    } ways[] = {{0, WIDTH / 2, HEIGHT / 2}, {0, 11, 17}, {0.3, 9, 6}, {0.6, WIDTH + 3, HEIGHT + 1}};
    double buffer[(WIDTH + 3) * (HEIGHT + 1) * BANDS];
    for (int i = 0; i < COUNT_OF(ways); i++) {
        GDALRasterIOExtraArg extra = {.nVersion = 1,
                                      .eResampleAlg = algorithm,
                                      .bFloatingPointWindowValidity = TRUE,
                                      .dfXOff = ways[i].offset,
                                      .dfYOff = ways[i].offset,
                                      .dfXSize = WIDTH - ways[i].offset,
                                      .dfYSize = HEIGHT - ways[i].offset};
        const GDALDataType own = gdal.GDALGetRasterDataType(gdal.GDALGetRasterBand(dataset, 1));
        if (gdal.GDALDatasetRasterIOEx(dataset, GF_Read, 0, 0, WIDTH, HEIGHT, buffer,
                                       ways[i].columns, ways[i].rows, i == 1 ? GDT_Float64 : own,
                                       BANDS, NULL, 0, 0, 0, &extra) != CE_None)
            self_test_record(false);
    }
}

static void exercise(int kind)
{
    for (int holes = 0; holes < 2; holes++) {
        GDALDatasetH dataset = trial_dataset(kind, WIDTH, HEIGHT, BANDS, holes);
        if (!dataset)
            return;
        read_in_several_ways(dataset, algorithm_of_method((ResampleMethod)(kind / TRIAL_TYPES)));
        gdal.GDALClose(dataset);
    }
}

bool reads_pass_trial(ResampleMethod method, GDALDataType type)
{
    static SelfTestVerdict verdicts[TRIAL_KINDS];
    const int kind = trial_kind(method, type);
    return self_test_passes(&verdicts[kind], exercise, kind);
}
