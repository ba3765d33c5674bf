/* Computes planned overview levels, one pipeline run for each. */
#pragma once

#include "gdalplugin/ops/overview/levels.h"
#include "gdalplugin/ops/resample/task.h"

/* The pixels of all levels. */
uint64_t levels_pixels(const Levels *levels);

/* NULL, or why stock must make these levels. */
const char *levels_unsupported(const Levels *levels);

Estimate levels_estimate(const Levels *levels);

/* Writes and flushes every level. */
RunResult levels_build(Job *job, const Levels *levels, Progress *progress);

/* Whether the plugin would decode or compute the source for each level, where stock does so once.
 */
bool levels_reread_costly_source(const Levels *levels);
