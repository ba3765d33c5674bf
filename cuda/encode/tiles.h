/* What a raster's tiles hold, and their rows as PNG gives them to DEFLATE. */
#pragma once

#include "cuda/encode/encode.h"

/* GDAL looks at bytes, whatever the type. */
enum {
    TILE_HAS_DATA = 1,    /* some byte is not 0 */
    TILE_IS_VISIBLE = 2,  /* some byte of the last band is not 0 */
    TILE_SEES_THROUGH = 4 /* some byte of the last band is not 255 */
};

/* A raster that is whole tiles, which are numbered row by row. */
typedef struct {
    Raster raster;
    int width, height;
} TiledRaster;

/* The items are a tile's rows by the tiles. */
typedef struct {
    TiledRaster from;
    unsigned *contents; /* by tile, zero before */
} SurveyArgs;

/* The items are a tile's rows by the blocks. */
typedef struct {
    TiledRaster from;
    const int *tiles; /* by block */
    int bands;        /* the first so many are kept */
    ByteBlocks to;
} PngRowsArgs;

DECLARE_KERNEL(survey_tiles)
DECLARE_KERNEL(filter_png_rows)
