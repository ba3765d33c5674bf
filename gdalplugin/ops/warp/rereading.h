/* Foresees how often a run would read the tiles of a source that its cache cannot hold. */
#pragma once

#include "gdalplugin/ops/warp/run.h"

/* For planned units and shared sources, before the lanes start. */
bool rereads_more_than(WarpRun *run, double passes);
