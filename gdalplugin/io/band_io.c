#include "gdalplugin/io/band_io.h"

#include <stdlib.h>

#include "gdalplugin/gdal/internals.h"
#include "gdalplugin/gdal/release.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/support/system.h"

static bool separate_band_io(GDALRWFlag direction, const GDALRasterBandH *bands,
                             const HostBuffer *buffer)
{
    const Window area = buffer->area;
    for (int i = 0; i < buffer->bands; i++)
        if (gdal.GDALRasterIOEx(bands[i], direction, area.x, area.y, area.width, area.height,
                                host_buffer_at(buffer, area.x, area.y, i), area.width, area.height,
                                (GDALDataType)buffer->type, buffer->pixel_space, buffer->line_space,
                                NULL) != CE_None)
            return false;
    return true;
}

static bool transfer(GDALRWFlag direction, const GDALRasterBandH *bands, const HostBuffer *buffer)
{
    const Window area = buffer->area;
    GDALDatasetH dataset = buffer->bands > 1 ? dataset_of_bands(bands, buffer->bands) : NULL;
    int *numbers = dataset ? malloc((size_t)buffer->bands * sizeof *numbers) : NULL;
    if (!numbers)
        return separate_band_io(direction, bands, buffer);
    for (int i = 0; i < buffer->bands; i++)
        numbers[i] = gdal.GDALGetBandNumber(bands[i]);
    const CPLErr result = gdal.GDALDatasetRasterIOEx(
        dataset, direction, area.x, area.y, area.width, area.height, buffer->data, area.width,
        area.height, (GDALDataType)buffer->type, buffer->bands, numbers, buffer->pixel_space,
        buffer->line_space, buffer->band_space, NULL);
    free(numbers);
    return result == CE_None;
}

bool band_io(GDALRWFlag direction, const GDALRasterBandH *bands, const HostBuffer *buffer)
{
    if (window_is_empty(buffer->area))
        return true;
    /* A thread of GTiffDataset::MultiThreadedRead that evicts a dirty block waits for its own pool
     * to compress it. */
    const bool may_deadlock = direction == GF_Read && !gdal_has(GTIFF_THREADS_SPARE_DIRTY_BLOCKS) &&
                              internals.hold_dirty_blocks && internals.release_dirty_blocks;
    if (may_deadlock)
        internals.hold_dirty_blocks();
    const bool succeeded = transfer(direction, bands, buffer);
    if (may_deadlock)
        internals.release_dirty_blocks();
    return succeeded;
}

typedef struct {
    Job *job;
    GDALRWFlag direction;
    const GDALRasterBandH *bands;
    const HostBuffer *buffer;
} BandRequest;

static bool run_request(void *argument)
{
    const BandRequest *request = argument;
    const double began = seconds_now();
    const bool ok = band_io(request->direction, request->bands, request->buffer);
    job_add_time(request->job, request->direction == GF_Read ? STAGE_READ : STAGE_WRITE, began);
    return ok;
}

bool band_io_on_caller(Lane *lane, GDALRWFlag direction, const GDALRasterBandH *bands,
                       const HostBuffer *buffer)
{
    BandRequest request = {lane_job(lane), direction, bands, buffer};
    return direction == GF_Read ? lane_on_caller(lane, run_request, &request)
                                : lane_write_in_order(lane, run_request, &request);
}

GDALRasterBandH *band_list_copy(const GDALRasterBandH *bands, int count)
{
    GDALRasterBandH *copy = malloc((size_t)count * sizeof *copy);
    return copy ? memcpy(copy, bands, (size_t)count * sizeof *copy) : NULL;
}
