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

/* For a band and its mask. */
ReadFreedom read_freedom(GDALRasterBandH band);

/* Whether the band's pixels may be computed on request rather than stored. */
bool band_is_virtual(GDALRasterBandH band);

/* Whether the band comes through a pipe, and so can be read only once and in the file's order. */
bool band_is_streamed(GDALRasterBandH band);

/* Whether two datasets of the driver can decode at the same time. */
bool driver_reads_in_parallel(const char *driver);

/* Whether a mask, which may be NULL, is best read as one more band: that of a VRT is often the
 * alpha band of the file that has the others. */
bool bands_are_read_with_mask(GDALRasterBandH band, GDALRasterBandH mask);
