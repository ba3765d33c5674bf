/* The methods of GDALWarpOperation that the plugin takes over. */
#include "gdalplugin/gdal/call_stack.h"
#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/job/job.h"
#include "gdalplugin/ops/warp/to_buffer.h"
#include "gdalplugin/ops/warp/to_dataset.h"

static bool is_ours(void *operation, Window area)
{
    if (!operations_are_known()) {
        job_report_refusal(OP_WARP, UNKNOWN_OPERATION);
        return false;
    }
    return operation_options(operation) && !window_is_empty(area) && area.x >= 0 && area.y >= 0 &&
           !is_bypassed(operation) && !call_is_active(CALL_STOCK);
}

static CPLErr warp_image(void *operation, Window area, WarpImageMethod stock)
{
    return is_ours(operation, area) ? warp_to_dataset(operation, area, stock)
                                    : stock(operation, area.x, area.y, area.width, area.height);
}

CPLErr on_chunk_and_warp_image(void *operation, int x, int y, int width, int height)
{
    return warp_image(operation, (Window){x, y, width, height}, stock_chunk_and_warp_image);
}

CPLErr on_chunk_and_warp_multi(void *operation, int x, int y, int width, int height)
{
    return warp_image(operation, (Window){x, y, width, height}, stock_chunk_and_warp_multi);
}

CPLErr on_warp_region(void *operation, int x, int y, int width, int height, int source_x,
                      int source_y, int source_width, int source_height, double extra_x,
                      double extra_y, double progress_base, double progress_scale)
{
    const Chunk chunk = {
        {x, y, width, height}, {source_x, source_y, source_width, source_height}, extra_x, extra_y};
    if (record_chunk(operation, &chunk))
        return CE_None;
    return stock_warp_region(operation, x, y, width, height, source_x, source_y, source_width,
                             source_height, extra_x, extra_y, progress_base, progress_scale);
}

CPLErr on_warp_region_to_buffer(void *operation, int x, int y, int width, int height, void *buffer,
                                GDALDataType type, int source_x, int source_y, int source_width,
                                int source_height, double extra_x, double extra_y,
                                double progress_base, double progress_scale)
{
    const Chunk chunk = {
        {x, y, width, height}, {source_x, source_y, source_width, source_height}, extra_x, extra_y};
    if (is_ours(operation, chunk.destination))
        return warp_to_buffer(operation, &chunk, buffer,
                              (ProgressRange){progress_base, progress_scale});
    return stock_warp_region_to_buffer(operation, x, y, width, height, buffer, type, source_x,
                                       source_y, source_width, source_height, extra_x, extra_y,
                                       progress_base, progress_scale);
}
