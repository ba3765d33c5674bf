/* What a reader must know about virtual datasets. */
#pragma once

#include "gdalplugin/gdal/api.h"

/* A virtual band that is known to pass on the pixels of a stored one, which is quicker to read. */
typedef struct {
    GDALRasterBandH band, original;
} BandAlias;

/* For this thread, until the next call. The array must last as long. The originals are Byte bands
 * of one dataset. */
void band_aliases_set(const BandAlias *aliases, int count);

/* The band itself, unless it is an alias. */
GDALRasterBandH band_original(GDALRasterBandH band);

/* Whether these are two different aliases, so that one read serves both. */
bool bands_are_stored_together(GDALRasterBandH a, GDALRasterBandH b);

/* Whether the band's pixels may be computed on request rather than stored. */
bool band_is_virtual(GDALRasterBandH band);

/* Whether a pixel's value may depend on the window in which it is read, as in a VRT that warps or
 * resamples. */
bool band_depends_on_window(GDALRasterBandH band);

/* Whether reading it as a wider type may give values that its own type cannot hold, as in a VRT
 * that scales. */
bool band_depends_on_type(GDALRasterBandH band);

/* The XML of a VRT, which the dataset owns. NULL if it cannot be had safely. */
const char *vrt_text(GDALDatasetH dataset);

/* Whether the dataset is a VRT in which each band is nothing but one resampled source. */
bool vrt_only_resamples(GDALDatasetH dataset);
