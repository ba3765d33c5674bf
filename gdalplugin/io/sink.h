/* Where a job's output goes: bands of a dataset, or the caller's buffer. */
#pragma once

#include "gdalplugin/io/host_buffer.h"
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
    /* A later job may write the pixels again, as in a mosaic. Blocks of a compressed file stay in
     * GDAL's cache, so that each is encoded once: in the next GDALFlushCache(). */
    THEN_MORE_SOURCES,
} Afterwards;

/* Both take rasters of `type`, and convert as RasterIO does. Call after job_choose(), on the
 * calling thread. `area` is all that will be written. NULL if out of memory. */
Sink *sink_open(Job *job, const GDALRasterBandH *bands, int count, PixelType type, Window area,
                Afterwards afterwards);
Sink *sink_open_buffer(Job *job, const HostBuffer *buffer, PixelType type);

/* The area cut into units of whole blocks, of a size that suits the sink and the number of lanes.
 * `bytes_per_pixel` is the back-end memory that a unit needs for each output pixel. */
Tiling sink_tiling(const Sink *sink, double bytes_per_pixel);

/* The pixels that `window` holds now, in memory from lane_alloc(). */
Raster sink_read(Sink *sink, Lane *lane, Window window);

/* Downloads and writes `raster`. Any window works; whole blocks are fastest. */
bool sink_write(Sink *sink, Lane *lane, const Raster *raster);

/* After the last run, on the calling thread; only then may GDAL use the bands again. Accepts NULL.
 */
void sink_close(Sink *sink);

/* How many sinks this thread has opened on datasets, and the dataset of the last. */
uint64_t sinks_opened(GDALDatasetH *last);
