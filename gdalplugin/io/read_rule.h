/* How a source may be read. Every operation asks here, and whatever is not known to be safe is read
 * as stock reads it. */
#pragma once

#include "gdalplugin/io/inspect.h"

/* From the most freedom to the least. */
typedef enum {
    READ_FREELY,           /* any window, in any order */
    READ_TOP_DOWN,         /* going back, or skipping rows, makes the decoder start again */
    READ_IN_STOCKS_PIECES, /* the pixels are fixed, but other pieces may cost many times as much */
    READ_AS_STOCK,         /* the pixels may depend on the window or the type that is asked for */
} ReadFreedom;

typedef struct {
    ReadFreedom freedom;
    Window block; /* the least that is decoded at once; for a mosaic, of its files */
} ReadRule;

/* For a band, and its mask, that stock reads as `type`. For a VRT this takes time in proportion to
 * its sources. */
ReadRule read_rule(GDALRasterBandH band, PixelType type);

/* The same for a job that reads only `window`. A small one is not worth that time. */
ReadRule read_rule_for(GDALRasterBandH band, PixelType type, Window window);

/* Whether the band's pixels may be computed on request rather than stored. */
bool band_is_virtual(GDALRasterBandH band);
