/* A whole warp into the destination dataset, as gdalwarp and GDALReprojectImage ask for it. */
#pragma once

#include "gdalplugin/ops/warp/warp.h"
#include "gdalplugin/ops/warp/writer.h"

typedef struct {
    /* The caller sets these. */
    void *operation;
    Window area;
    WarpImageMethod stock; /* the method that was called: ChunkAndWarpImage or ChunkAndWarpMulti */
    SourceList sources;

    bool is_set_up, is_open;
    const char *why; /* the plugin cannot do it */
    WarpSetup setup;
    ChunkList list;
    bool is_listed;
    double final_progress;
    GDALRasterBandH *bands; /* the data bands, then the alpha band */
    Writer writer;
    const Warp *node; /* while it is offered */
} DatasetWarp;

/* The struct must not move after any of these three, and doing one again does nothing. This one is
 * quick, and gives `setup` and `bands`. */
void dataset_warp_set_up(DatasetWarp *warp);

/* Also learns stock's chunks. */
void dataset_warp_open(DatasetWarp *warp);

/* The same on several threads, for warps that are set up, are not open and share no source. */
void dataset_warps_open(Job *job, DatasetWarp **warps, int count);

/* For an open one, in a graph of its own or in a mosaic. */
WarpTask dataset_warp_task(DatasetWarp *warp);

/* `repeats` sources are still to come, this one included. */
CPLErr dataset_warp_run(DatasetWarp *warp, double repeats);

void dataset_warp_close(DatasetWarp *warp);
