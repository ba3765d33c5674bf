/* The self-test of resampling, for releases of GDAL that the plugin does not know. */
#pragma once

#include "gdalplugin/job/paths.h"
#include "gdalplugin/job/self_test.h"
#include "gdalplugin/resample/recipe.h"

/* Whether jobs of a method on a type may be taken. Both must be supported ones. */
bool reads_pass_trial(ResampleMethod method, GDALDataType type);

void reads_run_all_trials(void);

/* ---- Shared with overviews. An exercise's kind is a method and a type as one number. ---- */

enum { TRIAL_TYPES = PIXEL_CF16 + 1, TRIAL_KINDS = RESAMPLE_METHOD_COUNT * TRIAL_TYPES };

static inline ResampleMethod trial_method(int kind)
{
    return (ResampleMethod)(kind / TRIAL_TYPES);
}

static inline GDALDataType trial_type(int kind)
{
    return (GDALDataType)(kind % TRIAL_TYPES);
}

bool trial_passes(Path path, SelfTestVerdict verdicts[TRIAL_KINDS], Exercise exercise,
                  ResampleMethod method, GDALDataType type);

/* Each method from `first` on, with the common types. */
void trials_run_all(ResampleMethod first, bool (*passes)(ResampleMethod, GDALDataType));
