#include "gdalplugin/ops/overview/self_test.h"

#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/job/sample.h"
#include "gdalplugin/ops/resample/self_test.h"
#include "gdalplugin/support/system.h"

static void make_levels(int kind, bool multiband, bool holes)
{
    static const int sizes[][2] = {{46, 30}, {23, 15}, {7, 6}};
    enum { LEVELS = COUNT_OF(sizes) - 1 };
    GDALDatasetH datasets[COUNT_OF(sizes)];
    GDALRasterBandH bands[COUNT_OF(sizes)];
    bool complete = true;
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        datasets[i] = sample_open(tested_type(kind), sizes[i][0], sizes[i][1], 1, holes);
        bands[i] = datasets[i] ? gdal.GDALGetRasterBand(datasets[i], 1) : NULL;
        complete &= bands[i] != NULL;
    }
    GDALRasterBandH *const levels = bands + 1;
    const char *method = method_name(tested_method(kind));
    CPLErr result = CE_Failure;
    if (complete && multiband)
        result = hooked_regenerate_multiband_overviews(1, bands, LEVELS, &levels, method, NULL,
                                                       NULL, NULL);
    else if (complete)
        result = hooked_regenerate_overviews(bands[0], LEVELS, levels, method, NULL, NULL, NULL);
    if (result != CE_None)
        self_test_fail();
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        self_test_note_dataset(datasets[i]);
        sample_close(datasets[i]);
    }
}

static void test(int kind)
{
    for (int variant = 0; variant < 4; variant++)
        make_levels(kind, variant & 1, variant & 2);
}

bool overviews_pass_self_test(ResampleMethod method, GDALDataType type)
{
    static SelfTestVerdict verdicts[TESTED_KINDS];
    return method_passes_self_test(PATH_OVERVIEWS, verdicts, test, method, type);
}

void overviews_run_self_tests(void)
{
    self_test_each_method(RESAMPLE_NEAREST, overviews_pass_self_test);
}
