/* What stock computes each overview level from, and in which chunks. */
#pragma once

#include "gdalplugin/ops/resample/band_rules.h"
#include "gdalplugin/ops/resample/layout.h"

/* The arguments of GDALRegenerateOverviewsMultiBand, or of GDALRegenerateOverviewsEx as one band.
 */
typedef struct {
    bool multiband;
    int band_count, level_count;
    const GDALRasterBandH *sources;
    GDALRasterBandH *const *levels; /* by band, then by level */
    const char *resampling;
    GDALProgressFunc progress;
    void *progress_arg;
    char **options;
} OverviewCall;

enum { BASE = -1 };

/* The making of one level. */
typedef struct {
    int level;
    int from;        /* a level, or BASE */
    int nodata_from; /* likewise: whose nodata value is written, and whether a mask is used at all
                      */
    GDALColorTableH palette;
    Window area;
    Layout layout;
} LevelStep;

typedef struct {
    const OverviewCall *call;
    ResampleMethod method;
    LevelStep *steps; /* in stock's order */
    int step_count;
    bool staged; /* refused because GDAL makes a level in a temporary dataset */
} Levels;

GDALRasterBandH level_band(const OverviewCall *call, int band, int level);

/* Whether stock gives the method the band's mask. */
bool uses_mask(ResampleMethod method, GDALRasterBandH band);

/* NULL, or why the call goes to stock. Call levels_free() either way. */
const char *levels_plan(Levels *levels, const OverviewCall *call);
void levels_free(Levels *levels);
