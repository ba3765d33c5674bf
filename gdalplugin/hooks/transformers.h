/* To size its output, gdalwarp has PROJ search its database anew for each source's area. That takes
 * longer than warping a small source, so several threads make those transformers ahead. */
#pragma once

#include "gdalplugin/gdal/api.h"

enum { TRANSFORMERS_AT_ONCE = 256 };

/* The state of a CALL_TRANSFORMERS. Starts as zero, but for the first two. */
typedef struct {
    const GDALDatasetH *sources;
    int count;

    int next;       /* the source that gdalwarp will ask for */
    double seconds; /* that the last one took on this thread */
    int first, end; /* the sources that `made` is for */
    char **options, **settings;
    void *made[TRANSFORMERS_AT_ONCE];
} TransformersAhead;

/* Frees those that gdalwarp has not taken. */
void transformers_ahead_close(TransformersAhead *ahead);
