/* Asks the running GDAL what a source makes of given values, in a small VRT that has the same one.
 * What it does differs with the release, the source's class and three types. */
#pragma once

#include "gdalplugin/vrt/source.h"

enum { PROBE_ROW = 256 };

/* The VRT, for a band of `band_type`. It also tells sources apart. For free(); NULL if out of
 * memory. */
char *probe_text(const VrtSource *source, PixelType band_type);

typedef struct {
    int count; /* of values: whole rows, and at most PROBE_ROW of them */
    double *values, *results;
    uint8_t *fates;        /* a SampleFate for each */
    PixelType source_type; /* as which GDAL reads the source */
} Probe;

/* Reads the VRT as `type`, and fills in the rest from the values, which are of `value_type`. */
bool probe_run(const char *text, PixelType value_type, PixelType type, Probe *probe);
