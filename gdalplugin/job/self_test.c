#include "gdalplugin/job/self_test.h"

#include "gdalplugin/gdal/call_stack.h"
#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/gdal/release.h"
#include "gdalplugin/support/memory.h"

enum { UNTESTED, PASSED, FAILED };

/* One side's run of a test. */
typedef struct {
    SelfTestSide side;
    const char *required;
    uint64_t digest;
    size_t samples;
    bool worked, failed;
} SideRun;

static SideRun *current_run(void)
{
    return call_state(CALL_SELF_TEST);
}

SelfTestSide self_test_side(void)
{
    SideRun *running = current_run();
    return running ? running->side : SELF_TEST_NONE;
}

void self_test_note_samples(const void *samples, PixelType type, size_t count)
{
    SideRun *running = current_run();
    const size_t size = (size_t)pixel_size(pixel_component(type));
    count *= (size_t)pixel_size(type) / size;
    for (size_t i = 0; i < count; i++) {
        /* Any NaN equals any other, and the two zeros are equal. */
        const double value = load_sample(pixel_component(type), samples, i);
        uint64_t bits = isnan(value) ? UINT64_MAX : 0;
        if (!isnan(value) && value != 0)
            memcpy(&bits, (const char *)samples + i * size, size);
        running->digest =
            (running->digest ^ running->digest >> 29 ^ bits) * 0x9E3779B97F4A7C15U + 1;
    }
    running->samples += count;
}

void self_test_note_dataset(GDALDatasetH dataset)
{
    const int bands = dataset ? gdal.GDALGetRasterCount(dataset) : 0;
    if (bands == 0) {
        self_test_fail();
        return;
    }
    const int width = gdal.GDALGetRasterXSize(dataset);
    const int height = gdal.GDALGetRasterYSize(dataset);
    const GDALDataType type = gdal.GDALGetRasterDataType(gdal.GDALGetRasterBand(dataset, 1));
    const size_t count = (size_t)width * (size_t)height * (size_t)bands;
    void *samples = bytes_unset(count * (size_t)pixel_size((PixelType)type));
    if (samples && gdal.GDALDatasetRasterIOEx(dataset, GF_Read, 0, 0, width, height, samples, width,
                                              height, type, bands, NULL, 0, 0, 0, NULL) == CE_None)
        self_test_note_samples(samples, (PixelType)type, count);
    else
        self_test_fail();
    free(samples);
}

void self_test_fail(void)
{
    current_run()->failed = true;
}

void self_test_require(const char *key)
{
    current_run()->required = key;
}

SelfTestName self_test_name(const char *ending)
{
    SelfTestName name;
    (void)snprintf(name.text, sizeof name.text, "/vsimem/gdal-cuda-self-test-%p-%s",
                   (void *)current_run(), ending);
    return name;
}

void self_test_note_work(const char *key)
{
    SideRun *running = current_run();
    if (running && strcmp(key, running->required) == 0)
        running->worked = true;
}

bool agrees_with_stock(SelfTest test, int kind)
{
    SideRun stock = {.side = SELF_TEST_STOCK, .required = "pixels"};
    SideRun ours = {.side = SELF_TEST_PLUGIN, .required = "pixels"};
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    for (int i = 0; i < 2; i++) {
        CallFrame frame;
        call_enter(&frame, CALL_SELF_TEST, NULL, i ? &ours : &stock);
        test(kind);
        call_leave(&frame);
    }
    error_trap_end(&trap);
    return ours.worked && !ours.failed && !stock.failed && ours.samples > 0 &&
           ours.samples == stock.samples && ours.digest == stock.digest;
}

bool self_test_passes(SelfTestVerdict *verdict, SelfTest test, int kind)
{
    return !gdal_needs_self_test() || self_test_passes_anywhere(verdict, test, kind);
}

bool self_test_passes_anywhere(SelfTestVerdict *verdict, SelfTest test, int kind)
{
    if (current_run())
        return true;
    if (*verdict == UNTESTED)
        *verdict = agrees_with_stock(test, kind) ? PASSED : FAILED;
    return *verdict == PASSED;
}
