/* The self-test of overviews, for releases of GDAL that the plugin does not know. */
#pragma once

#include "gdalplugin/ops/resample/band_rules.h"

/* Whether jobs of a method on a type may be taken. Both must be supported ones. */
bool overviews_pass_self_test(ResampleMethod method, GDALDataType type);

void overviews_run_self_tests(void);
