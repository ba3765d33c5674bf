/* Turns VRT bands, and the VRT bands that they read, into one chain. */
#pragma once

#include "gdalplugin/io/read_rule.h"
#include "gdalplugin/vrt/functions/band_note.h"
#include "gdalplugin/vrt/functions/source_element.h"

/* The chain of bands that have notes, read as `type`. Its problem says if it is unusable.
 * NULL if out of memory. GDAL's messages are dropped. */
Chain *chain_of_bands(const GDALRasterBandH *bands, int count, PixelType type, Mode mode);

/* The rest is for the builder's own parts. */

typedef struct {
    Chain *chain;
    Mode mode;
    int depth;
    struct BuiltBand *built;
} Builder;

/* What reading `band` as `type` gives: by its own steps if it can have any, else from GDAL. */
bool build_band(Builder *builder, GDALRasterBandH band, PixelType type, Value *result);

/* The result is of the band's type. */
bool build_own_function(Builder *builder, GDALRasterBandH band, const BandNote *note,
                        Value *result);

/* These return NULL, or why the pixels would not be stock's. They may also set the problem. */
const char *build_stock_expression(Builder *builder, GDALRasterBandH band, const BandNote *note,
                                   PixelType type, Value *result);
const char *build_stock_kernel(Builder *builder, GDALRasterBandH band, const BandNote *note,
                               PixelType type, Value *result);

/* The band's <SourceTransferType>, or 0. */
PixelType stated_transfer_type(const CPLXMLNode *band);

/* The names by which a formula knows the band's sources. NULL if out of memory. */
FormulaInput *source_names(Chain *chain, const CPLXMLNode *band);

/* Fills `terms` and returns it, or returns NULL if the band's dataset has no geotransform. */
const double *band_geotransform(GDALRasterBandH band, double terms[6]);
