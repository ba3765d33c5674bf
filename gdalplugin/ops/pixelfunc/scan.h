/* Notices a caller that goes through a raster in small pieces, so that they can be computed in
 * large ones. */
#pragma once

#include "gdalplugin/support/window.h"

/* Starts as zero. */
typedef struct {
    Window first, last; /* requests of the current scan */
    size_t pixels;      /* that it has asked for */
    int left, right;    /* of its rows, once it has begun a second */
} Scan;

void scan_note(Scan *scan, Window request);

/* The last request and those likely to follow. It grows with the scan, to at most `most_pixels`,
 * so a caller that stops has not caused much waste. */
Window scan_ahead(const Scan *scan, Window extent, size_t most_pixels);

/* The same or, if the scan seems to be of the whole raster, all that is left of it. */
Window scan_remainder(const Scan *scan, Window extent, Window ahead);
