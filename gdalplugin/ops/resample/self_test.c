#include "gdalplugin/ops/resample/self_test.h"

#include "gdalplugin/job/sample.h"
#include "gdalplugin/support/system.h"

enum { WIDTH = 38, HEIGHT = 28, BANDS = 2 };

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
        const GDALDataType type = i == 1 ? GDT_Float64 : own;
        if (gdal.GDALDatasetRasterIOEx(dataset, GF_Read, 0, 0, WIDTH, HEIGHT, buffer,
                                       ways[i].columns, ways[i].rows, type, BANDS, NULL, 0, 0, 0,
                                       &extra) == CE_None)
            self_test_note_samples(buffer, (PixelType)type,
                                   (size_t)ways[i].columns * (size_t)ways[i].rows * BANDS);
        else
            self_test_fail();
    }
}

static void test_reads(int kind)
{
    for (int holes = 0; holes < 2; holes++) {
        GDALDatasetH dataset = sample_open(tested_type(kind), WIDTH, HEIGHT, BANDS, holes);
        if (!dataset)
            return;
        read_in_several_ways(dataset, algorithm_of_method(tested_method(kind)));
        gdal.GDALClose(dataset);
    }
}

bool method_passes_self_test(Path path, SelfTestVerdict verdicts[TESTED_KINDS], SelfTest test,
                             ResampleMethod method, GDALDataType type)
{
    const int kind = (int)method * TESTED_TYPES + (int)type;
    return self_test_passes(&verdicts[kind], test, kind) ||
           path_turn_off(path, "%s of %s " FAILED_SELF_TEST, method_name(method),
                         gdal.GDALGetDataTypeName(type));
}

void self_test_each_method(ResampleMethod first, bool (*passes)(ResampleMethod, GDALDataType))
{
    static const GDALDataType types[] = {GDT_Byte, GDT_UInt16, GDT_Int16, GDT_Float32, GDT_Float64};
    for (ResampleMethod method = first; method < RESAMPLE_METHOD_COUNT; method++)
        for (int i = 0; i < COUNT_OF(types); i++)
            passes(method, types[i]);
}

bool reads_pass_self_test(ResampleMethod method, GDALDataType type)
{
    static SelfTestVerdict verdicts[TESTED_KINDS];
    return method_passes_self_test(PATH_RESAMPLED_READS, verdicts, test_reads, method, type);
}

void reads_run_self_tests(void)
{
    self_test_each_method(RESAMPLE_NEAREST + 1, reads_pass_self_test);
}
