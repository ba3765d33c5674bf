/* Lays bands of one raster over bands of another. */
#pragma once

#include "cuda/paste/sample_map.h"

enum { PASTE_MET_UNKNOWN = 1, PASTE_IS_DOUBTFUL = 2 };

/* The windows of `from` and `mask` are the one that is pasted, in the coordinates of `to`. */
typedef struct {
    Raster from, to;
    Raster mask; /* optional: where its band reads as a zero byte, `to` stays as it is */
    int from_band, to_band, bands, mask_band;
    SampleMap map;
    const void *table;
    unsigned *flags; /* optional */
} PasteArgs;

DECLARE_KERNEL(paste_bands)

typedef struct {
    Raster raster;
    const void *pixel;
} FillArgs;

DECLARE_KERNEL(paste_background)
