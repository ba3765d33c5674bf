/* GDALWarp, and the methods of GDALWarpOperation that warp a whole area. */
#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/hooks/cog.h"
#include "gdalplugin/hooks/mosaic.h"
#include "gdalplugin/hooks/reprojections.h"
#include "gdalplugin/hooks/table_warp.h"
#include "gdalplugin/io/created_files.h"

static int count_data_bands(GDALDatasetH dataset)
{
    const int count = dataset ? gdal.GDALGetRasterCount(dataset) : 0;
    return count - (count > 0 && gdal.GDALGetRasterColorInterpretation(
                                     gdal.GDALGetRasterBand(dataset, count)) == GCI_AlphaBand);
}

GDALDatasetH on_warp(const char *name, GDALDatasetH destination, int count, GDALDatasetH *sources,
                     const void *options, int *usage_error)
{
    if (count > 0 && sources && !cog_allows_warp(sources[0]))
        return NULL;
    const Options own = options_read();
    Mosaic mosaic = {
        {count, .go_into_new_output = !destination,
         .change_labels = own.mode != MODE_OFF && sources_change_labels(sources, count)},
        count,
        .may_hold_back =
            !destination && own.mode != MODE_OFF && !own.verify && !hooks_inactive(HOOKS_FILES)};
    for (int i = 1; sources && i < count; i++)
        mosaic.sources.are_mixed |= count_data_bands(sources[i]) != count_data_bands(sources[0]);
    Report report;
    FileCall file_call;
    Reprojections reprojections;
    CallFrame frame;
    report_begin(&report);
    file_call_begin(&file_call, destination ? NULL : name);
    reprojections_begin(&reprojections, count);
    call_enter(&frame, CALL_WARP, NULL, &mosaic);
    GDALDatasetH result = stock_warp(name, destination, count, sources, options, usage_error);
    call_leave(&frame);
    reprojections_end(&reprojections);
    if (mosaic_is_held_for(&mosaic, result) && !cog_takes_warp(&mosaic) &&
        mosaic_run(&mosaic) != CE_None) {
        gdal.GDALClose(result);
        result = NULL;
    }
    mosaic_close(&mosaic);
    file_call_end(&file_call);
    report_end(&report);
    return result;
}

/* gdalwarp ends with a flush, also if it has left out its last sources. */
CPLErr on_flush_cache(GDALDatasetH dataset)
{
    Mosaic *mosaic = call_state(CALL_WARP);
    const CPLErr warped = mosaic_is_held_for(mosaic, dataset) && !mosaic->may_stay_held
                              ? mosaic_run(mosaic)
                              : CE_None;
    const CPLErr flushed = stock_flush_cache(dataset);
    return warped == CE_None ? flushed : warped;
}

static CPLErr warp_image(void *operation, Window area, WarpImageMethod stock)
{
    if (!operation_may_be_offered(operation, area))
        return stock(operation, area.x, area.y, area.width, area.height);
    /* Stock's result must not depend on ours, so each chunk is verified as stock comes to it. */
    const Options options = options_read();
    if (options.verify && options.mode != MODE_OFF)
        return stock(operation, area.x, area.y, area.width, area.height);
    Mosaic alone = {0};
    Mosaic *mosaic = call_state(CALL_WARP);
    /* A warp that arises inside this one is not one of gdalwarp's. */
    CallFrame frame;
    call_enter(&frame, CALL_WARP, NULL, NULL);
    CPLErr result = CE_None;
    if (!warp_into_tile_table(mosaic, operation, area, &result))
        result = mosaic_warp(mosaic ? mosaic : &alone, operation, area, stock);
    call_leave(&frame);
    return result;
}

CPLErr on_chunk_and_warp_image(void *operation, int x, int y, int width, int height)
{
    return warp_image(operation, (Window){x, y, width, height}, stock_chunk_and_warp_image);
}

CPLErr on_chunk_and_warp_multi(void *operation, int x, int y, int width, int height)
{
    return warp_image(operation, (Window){x, y, width, height}, stock_chunk_and_warp_multi);
}

void *on_create_rpc_transformer(const void *model, int is_reversed, double tolerance,
                                char **options)
{
    transformer_note_rpc_options(options);
    return stock_create_rpc_transformer(model, is_reversed, tolerance, options);
}
