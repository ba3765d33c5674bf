/* Listens as a VRT source turns a window of the VRT into a read of its own dataset.
 *
 * That tells which part of a copy a resampled read is for, and lets the same source be asked what
 * it will read for the parts to come.
 */
#pragma once

#include "gdalplugin/ops/resample/request.h"

/* Where a read came from. */
typedef struct {
    void *source; /* a VRTSimpleSource; NULL if the VRT was not itself read at full resolution */
    int algorithm;
    Window window; /* of the VRT */
    Geometry read;
    GDALRasterBandH band; /* set if the read was then moved to an overview of this band */
    int level;
    GDALRIOResampleAlg level_algorithm;
} Origin;

/* How many reads this thread's VRT sources have worked out since the last call. */
int source_window_count(void);

/* Whether `read` is what the latest of them worked out. Its source is then still at work. */
bool source_window_origin(const Geometry *read, Origin *origin);

/* When the sources heard so far may cease to exist. */
void source_window_forget(void);

/* The read that the origin's source makes for another window of the VRT. */
Placement source_window_predict(const Origin *origin, Window window);
