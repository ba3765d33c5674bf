/* Serves a caller that goes through a raster in small windows, from a job that computes many. Each
 * window is computed as stock would compute it alone, so a wrong guess costs only time. */
#pragma once

#include "gdalplugin/engine/offer.h"
#include "gdalplugin/support/host_budget.h"

#define LOOK_AHEAD_BYTES (HOST_BUDGET_BYTES / 5)

/* For one list of bands and one type, while their pixels cannot change. */
typedef struct {
    /* The owner sets these; the rest starts as zero. */
    Window extent;
    size_t most_bytes;
    bool is_of_whole; /* a caller that starts in the corner will go through all of the raster */
    bool any_window;  /* the pixels do not depend on the window */
    Tiling expected;  /* optional: the windows that are certain to be asked for */

    Window first, last; /* requests of the current scan */
    size_t pixels;      /* that it has asked for */
    int left, right;    /* of its rows, once it has begun a second */
    HostBuffer held;
    Tiling held_windows;
    Window declined;
    bool was_judged;
} LookAhead;

/* offer_run() for a read, whose buffer is set. */
CPLErr look_ahead_serve(LookAhead *ahead, Offer *offer);

/* Frees the pixels that it holds. */
void look_ahead_drop(LookAhead *ahead);
