#include "gdalplugin/io/tiff/availability.h"

#include "gdalplugin/gdal/internals.h"
#include "gdalplugin/gdal/release.h"
#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/io/tiff/libtiff.h"
#include "gdalplugin/job/options.h"
#include "gdalplugin/job/paths.h"
#include "gdalplugin/job/sample.h"
#include "gdalplugin/job/self_test.h"
#include "gdalplugin/support/system.h"

enum { WIDTH = 300, HEIGHT = 140, BANDS = 3 };

/* The output reaches past the source, so that some of its blocks are blank. */
#define NEAREST_WARP "-te 50 -60 420 110 -ts 150 70 "

static const char *const LAYOUTS[] = {
    "-of GTiff -co BLOCKYSIZE=8 -co INTERLEAVE=BAND",
    "-of GTiff -co TILED=YES -co BLOCKXSIZE=16 -co BLOCKYSIZE=16 -co COMPRESS=DEFLATE "
    "-co PREDICTOR=2 -co SPARSE_OK=YES",
};

static GDALDatasetH open_file(const char *name)
{
    return gdal.GDALOpenEx(name, GDAL_OF_RASTER | GDAL_OF_INTERNAL, NULL, NULL, NULL);
}

/* Returns the file, opened afresh. */
static GDALDatasetH write_sample(const char *name, const char *layout)
{
    char arguments[256];
    (void)snprintf(arguments, sizeof arguments, NEAREST_WARP "%s", layout);
    GDALDatasetH sample = sample_open(GDT_UInt16, WIDTH, HEIGHT, BANDS, true);
    sample_close(sample_warp(name, NULL, sample, arguments));
    sample_close(sample);
    return open_file(name);
}

static void test_writer(int unused)
{
    (void)unused;
    const SelfTestName name = self_test_name("written.tif");
    self_test_require("blocks_written");
    for (int i = 0; i < COUNT_OF(LAYOUTS); i++) {
        GDALDatasetH file = write_sample(name.text, LAYOUTS[i]);
        self_test_note_dataset(file);
        sample_close(file);
        gdal.VSIUnlink(name.text);
    }
}

static void test_reader(int unused)
{
    (void)unused;
    const SelfTestName name = self_test_name("read.tif");
    self_test_require("blocks_read");
    for (int i = 0; i < COUNT_OF(LAYOUTS); i++) {
        GDALDatasetH file = write_sample(name.text, LAYOUTS[i]);
        GDALDatasetH result = sample_warp("", NULL, file, "-of MEM -ts 170 80");
        self_test_note_dataset(result);
        sample_close(result);
        sample_close(file);
        gdal.VSIUnlink(name.text);
    }
}

/* The whole file must be stock's, since its layout is part of what a COG promises. */
static void test_cog(int unused)
{
    (void)unused;
    const SelfTestName name = self_test_name("cog.tif");
    const char *const options[] = {"BLOCKSIZE=128", "COMPRESS=LZW", "RESAMPLING=NEAREST", NULL};
    self_test_require(path_key(PATH_COG_LAST_STEP));
    GDALDriverH driver = gdal.GDALGetDriverByName("COG");
    GDALDatasetH sample = sample_open(GDT_Byte, WIDTH, HEIGHT, BANDS, true);
    if (driver && sample)
        sample_close(
            hooked_driver_create_copy(driver, name.text, sample, 0, (char **)options, NULL, NULL));
    vsi_l_offset size = 0;
    const GByte *bytes = gdal.VSIGetMemFileBuffer(name.text, &size, FALSE);
    self_test_note_samples(bytes, PIXEL_U8, bytes ? size : 0);
    sample_close(sample);
    gdal.VSIUnlink(name.text);
}

static const char *missing_part(void)
{
    if (hooks_inactive(HOOKS_FILES))
        return "HOOKS_FILES is inactive";
    if (!internals.enter_dataset || !internals.leave_dataset || !internals.flush_block)
        return "this libgdal does not export the locks and the block cache of a dataset";
    return libtiff_load();
}

/* A patch release does not change how files are written. */
static bool is_available(Path path, SelfTest test)
{
    static SelfTestVerdict verdicts[PATH_COUNT];
    const char *why = missing_part();
    if (!why && (gdal_needs_file_test() || libtiff_is_hidden()) &&
        !self_test_passes_anywhere(&verdicts[path], test, 0))
        why = "it " FAILED_SELF_TEST;
    return !why || path_turn_off(path, "%s", why);
}

bool block_reader_is_available(void)
{
    return is_available(PATH_BLOCK_READER, test_reader);
}

/* Another release of libtiff may code in other bytes. */
static bool must_be_gdals_libtiff(Path path)
{
    return libtiff_is_hidden() && !self_test_running() && !options_read().encodes_by_kernels &&
           !path_turn_off(path,
                          "GDAL_CUDA_ENCODE asks for GDAL's libtiff, and libgdal is stripped");
}

bool block_writer_is_available(void)
{
    return !must_be_gdals_libtiff(PATH_BLOCK_WRITER) &&
           is_available(PATH_BLOCK_WRITER, test_writer);
}

bool cog_last_step_is_available(void)
{
    if (hooks_inactive(HOOKS_COG) || hooks_inactive(HOOKS_COPIES))
        return path_turn_off(PATH_COG_LAST_STEP, "HOOKS_COG or HOOKS_COPIES is inactive");
    return !must_be_gdals_libtiff(PATH_COG_LAST_STEP) && is_available(PATH_COG_LAST_STEP, test_cog);
}
