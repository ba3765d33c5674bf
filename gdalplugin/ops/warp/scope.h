/* The larger request that a warp on this thread is a part of. GDAL asks in pieces, but whether
 * the GPU pays, and what is worth computing ahead, depends on the whole. */
#pragma once

#include "gdalplugin/io/sink.h"
#include "gdalplugin/ops/warp/operation.h"

/* How many sources of the current gdalwarp are still to come, the current one included. */
int mosaic_sources_left(void);
void mosaic_source_done(void);

/* How many it has in all; 0 outside gdalwarp, whose own flush ends each warp. */
int mosaic_sources(void);

/* Whether they differ in their number of data bands. */
bool mosaic_is_mixed(void);

/* The size of the raster that is being copied, or 0. */
double pixels_being_copied(void);

/* Blocks of a warped VRT that were computed ahead. */
typedef struct {
    const void *operation;
    HostBuffer pixels; /* the data bands, then alpha */
    bool declined;     /* stock is to compute the area's blocks, and that is in the report */
} BlocksAhead;

/* A read that GDAL serves block by block. The source cannot change while it lasts. */
typedef struct ReadScope {
    struct ReadScope *outer;
    GDALDatasetH dataset;
    Window window;
    BlocksAhead ahead;
} ReadScope;

/* The outermost such read of `dataset` that touches `block`, or NULL. */
ReadScope *read_scope_of(GDALDatasetH dataset, Window block);

/* After the hooks were set. */
void warp_scope_register(void);
