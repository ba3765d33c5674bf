/* Copies pixels into a GeoTIFF block by block, encoding on all cores. No kernel runs. */
#pragma once

#include "gdalplugin/io/tiff/image.h"

typedef struct {
    TiffImage image;        /* of one plane */
    GDALRasterBandH *bands; /* where its pixels come from */
} Layer;

typedef struct {
    /* Each block of the mask follows that of the pixels. Without a mask, mask.bands is NULL. */
    Layer pixels, mask;
    bool framed;        /* each block, as in a COG */
    bool skips_blanks;  /* leaves out the blocks that hold only nodata */
    const bool *wanted; /* optional, by block */

    /* Set if the bands are the image's own, and the blocks wait in GDAL's cache. */
    void (*drop_from_cache)(const TiffImage *image, int block);
} BlockCopy;

/* `threads` is a NUM_THREADS value, or NULL. Takes the progress fields from `progress`. */
RunResult block_copy_run(const BlockCopy *copy, const char *threads, const Plan *progress);
