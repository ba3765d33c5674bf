/* The methods of GDALWarpOperation that the plugin takes over. */
#include "gdalplugin/gdal/feature.h"
#include "gdalplugin/support/system.h"
#include "gdalplugin/warp/to_buffer.h"
#include "gdalplugin/warp/to_dataset.h"

static bool is_ours(void *operation, Window area)
{
    return operation_methods_found() && operation_options(operation) && !window_is_empty(area) &&
           area.x >= 0 && area.y >= 0 && !is_bypassed(operation);
}

static CPLErr warp_image(void *operation, Window area, WarpImageMethod stock)
{
    return is_ours(operation, area) ? warp_to_dataset(operation, area, stock)
                                    : stock(operation, area.x, area.y, area.width, area.height);
}

static CPLErr hook_chunk_and_warp_image(void *operation, int x, int y, int width, int height)
{
    return warp_image(operation, (Window){x, y, width, height}, stock_warper.chunk_and_warp_image);
}

static CPLErr hook_chunk_and_warp_multi(void *operation, int x, int y, int width, int height)
{
    return warp_image(operation, (Window){x, y, width, height}, stock_warper.chunk_and_warp_multi);
}

static CPLErr hook_warp_region(void *operation, int x, int y, int width, int height, int source_x,
                               int source_y, int source_width, int source_height, double extra_x,
                               double extra_y, double progress_base, double progress_scale)
{
    const Chunk chunk = {
        {x, y, width, height}, {source_x, source_y, source_width, source_height}, extra_x, extra_y};
    if (record_chunk(operation, &chunk))
        return CE_None;
    return stock_warper.warp_region(operation, x, y, width, height, source_x, source_y,
                                    source_width, source_height, extra_x, extra_y, progress_base,
                                    progress_scale);
}

static CPLErr hook_warp_region_to_buffer(void *operation, int x, int y, int width, int height,
                                         void *buffer, GDALDataType type, int source_x,
                                         int source_y, int source_width, int source_height,
                                         double extra_x, double extra_y, double progress_base,
                                         double progress_scale)
{
    const Chunk chunk = {
        {x, y, width, height}, {source_x, source_y, source_width, source_height}, extra_x, extra_y};
    if (is_ours(operation, chunk.destination))
        return warp_to_buffer(operation, &chunk, buffer,
                              (ProgressRange){progress_base, progress_scale});
    return stock_warper.warp_region_to_buffer(operation, x, y, width, height, buffer, type,
                                              source_x, source_y, source_width, source_height,
                                              extra_x, extra_y, progress_base, progress_scale);
}

static Hook hooks[] = {
    HOOK("_ZN17GDALWarpOperation17ChunkAndWarpImageEiiii", hook_chunk_and_warp_image,
         stock_warper.chunk_and_warp_image),
    HOOK("_ZN17GDALWarpOperation17ChunkAndWarpMultiEiiii", hook_chunk_and_warp_multi,
         stock_warper.chunk_and_warp_multi),
    HOOK("_ZN17GDALWarpOperation10WarpRegionEiiiiiiiidddd", hook_warp_region,
         stock_warper.warp_region),
    HOOK("_ZN17GDALWarpOperation18WarpRegionToBufferEiiiiPv12GDALDataTypeiiiidddd",
         hook_warp_region_to_buffer, stock_warper.warp_region_to_buffer),
};

const Feature warp_feature = {"warp", hooks, COUNT_OF(hooks), NULL};
