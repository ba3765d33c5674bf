/* Cuts a run's chunks into pieces, and groups those into units. */
#pragma once

#include "gdalplugin/ops/warp/run.h"

typedef enum {
    UNITS_OF_BLOCKS, /* whole blocks of the sink, whatever the chunks */
    UNITS_BY_CHUNK,  /* one piece each, and one chunk after the other */
} UnitOrder;

/* Replaces any earlier plan. False if out of memory. */
bool plan_units(WarpRun *run, UnitOrder order);
