/* The self-test of resampling, for releases of GDAL that the plugin does not know. */
#pragma once

#include "gdalplugin/resample/recipe.h"

/* Whether jobs of a method on a type may be taken. Both must be supported ones. */
bool reads_pass_trial(ResampleMethod method, GDALDataType type);

/* A kind of job for self_test_passes(): a method and a type as one number. */
enum { TRIAL_TYPES = PIXEL_CF16 + 1, TRIAL_KINDS = RESAMPLE_METHOD_COUNT * TRIAL_TYPES };

static inline int trial_kind(ResampleMethod method, GDALDataType type)
{
    return (int)method * TRIAL_TYPES + (int)type;
}

/* A MEM dataset of noise, or NULL. With `holes`, it has a nodata value and uses it. */
GDALDatasetH trial_dataset(int kind, int width, int height, int bands, bool holes);
