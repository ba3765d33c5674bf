/* The two ways in which stock cuts an overview level: strips of the source, or tiles of the level.
 *
 * Each function that returns text returns NULL, or why the call goes to stock.
 */
#pragma once

#include "gdalplugin/io/inspect.h"
#include "gdalplugin/ops/resample/layout.h"
#include "gdalplugin/support/window.h"

typedef struct {
    GDALRasterBandH source, target;
    int radius;
    int64_t pixel_bytes; /* of all bands, in the work type */
    char **options;
} Chunking;

/* The larger of the two axes' ratios, as a whole number. */
int shrink_factor(GDALRasterBandH source, GDALRasterBandH target);

typedef struct {
    int64_t height, margin;
    bool too_large; /* so stock looks for another way */
} Strips;

/* `factor` is the largest among the levels that stock makes from the same strips. */
const char *choose_strips(Strips *strips, const Chunking *chunking, int factor);
const char *lay_out_strips(Layout *layout, const Chunking *chunking, const Strips *strips);

extern const char STAGED_BY_GDAL[];

/* The part of the target that the options ask for, by a window of the full-resolution `image`. */
Window window_to_refresh(const Chunking *chunking, Window image);
const char *lay_out_tiles(Layout *layout, const Chunking *chunking, Window area);
