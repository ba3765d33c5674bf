/* An output whose tiles are each a PNG, JPEG or WEBP image: one zoom of a folder or a database. */
#pragma once

#include "cuda/encode/tiles.h"
#include "gdalplugin/io/bytes.h"
#include "gdalplugin/pipeline/pipeline.h"
#include "gdalplugin/support/window.h"

enum { MOST_TILE_BANDS = 4 };

/* A band that is not the raster's: all 0, or 255 within the set's extent and 0 outside. */
enum { BAND_OF_ZEROS = -1, BAND_OF_EXTENT = -2 };

/* What GDAL would ask of a driver for one tile. */
typedef struct {
    const char *driver;
    char **options;
    int bands;                      /* none if the tile is left out */
    int from[MOST_TILE_BANDS];      /* the raster's bands, counted from 0 */
    const GDALColorInterp *colours; /* optional */
    const double *nodata;           /* optional */
    GDALColorTableH palette;        /* optional */
} TileFormat;

/* The first member of its owner's state. Lanes call the functions at the same time. */
typedef struct TileSet {
    Tiling grid;   /* whole tiles, counted from the corner of its area */
    Window extent; /* of the raster */

    /* `content` is of TILE_HAS_DATA and its fellows. */
    TileFormat (*choose_format)(const struct TileSet *set, Window tile, unsigned content);

    /* Takes the image's memory, and may fail the lane. */
    void (*store)(const struct TileSet *set, Lane *lane, Window tile, Bytes image);

    /* Optional: called in its place for a tile that is left out. */
    void (*leave_out)(const struct TileSet *set, Window tile);
} TileSet;

/* Encodes and stores each tile that the raster meets. What the raster lacks of them is 0. */
bool tile_set_write(const TileSet *set, Lane *lane, const Raster *raster);

/* Whether a driver's options leave a PNG's pixels as they are, and ask for no more than the default
 * effort. */
bool png_options_are_plain(char **options);

/* Of encoding so many bytes of pixels, with stock on one thread. */
Estimate tiles_estimate(const char *driver, char **options, const Options *own, double bytes);

/* Of that, for decoding them. */
#define DECODING_SHARE 0.15
