/* The self-test of resampling, for releases of GDAL that the plugin does not know. */
#pragma once

#include "gdalplugin/job/paths.h"
#include "gdalplugin/job/self_test.h"
#include "gdalplugin/ops/resample/band_rules.h"

/* Whether jobs of a method on a type may be taken. Both must be supported ones. */
bool reads_pass_self_test(ResampleMethod method, GDALDataType type);

void reads_run_self_tests(void);

/* ---- Shared with overviews. A test's kind is a method and a type as one number. ---- */

enum { TESTED_TYPES = PIXEL_CF16 + 1, TESTED_KINDS = RESAMPLE_METHOD_COUNT * TESTED_TYPES };

static inline ResampleMethod tested_method(int kind)
{
    return (ResampleMethod)(kind / TESTED_TYPES);
}

static inline GDALDataType tested_type(int kind)
{
    return (GDALDataType)(kind % TESTED_TYPES);
}

bool method_passes_self_test(Path path, SelfTestVerdict verdicts[TESTED_KINDS], SelfTest test,
                             ResampleMethod method, GDALDataType type);

/* Each method from `first` on, with the common types. */
void self_test_each_method(ResampleMethod first, bool (*passes)(ResampleMethod, GDALDataType));
