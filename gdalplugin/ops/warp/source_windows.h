/* The source windows of many chunks. GDAL transforms hundreds of points for each, so the lanes
 * share them. */
#pragma once

#include "gdalplugin/ops/warp/setup.h"

/* For a job that has its back end, and an operation that has found one window already: GDAL fills a
 * cache of its own then. `workers` is as a WarpTask's, but not optional. False if stock would fail
 * on a chunk. */
bool find_source_windows(Job *job, WarpSetup *setup, Chunk *chunks,
                         const WorkerRaster *const *workers, int count);
