#include "gdalplugin/vrt/self_test.h"

#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/gdal/internals.h"
#include "gdalplugin/gdal/vrt_layout.h"
#include "gdalplugin/job/paths.h"
#include "gdalplugin/job/sample.h"
#include "gdalplugin/job/self_test.h"
#include "gdalplugin/support/system.h"

/* A warp of more than one block each way, which VRTWarpedDataset may or may not do in blocks. */
#define WARP "-of VRT -r bilinear -ts 530 140 -wo NUM_THREADS=1"

static const char *const TRANSLATIONS[] = {"-srcwin 0 0 529 140", "-ot Byte -scale 0 60000 0 255",
                                           "-r bilinear -outsize 30% 40% -scale 0 1 0 0.5"};

static void test_chain(int bands, const char *translation)
{
    GDALDatasetH sample = sample_open(GDT_UInt16, 90, 40, bands, true);
    GDALDatasetH warped = sample_warp("", NULL, sample, WARP);
    GDALDatasetH translated = sample_translate(warped, translation);
    GDALDriverH driver = gdal.GDALGetDriverByName("MEM");
    GDALDatasetH copy = translated && driver
                            ? hooked_driver_create_copy(driver, "", translated, 0, NULL, NULL, NULL)
                            : NULL;
    self_test_note_dataset(copy);
    sample_close(copy);
    sample_close(translated);
    sample_close(warped);
    sample_close(sample);
}

static void test_chains(int unused)
{
    (void)unused;
    for (int i = 0; i < 2 * COUNT_OF(TRANSLATIONS); i++)
        test_chain(1 + i % 2, TRANSLATIONS[i / 2]);
}

static const char *missing_part(void)
{
    static const HookGroup needed[] = {
        HOOKS_COPIES,          HOOKS_FILES,           HOOKS_WARP,
        HOOKS_RESAMPLED_READS, HOOKS_PIXEL_FUNCTIONS, HOOKS_DESCRIPTIONS};
    for (int i = 0; i < COUNT_OF(needed); i++)
        if (hooks_inactive(needed[i]))
            return "some of the hooks are inactive";
    const bool has_methods = internals.source_band && internals.source_masked_band &&
                             internals.simple_source_xml && internals.complex_source_xml &&
                             internals.source_lookup && internals.hold_pooled &&
                             internals.let_go_pooled && internals.warp_block &&
                             (internals.vrt_reads_together || internals.old_vrt_reads_together) &&
                             (internals.source_window || internals.old_source_window);
    if (!has_methods)
        return "this libgdal lacks a method of its VRTs";
    return vrt_layout_is_known() ? NULL : "GDAL's VRT sources have changed";
}

bool vrt_graphs_are_available(void)
{
    static SelfTestVerdict verdict;
    const char *why = missing_part();
    if (!why && !self_test_passes(&verdict, test_chains, 0))
        why = "a chain " FAILED_SELF_TEST;
    return !why || path_turn_off(PATH_VRT_GRAPHS, "%s", why);
}
