#include "gdalplugin/hooks/cog.h"

#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/gdal/release.h"
#include "gdalplugin/gdal/setting.h"
#include "gdalplugin/hooks/cog_copy.h"
#include "gdalplugin/io/created_files.h"
#include "gdalplugin/io/tiff/availability.h"
#include "gdalplugin/io/tiff/hidden_options.h"
#include "gdalplugin/support/system.h"

/* In `auto`, a smaller output is hardly ever the plugin's job. */
#define LEAST_PIXELS 4e6

/* One call of the COG driver. */
typedef struct {
    bool last_step_is_available;
    Setting overview_level;
    Progress *progress; /* the caller's */

    bool puts_off;
    PutOffSteps steps;
    Mosaic own_warp;
    bool must_restart;
} Cog;

static bool is_driver(GDALDriverH driver, const char *name)
{
    return strcmp(gdal.GDALGetDescription(driver), name) == 0;
}

/* Temporary files are created before any job is judged, so this goes by what is likely. */
static bool expects_jobs(int width, int height)
{
    const Options options = options_read();
    if (options.mode != MODE_AUTO)
        return options.mode != MODE_OFF;
    const bool has_cpu = options.allows_cpu && options.uses_avx2 && usable_cores() > 1;
    return (double)width * height >= LEAST_PIXELS && (has_cpu || !cuda_unavailable());
}

/* The COG driver's, or gdalwarp's for a driver that can only copy. Some drivers keep their pixels
 * in a GeoTIFF beside the destination, and that has other options. */
static bool is_warp_file(const char *name, char **options)
{
    const bool cog = call_is_active(CALL_COG);
    static const char *const OPTIONS[] = {"SPARSE_OK=YES", "COMPRESS=LZW", "TILED=YES",
                                          "BIGTIFF=YES"};
    for (int i = 0; !cog && i < COUNT_OF(OPTIONS); i++)
        if (!options || !options[i] || strcmp(options[i], OPTIONS[i]) != 0)
            return false;
    return name_is_temporary(name) && (!cog || list_flag(options, "SPARSE_OK", false));
}

static bool has_zstd(GDALDriverH driver)
{
    const char *list = gdal.GDALGetMetadataItem(driver, GDAL_DMD_CREATIONOPTIONLIST, NULL);
    return list && strstr(list, "<Value>ZSTD</Value>");
}

/* Whether the driver would compute statistics, for which it reads the pixels. Unasked, it does so
 * only to replace those of a source that it warps. */
static bool needs_statistics(const CreateCopy *call, bool is_warped)
{
    const char *option = gdal.CSLFetchNameValueDef(call->options, "STATISTICS", "AUTO");
    if (!EQUAL(option, "AUTO"))
        return gdal.CPLTestBoolean(option);
    return is_warped && gdal.GDALGetMetadataItem(gdal.GDALGetRasterBand(call->source, 1),
                                                 "STATISTICS_MINIMUM", NULL);
}

/* A later series may read the warped file in a further step. */
static bool may_put_off_warp(void)
{
    const Cog *cog = call_state(CALL_COG);
    return !gdal_needs_file_test() && !hooks_inactive(HOOKS_WARP_REQUESTS) &&
           (!cog || (cog->puts_off && !needs_statistics(copy_in_progress(), true)));
}

GDALDatasetH on_driver_create(GDALDriverH driver, const char *name, int width, int height,
                              int bands, GDALDataType type, char **options)
{
    char **quicker = NULL;
    if (name && is_driver(driver, "GTiff")) {
        tiff_on_creation(name, options);
        const bool is_for_jobs = is_warp_file(name, options) && expects_jobs(width, height);
        Mosaic *mosaic = call_state(CALL_WARP);
        if (mosaic)
            mosaic->may_stay_held = is_for_jobs && may_put_off_warp();
        if (is_for_jobs && has_zstd(driver)) {
            quicker = gdal.CSLSetNameValue(gdal.CSLDuplicate(options), "COMPRESS", "ZSTD");
            quicker = gdal.CSLSetNameValue(quicker, "ZSTD_LEVEL", "1");
        }
    }
    GDALDatasetH dataset =
        stock_driver_create(driver, name, width, height, bands, type, quicker ? quicker : options);
    gdal.CSLDestroy(quicker);
    if (name && is_driver(driver, "GTiff"))
        note_created(dataset, name, options);
    return dataset;
}

/* ---- Putting steps off ---- */

/* A step must run now. False if it cannot, since an earlier one has not. */
static bool stop_putting_off(Cog *cog)
{
    cog->puts_off = false;
    cog->must_restart |= steps_are_put_off(&cog->steps);
    return !cog->must_restart;
}

bool cog_allows_warp(GDALDatasetH source)
{
    Cog *cog = call_state(CALL_COG);
    return !cog || !mosaic_is_held_for(cog->steps.warp, source) || stop_putting_off(cog);
}

bool cog_takes_warp(Mosaic *mosaic)
{
    Cog *cog = call_state(CALL_COG);
    if (!cog || !cog->puts_off || cog->steps.warp)
        return false;
    cog->own_warp = *mosaic;
    cog->steps.warp = &cog->own_warp;
    *mosaic = (Mosaic){0};
    return true;
}

bool cog_puts_off_overviews(const OverviewCall *call, int calls_to_come, CPLErr *result)
{
    Cog *cog = call_state(CALL_COG);
    if (!cog || !cog->puts_off)
        return false;
    Levels levels;
    const bool is_possible = !levels_plan(&levels, call) && calls_to_come == 1;
    levels_free(&levels);
    if (is_possible && steps_add_overviews(&cog->steps, call))
        return true;
    *result = CE_Failure;
    return !stop_putting_off(cog);
}

/* Steps that are put off make no progress. */
static int CPL_STDCALL pass_progress_on(double complete, const char *message, void *argument)
{
    Cog *cog = argument;
    bool is_idle = steps_are_put_off(&cog->steps);
    for (const CallFrame *frame = NULL; (frame = call_find(CALL_WARP, frame));)
        is_idle |= frame->state && ((const Mosaic *)frame->state)->count > 0;
    return is_idle || rising_progress(complete, message, cog->progress);
}

/* ---- The driver ---- */

static GDALDatasetH run_driver(const CreateCopy *call, Cog *cog)
{
    CreateCopy watched = *call;
    watched.progress = pass_progress_on;
    watched.progress_arg = cog;
    if (expects_jobs(gdal.GDALGetRasterXSize(call->source), gdal.GDALGetRasterYSize(call->source)))
        cog->overview_level = setting_begin("ZSTD_LEVEL_OVERVIEW", "1");
    FileCall file_call;
    CallFrame frames[2];
    file_call_begin(&file_call, call->name);
    call_enter(&frames[0], CALL_COG, NULL, cog);
    call_enter(&frames[1], CALL_WARP, NULL, NULL);
    GDALDatasetH result = create_copy_by_stock(&watched);
    call_leave(&frames[0]);
    file_call_end(&file_call);
    setting_end(&cog->overview_level);
    steps_free(&cog->steps);
    mosaic_close(&cog->own_warp);
    return result;
}

static bool may_put_off(const CreateCopy *call, const Mosaic *warp)
{
    /* COG_DELETE_TEMP_FILES shows the files, and COG_TMP_COMPRESSION may change their pixels.
     * Statistics stay on the source, where a restart would find and copy them. */
    return gdal.GDALGetRasterCount(call->source) > 0 &&
           expects_jobs(gdal.GDALGetRasterXSize(call->source),
                        gdal.GDALGetRasterYSize(call->source)) &&
           !why_gdal_writes_cog(call) && !gdal.CPLGetConfigOption("COG_DELETE_TEMP_FILES", NULL) &&
           !gdal.CPLGetConfigOption("COG_TMP_COMPRESSION", NULL) &&
           !needs_statistics(call, warp != NULL);
}

static GDALDatasetH run_in_steps(const CreateCopy *call, Mosaic *warp, Cog cog)
{
    return !warp || mosaic_run(warp) == CE_None ? run_driver(call, &cog) : NULL;
}

/* `warp` is gdalwarp's into the source, if that is held back. */
static GDALDatasetH make_cog(const CreateCopy *call, Mosaic *warp)
{
    Progress progress = {.function = call->progress, .arg = call->progress_arg};
    /* Asked now, so that the first steps can count on the last. */
    const Cog in_steps = {.last_step_is_available =
                              options_read().mode != MODE_OFF && cog_last_step_is_available(),
                          .progress = &progress};
    if (!in_steps.last_step_is_available || !may_put_off(call, warp))
        return run_in_steps(call, warp, in_steps);
    Cog cog = in_steps;
    cog.puts_off = true;
    cog.steps.warp = warp;
    ErrorLog messages = ERROR_LOG_INITIALIZER;
    ErrorTrap trap;
    error_trap_begin(&trap, &messages);
    GDALDatasetH result = run_driver(call, &cog);
    if (cog.must_restart) {
        /* A source may say only once why it fails. */
        error_log_keep_failures(&messages);
        result = run_in_steps(call, warp, in_steps);
    }
    error_trap_release(&trap, &messages, result != NULL);
    return result;
}

static GDALDatasetH copy_levels(const CreateCopy *call, Cog *cog)
{
    CreateCopy last = *call;
    if (steps_are_put_off(&cog->steps)) {
        last.progress = rising_progress;
        last.progress_arg = cog->progress;
    }
    setting_end(&cog->overview_level);
    /* What GDAL is asked for from here on is no step of the driver's. */
    CallFrame frame;
    call_enter(&frame, CALL_COG, NULL, NULL);
    GDALDatasetH result = cog->last_step_is_available
                              ? cog_copy_run(&last, &cog->steps, &cog->must_restart)
                              : create_copy_by_stock(call);
    call_leave(&frame);
    return result;
}

GDALDatasetH cog_create_copy(const CreateCopy *call)
{
    Cog *cog = call_state(CALL_COG);
    Mosaic *warp = call_state(CALL_WARP);
    if (!mosaic_is_held_for(warp, call->source))
        warp = NULL;
    if (!cog && is_driver(call->driver, "COG"))
        return make_cog(call, warp);
    if (cog && is_driver(call->driver, "GTiff") &&
        list_flag(call->options, "COPY_SRC_OVERVIEWS", false))
        return copy_levels(call, cog);
    if (warp && mosaic_run(warp) != CE_None)
        return NULL;
    const Window extent = dataset_extent(call->source);
    const bool is_last_step = is_driver(call->driver, "GTiff") && is_copy_of_cog_levels(call) &&
                              expects_jobs(extent.width, extent.height) &&
                              cog_last_step_is_available();
    return is_last_step ? cog_copy_levels(call) : create_copy_by_stock(call);
}
