/* Which source pixels each output column or row takes, and with what weights.
 *
 * The tables are made on the host, with the C library whose sine stock uses too.
 */
#pragma once

#include "gdalplugin/ops/resample/layout.h"

/* A stretch of one axis of a grid. */
typedef struct {
    const Axis *axis;
    Extent output;
    ResampleMethod method;
    int gauss_size;
    bool vertical;
} Stretch;

/* What a stretch's tables will hold. */
typedef struct {
    int first_span, span_count;
    Extent reach;  /* the source pixels that the taps take */
    Extent chunks; /* those of the chunks that they lie in */
    int most_taps;
    int longest_chunk;
    size_t lines; /* the sum of the reaches within each chunk */
} StretchSize;

StretchSize stretch_size(const Stretch *stretch);

/* Fills one Taps for each output pixel, and for convolution `most_taps` weights for each. `halved`
 * is BandRules.guards_overflow. False if a cell lies outside its chunk, where stock's result is
 * undefined. */
bool stretch_fill(const Stretch *stretch, const StretchSize *size, bool halved, Taps *taps,
                  double *weights);

/* Lists the lines that the rows of a convolution need, and points each row at its first. */
void stretch_list_lines(const Stretch *stretch, const StretchSize *size, Taps *rows, Line *lines);
