/* gdalwarp warps its sources one after the other. Into a new raster, they are held back until the
 * last, and run as one job. If that raster is a temporary one, they may stay held back for the job
 * that reads it. */
#pragma once

#include "gdalplugin/engine/graph.h"
#include "gdalplugin/hooks/dataset_warp.h"

/* Starts as zero, but for the first four. */
typedef struct {
    SourceList sources;
    int sources_left;
    bool may_hold_back; /* the destination is a new one, and nothing has been written to it */
    bool may_stay_held;

    struct HeldWarp **held;
    int count, capacity;
    void *blank;
} Mosaic;

/* Runs one source's warp, now or later. */
CPLErr mosaic_warp(Mosaic *mosaic, void *operation, Window area, WarpImageMethod stock);

/* Whether warps into `dataset` are held back. */
bool mosaic_is_held_for(const Mosaic *mosaic, GDALDatasetH dataset);

/* Runs what is held back. */
CPLErr mosaic_run(Mosaic *mosaic);

/* Instead describes it, as the stand-in for all of the destination's bands. */
bool mosaic_stand_in(Mosaic *mosaic, Graph *graph);

/* Drops what is still held back: gdalwarp has failed, and closed the destination. */
void mosaic_close(Mosaic *mosaic);
