/* What a run of `gdal raster tile` asks for, from its arguments and the calls that it makes. */
#pragma once

#include "gdalplugin/ops/tiles/pyramid.h"

typedef struct {
    void *algorithm;
    bool asks_for_alpha; /* before the run, which changes that argument */

    /* Of its latest calls. Only the numbers of the matrices stay valid. */
    TileMatrixLayout matrices[MOST_ZOOMS];
    int matrix_count;
    Ground ground;
    double pixel_height; /* that GDAL suggests for the source */
    bool is_raster_scheme;

    /* What the pyramid points to. */
    GDALColorInterp colours[MOST_TILE_BANDS];
    char **options;
} TileArguments;

/* Sets what pyramid_plan() needs, from the warp of the highest zoom. Returns NULL, or why the
 * plugin cannot give stock's files. Close both in either case. */
const char *tile_arguments_read(TileArguments *arguments, void *operation, Pyramid *pyramid);

void tile_arguments_close(TileArguments *arguments);
