/* The hooks for overviews. */
#include <stdlib.h>

#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/io/band_io.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/ops/overview/build.h"
#include "gdalplugin/ops/overview/chunks.h"
#include "gdalplugin/ops/overview/self_test.h"

/* Stock's functions call each other through the hooks. */
static _Thread_local bool left_to_stock;

static CPLErr call_stock(const OverviewCall *call, GDALProgressFunc progress, void *arg)
{
    if (call->multiband)
        return stock_regenerate_multiband_overviews(call->band_count, call->sources,
                                                    call->level_count, call->levels,
                                                    call->resampling, progress, arg, call->options);
    return stock_regenerate_overviews(call->sources[0], call->level_count, call->levels[0],
                                      call->resampling, progress, arg, call->options);
}

static CPLErr all_by_stock(const OverviewCall *call, GDALProgressFunc progress, void *arg)
{
    const bool before = left_to_stock;
    left_to_stock = true;
    const CPLErr result = call_stock(call, progress, arg);
    left_to_stock = before;
    return result;
}

static int CPL_STDCALL cancel_at_once(double share, const char *message, void *arg)
{
    (void)share, (void)message, (void)arg;
    return FALSE;
}

/* Stock warns of such things as conflicting masks before it reads anything. */
static void raise_stocks_warnings(const OverviewCall *call)
{
    ErrorLog log = ERROR_LOG_INITIALIZER;
    ErrorTrap trap;
    error_trap_begin(&trap, &log);
    all_by_stock(call, cancel_at_once, NULL);
    error_trap_end(&trap);
    error_log_replay(&log, CE_Warning);
}

/* A band of a level as it reads now. Its data, for free(), is NULL if it could not be read. */
static HostBuffer read_back(const Levels *levels, int plane)
{
    const int bands = levels->call->band_count;
    const Step *step = &levels->steps[plane / bands];
    GDALRasterBandH band = level_band(levels->call, plane % bands, step->level);
    const PixelType type = band_type(band);
    HostBuffer buffer = host_buffer_packed(NULL, step->area, 1, type);
    buffer.data = malloc(host_buffer_bytes(&buffer));
    if (buffer.data && !band_io(GF_Read, &band, &buffer)) {
        free(buffer.data);
        buffer.data = NULL;
    }
    return buffer;
}

/* Lets stock write over the plugin's levels, and compares what was there before and after. */
static CPLErr verify(Job *job, const Levels *levels, Progress *progress)
{
    const int planes = levels->step_count * levels->call->band_count;
    HostBuffer *ours = calloc((size_t)planes, sizeof *ours);
    for (int i = 0; ours && i < planes; i++)
        ours[i] = read_back(levels, i);
    /* Stock's cascade sorts the caller's list, by which the steps know their bands. */
    OverviewCall call = *levels->call;
    GDALRasterBandH *list =
        call.multiband ? NULL : band_list_copy(call.levels[0], call.level_count);
    call.levels = list ? &list : call.levels;
    const CPLErr result = all_by_stock(&call, rising_progress, progress);
    free(list);

    uint64_t compared = 0;
    uint64_t different = 0;
    for (int i = 0; ours && i < planes; i++) {
        const HostBuffer stocks = result == CE_None ? read_back(levels, i) : (HostBuffer){0};
        if (stocks.data && ours[i].data) {
            compared += window_pixels(stocks.area);
            different += host_buffer_differences(&ours[i], &stocks);
        }
        free(stocks.data);
        free(ours[i].data);
    }
    free(ours);
    job_verified(job, compared, different);
    return result;
}

static CPLErr build(Job *job, const Levels *levels)
{
    const OverviewCall *call = levels->call;
    Progress progress = {call->progress, call->progress_arg, 0};
    switch (levels_build(job, levels, &progress)) {
    case RUN_ABANDONED:
        return job_result_of_stock(job, all_by_stock(call, rising_progress, &progress));
    case RUN_WRITE_FAILED: return CE_Failure;
    case RUN_CANCELLED: return error_cancelled();
    case RUN_DONE: break;
    }
    job->pixels = job->stock_pixels;
    job->stock_pixels = 0;
    if (job->options.verify)
        return verify(job, levels, &progress);
    if (uses_mask(levels->method, call->sources[0]))
        raise_stocks_warnings(call);
    rising_progress(1, NULL, &progress);
    return CE_None;
}

static Choice choose(Job *job, Levels *levels, const OverviewCall *call)
{
    const char *why = job->options.mode == MODE_OFF ? SWITCHED_OFF : levels_plan(levels, call);
    why = why ? why : levels_unsupported(levels);
    if (why)
        return job_decline(job, "%s", why);
    if (job->options.mode == MODE_AUTO && levels_reread_costly_source(levels))
        return job_decline(job, "each level would read a slow source again");
    const Estimate estimate = levels_estimate(levels);
    const Choice choice = job_choose(job, &estimate);
    if (choice == CHOICE_PLUGIN &&
        !overviews_pass_self_test(levels->method, gdal.GDALGetRasterDataType(call->sources[0])))
        return job_decline(job, "this release of GDAL failed the self-test");
    return choice;
}

static uint64_t pixels_asked_for(const OverviewCall *call)
{
    uint64_t pixels = 0;
    for (int level = 0; level < call->level_count; level++)
        if (level_band(call, 0, level))
            pixels += window_pixels(band_extent(level_band(call, 0, level)));
    return pixels;
}

static CPLErr handle(const OverviewCall *call)
{
    if (left_to_stock || call->band_count < 1 || call->level_count < 1 || !call->sources[0] ||
        !call->resampling || EQUAL(call->resampling, "NONE"))
        return call_stock(call, call->progress, call->progress_arg);

    Job job;
    job_begin(&job, OP_OVERVIEW);
    job.source = band_dataset_name(call->sources[0]);
    job.method = call->resampling;
    job.stock_pixels = pixels_asked_for(call);
    Levels levels = {.call = call};
    CPLErr result = CE_Failure;
    switch (choose(&job, &levels, call)) {
    case CHOICE_PLUGIN:
        job.stock_pixels = levels_pixels(&levels);
        result = build(&job, &levels);
        break;
    case CHOICE_STOCK:
        /* A level that GDAL stages comes back as calls that the plugin may be able to take. */
        result =
            (levels.staged ? call_stock : all_by_stock)(call, call->progress, call->progress_arg);
        break;
    case CHOICE_ERROR: break;
    }
    levels_free(&levels);
    job_end(&job);
    return result;
}

CPLErr on_regenerate_overviews(GDALRasterBandH source, int count, GDALRasterBandH *levels,
                               const char *resampling, GDALProgressFunc progress, void *arg,
                               char **options)
{
    return handle(
        &(OverviewCall){false, 1, count, &source, &levels, resampling, progress, arg, options});
}

CPLErr on_regenerate_multiband_overviews(int bands, const GDALRasterBandH *sources, int count,
                                         GDALRasterBandH *const *levels, const char *resampling,
                                         GDALProgressFunc progress, void *arg, char **options)
{
    return handle(
        &(OverviewCall){true, bands, count, sources, levels, resampling, progress, arg, options});
}
