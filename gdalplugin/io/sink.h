/* Where a job's output goes: bands of a dataset, the caller's buffer, an image of a COG, or a set
 * of tiles. */
#pragma once

#include "gdalplugin/io/host_buffer.h"
#include "gdalplugin/io/tiff/cog_image.h"
#include "gdalplugin/io/tiles/tile_set.h"
#include "gdalplugin/pipeline/pipeline.h"

typedef struct Sink Sink;

/* What happens to a dataset after the job. */
typedef enum {
    /* It is a step in making a copy or overviews, which GDAL follows with a flush. */
    THEN_NEXT_STEP,
    /* gdalwarp flushes it, and it may be a file that the user has open. */
    THEN_FLUSH,
    /* The caller goes on with it, and may yet change the nodata value. GDAL writes blank blocks. */
    THEN_UNKNOWN,
    /* A later job may write the pixels again. Blocks of a compressed file stay in GDAL's cache, so
     * that each is encoded once. */
    THEN_MORE_SOURCES,
} Afterwards;

/* One of `bands`, `buffer`, `cog` and `tiles` is set. */
typedef struct {
    Window area; /* all that will be written */
    const GDALRasterBandH *bands;
    int band_count;
    Afterwards afterwards;
    const HostBuffer *buffer;
    const CogImage *cog;
    const TileSet *tiles;
} Destination;

/* It takes rasters of `count` bands of `type`, and converts as RasterIO does. Call after
 * job_choose(), on the calling thread. NULL if it cannot be done. */
Sink *sink_open(Job *job, const Destination *destination, int count, PixelType type);

/* The area cut into units of whole blocks, of a size that suits the sink and the number of lanes.
 * `bytes_per_pixel` is the back-end memory that a unit needs for each output pixel. If that leaves
 * room, the units also keep whole the blocks that are read, of size `read_block`. */
Tiling sink_tiling(const Sink *sink, double bytes_per_pixel, Window read_block);

/* The size of the blocks that it writes. */
Window sink_block(const Sink *sink);

/* The pixels that `window` holds now, in memory from lane_alloc(). */
Raster sink_read(Sink *sink, Lane *lane, Window window);

/* Whether it compresses on the back end, which is then where the pixels should be. */
bool sink_uses_kernels(const Sink *sink);

/* Any window works; whole blocks are fastest. */
bool sink_write(Sink *sink, Lane *lane, const Raster *raster);

/* The same for pixels that never were on the back end. */
bool sink_write_buffer(Sink *sink, Lane *lane, const HostBuffer *pixels);

/* The raster as `pixels`: in the lane's staging buffer, or on the host where it is. */
bool download_raster(Lane *lane, const Raster *raster, HostBuffer *pixels);

/* After the last run, on the calling thread; only then may GDAL use the bands again. Accepts NULL.
 */
void sink_close(Sink *sink);
