#include "gdalplugin/io/sink.h"

#include <stdlib.h>

#include "gdalplugin/gdal/conversions.h"
#include "gdalplugin/io/band_io.h"
#include "gdalplugin/io/memory_bands.h"
#include "gdalplugin/io/tiff/block_writer.h"
#include "gdalplugin/io/tiff/traits.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/support/system.h"

/* Below this, handing a unit to a lane costs more than it gains. */
enum { SMALLEST_UNIT_PIXELS = 256 * 256, UNITS_PER_LANE = 2 };

/* The kernels' scratch, in copies of the pixels. It follows that of the nodes. */
enum { CODING_COPIES = 4 };

struct Sink {
    Job *job;
    int count;
    PixelType type;
    Window area;
    Window block;
    const GDALRasterBandH *bands;
    const HostBuffer *buffer;
    const TileSet *tiles;
    BlockWriter *writer;
    PixelType stored_type; /* of the writer's image */
    bool in_memory, is_cog, is_lossy;
    bool checks_floats; /* a few would be converted by their place in memory */
};

Sink *sink_open(Job *job, const Destination *destination, int count, PixelType type)
{
    Sink *sink = malloc(sizeof *sink);
    if (!sink)
        return NULL;
    /* A buffer has no blocks. Squat units need the least source around them. */
    *sink = (Sink){job,
                   count,
                   type,
                   destination->area,
                   {0, 0, 256, 256},
                   destination->bands,
                   .buffer = destination->buffer,
                   .tiles = destination->tiles,
                   .is_cog = destination->cog != NULL};
    if (sink->bands) {
        sink->block = block_extent(sink->bands[0]);
        sink->stored_type = band_type(sink->bands[0]);
        sink->is_lossy = tiff_may_lose(gdal.GDALGetBandDataset(sink->bands[0]));
        for (int i = 0; i < count; i++)
            sink->checks_floats |= few_floats_are_uneven(type, band_type(sink->bands[i]));
        sink->in_memory = memory_bands_prepare(sink->bands, count);
        if (!window_is_empty(sink->area))
            sink->writer =
                block_writer_open(job, sink->bands, count, sink->area, destination->afterwards);
    } else if (sink->is_cog) {
        const BlockFormat *format = &destination->cog->image.format;
        sink->block = (Window){0, 0, format->width, format->height};
        sink->stored_type = destination->cog->image.type;
        sink->writer = block_writer_open_cog(job, destination->cog);
    } else if (sink->tiles) {
        sink->block = tiling_largest(&sink->tiles->grid);
    }
    /* A lane holds a whole block, and the kernels' scratch or the library's copy of it. */
    const double copies = 1 + (sink_uses_kernels(sink) ? CODING_COPIES : 1);
    if (sink_uses_kernels(sink) || sink->is_lossy)
        job_limit_lanes(job, MAX_LANES,
                        copies * (double)window_pixels(sink->block) * count * pixel_size(type));
    if (!sink->is_cog || sink->writer)
        return sink;
    free(sink);
    return NULL;
}

bool sink_uses_kernels(const Sink *sink)
{
    return sink->tiles || (sink->writer && block_writer_uses_kernels(sink->writer));
}

Window sink_block(const Sink *sink)
{
    return sink->block;
}

/* A multiple of the sink's block that is also whole blocks to read, if there is a small one. */
static Window common_block(const Sink *sink, Window read, double most_pixels)
{
    const Window own = {0, 0, max_int(sink->block.width, 1), max_int(sink->block.height, 1)};
    const Window both = {
        0, 0, read.width > 0 && read.width % own.width == 0 ? read.width : own.width,
        read.height > 0 && read.height % own.height == 0 ? read.height : own.height};
    /* With its own blocks, they reach the file row by row whatever the size of the units. */
    return sink->is_cog || sink_uses_kernels(sink) || (double)window_pixels(both) > most_pixels
               ? own
               : both;
}

Tiling sink_tiling(const Sink *sink, double bytes_per_pixel, Window read_block)
{
    const Job *job = sink->job;
    const double output_bytes = (double)sink->count * pixel_size(sink->type);
    const double coding_bytes = sink_uses_kernels(sink) ? CODING_COPIES * output_bytes : 0;
    double most =
        fmax(1, (double)job->unit_bytes / fmax(bytes_per_pixel, output_bytes + coding_bytes));
    const double share =
        (double)window_pixels(sink->area) / max_int(1, job->lanes * UNITS_PER_LANE);
    /* In a narrow area, a unit's strips may have to be read and written whole. */
    const double widening = sink->writer ? (double)sink->block.width / sink->area.width : 1;
    const double roomy = STAGING_BYTES / output_bytes / fmax(1, widening / 4);
    const double wanted = fmin(roomy, fmax(share, SMALLEST_UNIT_PIXELS));
    if ((double)window_pixels(sink->area) <= fmin(wanted, most))
        return tiling_make(sink->area, INT32_MAX, INT32_MAX);
    const Window block = common_block(sink, read_block, fmin(roomy, most));
    /* Only whole blocks get the kernels' bytes, which must not depend on the lanes. A part of a
     * lossy block may leave GDAL's cache before the rest comes, and so be encoded twice. */
    if (sink->is_cog || sink_uses_kernels(sink) || sink->is_lossy)
        most = fmax(most, (double)window_pixels(block));
    const Window blocks = sink->tiles ? sink->tiles->grid.area : (Window){0};
    const Tiling units = tiling_of_blocks(window_moved(sink->area, -blocks.x, -blocks.y),
                                          block.width, block.height, (size_t)wanted, (size_t)most);
    return tiling_moved(&units, blocks.x, blocks.y);
}

static HostBuffer staging_for(Lane *lane, const Raster *raster)
{
    void *data = lane_ok(lane) && lane_is_on_host(lane) ? raster->samples
                                                        : lane_staging(lane, raster_bytes(raster));
    return host_buffer_packed(data, raster->window, raster->bands, raster->type);
}

/* False if the lane cannot reach the pixels by itself. */
static bool transfer_in_memory(Sink *sink, GDALRWFlag direction, const HostBuffer *pixels)
{
    const double began = seconds_now();
    if (sink->bands && !(sink->in_memory && memory_bands_io(direction, sink->bands, pixels)))
        return false;
    if (!sink->bands && direction == GF_Read)
        host_buffer_copy(pixels, sink->buffer);
    else if (!sink->bands)
        host_buffer_copy(sink->buffer, pixels);
    job_add_time(sink->job, direction == GF_Read ? STAGE_READ : STAGE_WRITE, began);
    return true;
}

static bool converts_evenly(const Sink *sink, Lane *lane, const HostBuffer *pixels)
{
    return !sink->checks_floats || !host_buffer_has_uneven_floats(pixels, PIXEL_I16) ||
           lane_fail(lane, UNEVEN_CONVERSION);
}

static bool transfer(Sink *sink, Lane *lane, GDALRWFlag direction, const HostBuffer *pixels)
{
    if (window_is_empty(pixels->area))
        return true;
    if (!window_holds(sink->area, pixels->area))
        return lane_fail(lane, "a window lies outside the output");
    if (direction == GF_Write && !converts_evenly(sink, lane, pixels))
        return false;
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

bool download_raster(Lane *lane, const Raster *raster, HostBuffer *pixels)
{
    *pixels = staging_for(lane, raster);
    return pixels->data && lane_download(lane, pixels->data, raster->samples, raster_bytes(raster));
}

/* The kernels code the file's own type. The host converts, as GDAL's rounding is the reference. */
static bool write_narrowed(Sink *sink, Lane *lane, const Raster *raster)
{
    HostBuffer wide;
    if (!download_raster(lane, raster, &wide) || !converts_evenly(sink, lane, &wide))
        return false;
    HostBuffer pixels = host_buffer_packed(NULL, wide.area, wide.bands, sink->stored_type);
    if (!(pixels.data = malloc(host_buffer_bytes(&pixels))))
        return lane_fail(lane, OUT_OF_HOST_MEMORY);
    host_buffer_copy(&pixels, &wide);
    const Raster narrowed = {lane_send(lane, pixels.data, host_buffer_bytes(&pixels)), pixels.area,
                             pixels.bands, pixels.type};
    free(pixels.data);
    return narrowed.samples && block_writer_write_raster(sink->writer, lane, &narrowed);
}

bool sink_write(Sink *sink, Lane *lane, const Raster *raster)
{
    if (sink->tiles)
        return tile_set_write(sink->tiles, lane, raster);
    const Window window = raster->window;
    const bool is_for_kernels = sink->writer && !window_is_empty(window) &&
                                window_holds(sink->area, window) &&
                                block_writer_codes_window(sink->writer, window);
    if (is_for_kernels && raster->type == sink->stored_type)
        return block_writer_write_raster(sink->writer, lane, raster);
    /* A wider type would outgrow the lane's scratch. */
    if (is_for_kernels && pixel_size(sink->stored_type) < pixel_size(raster->type))
        return write_narrowed(sink, lane, raster);
    HostBuffer pixels;
    return download_raster(lane, raster, &pixels) && transfer(sink, lane, GF_Write, &pixels);
}

bool sink_write_buffer(Sink *sink, Lane *lane, const HostBuffer *pixels)
{
    return transfer(sink, lane, GF_Write, pixels);
}

void sink_close(Sink *sink)
{
    if (!sink)
        return;
    block_writer_close(sink->writer);
    free(sink);
}
