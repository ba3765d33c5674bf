/* Cuts a run's chunks into pieces, and groups those into units. */
#pragma once

#include "gdalplugin/warp/run.h"

/* Fills in the run's pieces and units. False if out of memory. */
bool plan_units(WarpRun *run);
