#include "gdalplugin/status.h"

#include "gdalplugin/backend/nvjpeg2k.h"
#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/io/memory_bands.h"
#include "gdalplugin/io/tiff/availability.h"
#include "gdalplugin/job/paths.h"
#include "gdalplugin/ops/coordinates/smoothness.h"
#include "gdalplugin/ops/overview/self_test.h"
#include "gdalplugin/ops/resample/self_test.h"
#include "gdalplugin/ops/tiles/self_test.h"
#include "gdalplugin/ops/warp/self_test.h"
#include "gdalplugin/support/system.h"
#include "gdalplugin/vrt/functions/stock_checks.h"
#include "gdalplugin/vrt/self_test.h"

static const struct {
    Operation operation;
    HookGroup hooks;
    Path path;
    void (*check)(void);
} OPERATIONS[] = {
    {OP_WARP, HOOKS_WARP, PATH_WARPS, warp_run_self_tests},
    {OP_RESAMPLE, HOOKS_RESAMPLED_READS, PATH_RESAMPLED_READS, reads_run_self_tests},
    {OP_OVERVIEW, HOOKS_OVERVIEWS, PATH_OVERVIEWS, overviews_run_self_tests},
    {OP_PIXELFUNC, HOOKS_PIXEL_FUNCTIONS, PATH_STOCK_PIXEL_FUNCTIONS,
     stock_functions_run_self_tests},
};

/* Another thread may be reading the metadata, so what has not changed is left alone. */
static void publish(GDALDriverH driver, const char *key, const char *value)
{
    const char *before = gdal.GDALGetMetadataItem(driver, key, NULL);
    if (!before || strcmp(before, value) != 0)
        gdal.GDALSetMetadataItem(driver, key, value, NULL);
}

static void publish_state(GDALDriverH driver, const char *key, const char *why_inactive)
{
    char state[PATH_REASON_BYTES + 16] = "active";
    if (why_inactive)
        (void)snprintf(state, sizeof state, "inactive: %s", why_inactive);
    publish(driver, key, state);
}

void status_publish_hooks(GDALDriverH driver)
{
    publish(driver, "HOOKED_BY", hooks_mechanism());
    for (HookGroup group = 0; group < HOOK_GROUP_COUNT; group++)
        publish_state(driver, hook_group_key(group), hooks_inactive(group));
}

void status_report_missing_hooks(void)
{
    for (int i = 0; i < COUNT_OF(OPERATIONS); i++) {
        const HookGroup group = OPERATIONS[i].hooks;
        if (!hooks_inactive(group))
            continue;
        char reason[PATH_REASON_BYTES];
        (void)snprintf(reason, sizeof reason, "%s is inactive: %s", hook_group_key(group),
                       hooks_inactive(group));
        report_refusal(OPERATIONS[i].operation, reason);
    }
}

/* Finds out about every path, which on an untested release takes a second. */
static void check_paths(void)
{
    for (int i = 0; i < COUNT_OF(OPERATIONS); i++) {
        if (hooks_inactive(OPERATIONS[i].hooks))
            path_turn_off(OPERATIONS[i].path, "%s is inactive",
                          hook_group_key(OPERATIONS[i].hooks));
        else
            OPERATIONS[i].check();
    }
    vrt_graphs_are_available();
    transformers_are_known();
    reprojections_are_known();
    smoothness_can_be_judged();
    memory_rows_are_available();
    block_reader_is_available();
    block_writer_is_available();
    cog_last_step_is_available();
    tiles_run_self_tests();
}

void status_publish_paths(void)
{
    GDALDriverH driver = gdal.GDALGetDriverByName("CUDA");
    if (!driver)
        return;
    check_paths();
    for (Path path = 0; path < PATH_COUNT; path++) {
        char reason[PATH_REASON_BYTES];
        publish_state(driver, path_key(path), path_is_off(path, reason) ? reason : NULL);
    }
    publish(driver, "NVJPEG2000", nvjpeg2k_is_installed() ? "YES" : "NO");
}

int on_command_line(int count, char ***arguments, int options)
{
    for (int i = 1; i + 1 < count; i++)
        if (EQUAL((*arguments)[i], "--format") && EQUAL((*arguments)[i + 1], "CUDA"))
            status_publish_paths();
    return stock_command_line(count, arguments, options);
}
