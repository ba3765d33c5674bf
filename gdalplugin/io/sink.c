#include "gdalplugin/io/sink.h"

#include <stdlib.h>

#include "gdalplugin/io/band_io.h"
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
};

static Sink *sink_new(Job *job, int count, PixelType type, Window area)
{
    Sink *sink = malloc(sizeof *sink);
    if (sink)
        *sink = (Sink){.job = job, .count = count, .type = type, .area = area};
    return sink;
}

Sink *sink_open(Job *job, const GDALRasterBandH *bands, int count, PixelType type, Window area)
{
    Sink *sink = sink_new(job, count, type, area);
    if (sink)
        sink->bands = band_list_copy(bands, count);
    if (!sink || !sink->bands) {
        free(sink);
        return NULL;
    }
    gdal.GDALGetBlockSize(bands[0], &sink->block_width, &sink->block_height);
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
    const double wanted = fmin(STAGING_BYTES / output_bytes, fmax(share, SMALLEST_UNIT_PIXELS));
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

static bool transfer(Sink *sink, Lane *lane, GDALRWFlag direction, const HostBuffer *pixels)
{
    if (sink->bands)
        return band_io_on_caller(lane, direction, sink->bands, pixels);
    const double began = seconds_now();
    if (direction == GF_Read)
        host_buffer_copy(pixels, &sink->buffer);
    else
        host_buffer_copy(&sink->buffer, pixels);
    job_add_time(sink->job, direction == GF_Read ? STAGE_READ : STAGE_WRITE, began);
    return true;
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

bool sink_close(Sink *sink)
{
    if (sink)
        free(sink->bands);
    free(sink);
    return true;
}
