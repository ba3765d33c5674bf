/* Input pixels, read in parallel and kept on the back end.
 *
 * The image is divided into tiles of whole blocks. The first lane that needs a tile reads and
 * uploads it, so each block is decoded once for as long as job->cache_bytes can hold it.
 */
#pragma once

#include "gdalplugin/io/host_buffer.h"
#include "gdalplugin/io/read_rule.h"
#include "gdalplugin/pipeline/pipeline.h"

typedef struct Source Source;

/* `bands` have one size; they are converted to `type` as RasterIO does. Nothing outside `area` is
 * read. Unless `rule` allows any order, tiles are first read from the top down. Call after
 * job_choose(), on the calling thread. NULL if out of memory. */
Source *source_open(Job *job, const GDALRasterBandH *bands, int count, PixelType type, Window area,
                    ReadRule rule);

/* The same for the mask band of `band`, as one band of PIXEL_U8. */
Source *source_open_mask(Job *job, GDALRasterBandH band, Window area, ReadRule rule);

/* The same for pixels that are in host memory by the first fetch. On any thread. */
Source *source_open_buffer(Job *job, const HostBuffer *buffer, PixelType type);

Tiling source_tiling(const Source *source);

/* The pixels of `window`, which lies inside the area, in memory from lane_alloc(). */
Raster source_fetch(Source *source, Lane *lane, Window window);

/* For Plan.prepare: decodes the window's tiles into host memory. Returns false when more of that
 * would not help. */
bool source_read_ahead(Source *source, Lane *lane, Window window);

/* Before job_end(). Accepts NULL. */
void source_close(Source *source);
