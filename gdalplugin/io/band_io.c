#include "gdalplugin/io/band_io.h"

#include <stdlib.h>

#include "gdalplugin/gdal/internals.h"
#include "gdalplugin/gdal/release.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/support/system.h"
#include "gdalplugin/support/window.h"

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

static bool dataset_io(GDALRWFlag direction, const GDALRasterBandH *bands, const HostBuffer *buffer)
{
    const Window area = buffer->area;
    GDALDatasetH dataset = dataset_of_bands(bands, buffer->bands);
    /* GTiffDataset::MultiThreadedRead gives a repeated band's block to threads that race. */
    const bool together =
        dataset && !(object_is(dataset, "GTiffDataset") && bands_repeat(bands, buffer->bands));
    int *numbers = together ? malloc((size_t)buffer->bands * sizeof *numbers) : NULL;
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

static bool transfer(GDALRWFlag direction, const GDALRasterBandH *bands, const HostBuffer *buffer)
{
    return (buffer->bands > 1 ? dataset_io : separate_band_io)(direction, bands, buffer);
}

/* Requests for one block, of one plane, stay out of GTiffDataset::MultiThreadedRead. */
static bool read_block_by_block(const GDALRasterBandH *bands, const HostBuffer *buffer,
                                bool has_planes)
{
    const Window block = block_extent(bands[0]);
    const Tiling blocks = tiling_make(buffer->area, block.width, block.height);
    for (int i = 0; i < tiling_count(&blocks); i++) {
        const HostBuffer part = host_buffer_part(buffer, tiling_tile(&blocks, i));
        if (!(has_planes ? separate_band_io : transfer)(GF_Read, bands, &part))
            return false;
    }
    return true;
}

/* GTiffDataset::MultiThreadedRead once mixed up a file's planes, and missed blocks that were just
 * written. A thread of it that evicted a dirty block waited for its own pool to compress that. */
static bool read_warily(const GDALRasterBandH *bands, const HostBuffer *buffer)
{
    GDALDatasetH dataset = gdal.GDALGetBandDataset(bands[0]);
    const char *order = dataset && object_is(dataset, "GTiffDataset")
                            ? gdal.GDALGetMetadataItem(dataset, "INTERLEAVE", "IMAGE_STRUCTURE")
                            : NULL;
    const bool has_planes = order && strcmp(order, "BAND") == 0;
    if (has_planes || (order && gdal.GDALGetAccess(dataset) == GA_Update))
        return read_block_by_block(bands, buffer, has_planes);
    if (!internals.hold_dirty_blocks || !internals.release_dirty_blocks)
        return transfer(GF_Read, bands, buffer);
    internals.hold_dirty_blocks();
    const bool succeeded = transfer(GF_Read, bands, buffer);
    internals.release_dirty_blocks();
    return succeeded;
}

static bool read_bands(const GDALRasterBandH *bands, const HostBuffer *buffer)
{
    return gdal_has(GTIFF_READS_SAFELY_IN_THREADS) ? transfer(GF_Read, bands, buffer)
                                                   : read_warily(bands, buffer);
}

static bool read_as_asked(const GDALRasterBandH *bands, Asking asking, const HostBuffer *buffer)
{
    return buffer->bands == 1 && asking != ASK_BANDS ? dataset_io(GF_Read, bands, buffer)
                                                     : read_bands(bands, buffer);
}

static bool read_at_once(const GDALRasterBandH *bands, Asking asking, const HostBuffer *buffer)
{
    if (window_is_empty(buffer->area))
        return true;
    /* GTiffDataset::VirtualMemIO overwrites the gaps between a band's samples. */
    if (buffer->pixel_space == pixel_size(buffer->type) ||
        (asking == ASK_DATASET_FOR_PIXELS &&
         !gdal.CPLGetConfigOption("GTIFF_VIRTUAL_MEM_IO", NULL)))
        return read_as_asked(bands, asking, buffer);
    HostBuffer planes = host_buffer_planar(NULL, buffer->area, buffer->bands, buffer->type);
    planes.data = malloc(host_buffer_planar_bytes(&planes));
    const bool succeeded = planes.data && read_as_asked(bands, asking, &planes);
    if (succeeded)
        host_buffer_copy(buffer, &planes);
    free(planes.data);
    return succeeded;
}

Asking quickest_asking(int count)
{
    return count > 1 ? ASK_DATASET_FOR_PIXELS : ASK_BANDS;
}

bool band_io(GDALRWFlag direction, const GDALRasterBandH *bands, const HostBuffer *buffer)
{
    if (direction == GF_Read)
        return read_at_once(bands, quickest_asking(buffer->bands), buffer);
    return window_is_empty(buffer->area) || transfer(direction, bands, buffer);
}

bool band_set_read(const BandSet *set, const HostBuffer *buffer)
{
    if (!asks_one_by_one(set->asking))
        return read_at_once(set->bands, set->asking, buffer);
    bool succeeded = true;
    for (int i = 0; succeeded && i < set->count; i++) {
        const HostBuffer one = host_buffer_band(buffer, i);
        succeeded = read_at_once(set->bands + i, set->asking, &one);
    }
    return succeeded;
}

typedef struct {
    Job *job;
    GDALRWFlag direction;
    BandSet set;
    const HostBuffer *buffer;
} BandRequest;

static bool run_request(void *argument)
{
    const BandRequest *request = argument;
    const double began = seconds_now();
    const bool reads = request->direction == GF_Read;
    const bool ok = reads ? band_set_read(&request->set, request->buffer)
                          : band_io(GF_Write, request->set.bands, request->buffer);
    job_add_time(request->job, reads ? STAGE_READ : STAGE_WRITE, began);
    return ok;
}

bool band_set_read_on_caller(Lane *lane, const BandSet *set, const HostBuffer *buffer)
{
    return lane_on_caller(lane, run_request, &(BandRequest){lane_job(lane), GF_Read, *set, buffer});
}

bool band_io_on_caller(Lane *lane, GDALRWFlag direction, const GDALRasterBandH *bands,
                       const HostBuffer *buffer)
{
    const BandSet set = {bands, buffer->bands, NULL, quickest_asking(buffer->bands)};
    return direction == GF_Read
               ? band_set_read_on_caller(lane, &set, buffer)
               : lane_write_in_order(lane, run_request,
                                     &(BandRequest){lane_job(lane), GF_Write, set, buffer});
}

GDALRasterBandH *band_list_copy(const GDALRasterBandH *bands, int count)
{
    GDALRasterBandH *copy = malloc((size_t)count * sizeof *copy);
    return copy ? memcpy(copy, bands, (size_t)count * sizeof *copy) : NULL;
}
