/* One resolution of a COG: its blocks and those of its mask, in the order that the format asks. */
#pragma once

#include "gdalplugin/io/tiff/image.h"

typedef struct {
    TiffImage image;
    GDALRasterBandH *bands; /* the source's */
} Layer;

typedef struct {
    Layer pixels, mask; /* without a mask, mask.bands is NULL */
    bool sparse;
    int first_block;
} Level;

/* Appends the blocks from `first_block` on. Takes the progress fields from `progress`. */
RunResult level_write(const Level *level, Job *job, const Plan *progress);
