/* GDAL's two functions that make overviews, and the one that removes them. */
#include "gdalplugin/engine/offer.h"
#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/hooks/cog.h"
#include "gdalplugin/io/tiff/availability.h"
#include "gdalplugin/io/tiff/flush.h"
#include "gdalplugin/io/tiff/traits.h"
#include "gdalplugin/io/tiles/table.h"
#include "gdalplugin/ops/overview/build.h"
#include "gdalplugin/ops/tiles/self_test.h"
#include "gdalplugin/vrt/bands.h"

static CPLErr call_stock(const OverviewCall *call, GDALProgressFunc progress, void *arg)
{
    if (call->multiband)
        return stock_regenerate_multiband_overviews(call->band_count, call->sources,
                                                    call->level_count, call->levels,
                                                    call->resampling, progress, arg, call->options);
    return stock_regenerate_overviews(call->sources[0], call->level_count, call->levels[0],
                                      call->resampling, progress, arg, call->options);
}

/* Stock's functions call each other through the hooks. But a level that GDAL stages comes back as
 * calls that the plugin may be able to take. */
static CPLErr by_stock(Offer *offer, GDALProgressFunc progress, void *arg)
{
    const Levels *levels = offer->call;
    CallFrame frame;
    call_enter(&frame, CALL_OVERVIEWS, NULL, levels->staged ? NULL : offer);
    const CPLErr result = call_stock(levels->call, progress, arg);
    call_leave(&frame);
    return result;
}

static int CPL_STDCALL cancel_at_once(double share, const char *message, void *arg)
{
    (void)share, (void)message, (void)arg;
    return FALSE;
}

/* Stock warns of such things as conflicting masks before it reads anything. */
static void raise_stocks_warnings(Offer *offer)
{
    ErrorLog log = ERROR_LOG_INITIALIZER;
    ErrorTrap trap;
    error_trap_begin(&trap, &log);
    by_stock(offer, cancel_at_once, NULL);
    error_trap_end(&trap);
    error_log_replay(&log, CE_Warning);
}

static CPLErr complete(Offer *offer, const Graph *graph, bool is_done)
{
    (void)graph;
    const Levels *levels = offer->call;
    if (!is_done) {
        offer->job->line.stock_pixels = offer->pixels;
        return offer_hand_back(offer);
    }
    offer->job->line.pixels = offer->pixels;
    if (uses_mask(levels->method, levels->call->sources[0]))
        raise_stocks_warnings(offer);
    return CE_None;
}

static bool describe(Offer *offer, Graph *graph)
{
    Levels *levels = offer->call;
    const OverviewCall *call = levels->call;
    const char *why = levels_plan(levels, call);
    if (why)
        return graph_refuse(graph, why);
    offer->pixels = levels_pixels(levels);
    const double pixels = (double)(window_pixels(band_extent(call->sources[0])) + offer->pixels);
    if (job_is_tiny(graph->job, pixels * call->band_count))
        return graph_refuse(graph, TOO_SMALL);
    if (call->multiband && is_tile_table(gdal.GDALGetBandDataset(call->sources[0]))) {
        if (!levels_admit_tables(graph, levels))
            return false;
        const GraphTotals before = graph->totals;
        if (levels_describe_tables(graph, levels, node_of_bands)) {
            offer->operation = OP_TILES;
            offer->begin = tables_pass_self_test;
            return true;
        }
        job_decline(graph->job, "%s", graph->why);
        graph_undo(graph, &before);
    }
    return levels_describe(graph, levels, node_of_bands);
}

/* GDAL makes the overviews of a dataset's bands in a call for each. */
static int calls_to_come(const OverviewCall *call)
{
    GDALDatasetH dataset = gdal.GDALGetBandDataset(call->sources[0]);
    const int number = gdal.GDALGetBandNumber(call->sources[0]);
    if (call->multiband || !dataset || number < 1)
        return 1;
    return max_int(1, gdal.GDALGetRasterCount(dataset) - number + 1);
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
    if (call_state(CALL_OVERVIEWS) || call->band_count < 1 || call->level_count < 1 ||
        !call->sources[0] || !call->resampling || EQUAL(call->resampling, "NONE"))
        return call_stock(call, call->progress, call->progress_arg);
    Levels levels = {.call = call};
    Offer offer = {OP_OVERVIEW,
                   band_dataset_name(call->sources[0]),
                   call->resampling,
                   pixels_asked_for(call),
                   {.function = call->progress, .arg = call->progress_arg},
                   &levels,
                   describe,
                   by_stock,
                   .complete = complete,
                   .cancelled = error_cancelled,
                   .repeats = calls_to_come(call)};
    CPLErr result = CE_None;
    if (!cog_puts_off_overviews(call, calls_to_come(call), &result))
        result = offer_run(&offer);
    else if (result == CE_None && uses_mask(method_of_name(call->resampling), call->sources[0]))
        raise_stocks_warnings(&offer);
    levels_free(&levels);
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

/* GTiffDataset::CleanOverviews has two faults that stock's use of its cache mostly hides, and the
 * plugin's would not. A block that is still being encoded may keep its old size in the directory.
 * And libtiff frees its buffer but keeps the size of that, so it can read no block. */
CPLErr on_build_overviews(GDALDatasetH dataset, const char *resampling, int count,
                          const int *factors, int band_count, const int *bands,
                          GDALProgressFunc progress, void *arg, char **options)
{
    const bool removes = count == 0 && object_is(dataset, "GTiffDataset") &&
                         gdal.GDALGetAccess(dataset) == GA_Update &&
                         options_read().mode != MODE_OFF && !tiff_is_new(dataset);
    if (removes && !EQUAL(tiff_compression(dataset), "NONE"))
        tiff_await_encoders(dataset,
                            interleaves_pixels(dataset) ? 1 : gdal.GDALGetRasterCount(dataset));
    const CPLErr result = stock_build_overviews(dataset, resampling, count, factors, band_count,
                                                bands, progress, arg, options);
    TiffImage image;
    if (removes && block_reader_is_available() &&
        tiff_image_of(gdal.GDALGetRasterBand(dataset, 1), &image))
        (void)tiff_image_renew_buffer(&image);
    return result;
}
