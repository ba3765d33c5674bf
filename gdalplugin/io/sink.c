#include "gdalplugin/io/sink.h"

#include <stdlib.h>

#include "gdalplugin/io/band_io.h"
#include "gdalplugin/io/cached_blocks.h"
#include "gdalplugin/io/memory_bands.h"
#include "gdalplugin/io/tiff/block_writer.h"
#include "gdalplugin/support/system.h"

/* Below this, handing a unit to a lane costs more than it gains. */
enum { SMALLEST_UNIT_PIXELS = 256 * 256, UNITS_PER_LANE = 2 };

struct Sink {
    Job *job;
    int count;
    PixelType type;
    Window area;
    int block_width, block_height;
    GDALRasterBandH *bands; /* NULL for a buffer */
    HostBuffer buffer;
    BlockWriter *writer;
    bool in_memory;
};

static _Thread_local uint64_t opened;
static _Thread_local GDALDatasetH last_opened;

uint64_t sinks_opened(GDALDatasetH *last)
{
    if (last)
        *last = last_opened;
    return opened;
}

static Sink *sink_new(Job *job, int count, PixelType type, Window area)
{
    Sink *sink = malloc(sizeof *sink);
    if (sink)
        *sink = (Sink){.job = job, .count = count, .type = type, .area = area};
    return sink;
}

Sink *sink_open(Job *job, const GDALRasterBandH *bands, int count, PixelType type, Window area,
                Afterwards afterwards)
{
    Sink *sink = sink_new(job, count, type, area);
    if (sink)
        sink->bands = band_list_copy(bands, count);
    if (!sink || !sink->bands) {
        free(sink);
        return NULL;
    }
    gdal.GDALGetBlockSize(bands[0], &sink->block_width, &sink->block_height);
    sink->in_memory = memory_bands_prepare(bands, count);
    if (!window_is_empty(area))
        sink->writer = block_writer_open(job, bands, count, area, afterwards);
    if (afterwards == THEN_MORE_SOURCES && !sink->writer)
        cached_blocks_note(bands[0], area);
    opened++;
    last_opened = gdal.GDALGetBandDataset(bands[0]);
    return sink;
}

Sink *sink_open_buffer(Job *job, const HostBuffer *buffer, PixelType type)
{
    Sink *sink = sink_new(job, buffer->bands, type, buffer->area);
    if (sink) {
        sink->buffer = *buffer;
        /* A buffer has no blocks. Squat units need the least source around them. */
        sink->block_width = sink->block_height = 256;
    }
    return sink;
}

Tiling sink_tiling(const Sink *sink, double bytes_per_pixel)
{
    const Job *job = sink->job;
    const double output_bytes = (double)sink->count * pixel_size(sink->type);
    const double most = fmax(1, (double)job->unit_bytes / fmax(bytes_per_pixel, output_bytes));
    const double share =
        (double)window_pixels(sink->area) / max_int(1, job->lanes * UNITS_PER_LANE);
    /* In a narrow area, a unit's strips may have to be read and written whole. */
    const double widening = sink->writer ? (double)sink->block_width / sink->area.width : 1;
    const double roomy = STAGING_BYTES / output_bytes / fmax(1, widening / 4);
    const double wanted = fmin(roomy, fmax(share, SMALLEST_UNIT_PIXELS));
    if ((double)window_pixels(sink->area) <= fmin(wanted, most))
        return tiling_make(sink->area, INT32_MAX, INT32_MAX);
    return tiling_of_blocks(sink->area, max_int(sink->block_width, 1),
                            max_int(sink->block_height, 1), (size_t)wanted, (size_t)most);
}

static HostBuffer staging_for(Lane *lane, const Raster *raster)
{
    return host_buffer_packed(lane_staging(lane, raster_bytes(raster)), raster->window,
                              raster->bands, raster->type);
}

/* False if the lane cannot reach the pixels by itself. */
static bool transfer_in_memory(Sink *sink, GDALRWFlag direction, const HostBuffer *pixels)
{
    const double began = seconds_now();
    if (sink->bands && !(sink->in_memory && memory_bands_io(direction, sink->bands, pixels)))
        return false;
    if (!sink->bands && direction == GF_Read)
        host_buffer_copy(pixels, &sink->buffer);
    else if (!sink->bands)
        host_buffer_copy(&sink->buffer, pixels);
    job_add_time(sink->job, direction == GF_Read ? STAGE_READ : STAGE_WRITE, began);
    return true;
}

static bool transfer(Sink *sink, Lane *lane, GDALRWFlag direction, const HostBuffer *pixels)
{
    if (window_is_empty(pixels->area))
        return true;
    if (!window_holds(sink->area, pixels->area))
        return lane_fail(lane, "a window lies outside the output");
    if (sink->writer && direction == GF_Write)
        return block_writer_write(sink->writer, lane, pixels);
    return (sink->writer && block_writer_read(sink->writer, lane, pixels)) ||
           transfer_in_memory(sink, direction, pixels) ||
           band_io_on_caller(lane, direction, sink->bands, pixels);
}

Raster sink_read(Sink *sink, Lane *lane, Window window)
{
    const Raster raster = lane_alloc_raster(lane, window, sink->count, sink->type);
    const HostBuffer pixels = staging_for(lane, &raster);
    if (pixels.data && transfer(sink, lane, GF_Read, &pixels))
        lane_upload(lane, raster.samples, pixels.data, raster_bytes(&raster));
    return raster;
}

bool sink_write(Sink *sink, Lane *lane, const Raster *raster)
{
    const HostBuffer pixels = staging_for(lane, raster);
    return pixels.data && lane_download(lane, pixels.data, raster->samples, raster_bytes(raster)) &&
           transfer(sink, lane, GF_Write, &pixels);
}

void sink_close(Sink *sink)
{
    if (!sink)
        return;
    block_writer_close(sink->writer);
    free(sink->bands);
    free(sink);
}
