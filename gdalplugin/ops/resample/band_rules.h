/* Stock's rules for one band: its work type, and what becomes of nodata, NBITS and palettes. */
#pragma once

#include "gdalplugin/ops/resample/method.h"

/* What stock tells its resampling function. */
typedef struct {
    ResampleMethod method;
    PixelType source, result;
    GDALRasterBandH nodata_from; /* NULL for no nodata value */
    GDALRasterBandH nbits_from;
    GDALColorTableH palette;
    bool propagates_nodata;
} BandFacts;

/* The type in which stock holds the source. */
PixelType work_type(ResampleMethod method, PixelType source);

/* NULL if the kernels give stock's pixels; otherwise why not. */
const char *band_rules_unsupported(const BandFacts *facts);

/* NULL if a result of NaN is stored in that type as stock does it. */
const char *why_nan_differs(PixelType result);

BandRules band_rules_make(const BandFacts *facts);

/* Whether the method blends the colours of the palette, not its indices. */
bool band_rules_uses_palette(const BandFacts *facts);

/* For free(). NULL if out of memory. */
PaletteEntry *band_rules_palette(const BandFacts *facts, int *size);
