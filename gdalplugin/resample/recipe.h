/* Stock's rules for one band: its work type, and what becomes of nodata, NBITS and palettes. */
#pragma once

#include "gdalplugin/resample/method.h"

/* What stock tells its resampling function. */
typedef struct {
    ResampleMethod method;
    PixelType source, result;
    GDALRasterBandH nodata_from; /* NULL for no nodata value */
    GDALRasterBandH nbits_from;
    GDALColorTableH palette;
    bool propagates_nodata;
} Ingredients;

/* The type in which stock holds the source. */
PixelType work_type(ResampleMethod method, PixelType source);

/* NULL if the kernels give stock's pixels; otherwise why not. */
const char *recipe_unsupported(const Ingredients *ingredients);

Recipe recipe_make(const Ingredients *ingredients);

/* Whether the method blends the colours of the palette, not its indices. */
bool recipe_uses_palette(const Ingredients *ingredients);

/* For free(). NULL if out of memory. */
PaletteEntry *recipe_palette(const Ingredients *ingredients, int *size);

/* 0 if the band has none. */
int band_nbits(GDALRasterBandH band);
