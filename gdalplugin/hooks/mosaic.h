/* gdalwarp warps its sources one after the other. Into a new raster, they are held back until the
 * last, and run as one job. */
#pragma once

#include "gdalplugin/hooks/dataset_warp.h"

/* Starts as zero, but for the first three. */
typedef struct {
    SourceList sources;
    int sources_left;
    bool may_hold_back; /* the destination is a new one, and nothing has been written to it */

    struct HeldWarp **held;
    int count, capacity;
    void *blank;
} Mosaic;

/* Runs one source's warp, now or later. */
CPLErr mosaic_warp(Mosaic *mosaic, void *operation, Window area, WarpImageMethod stock);

/* Runs what is held back, if that is for `dataset`. */
CPLErr mosaic_flush(Mosaic *mosaic, GDALDatasetH dataset);

/* Drops what is still held back: gdalwarp has failed, and closed the destination. */
void mosaic_close(Mosaic *mosaic);
