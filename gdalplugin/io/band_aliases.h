/* Virtual bands that a reader may see through. */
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
