/* Tiny warps compared with stock, for what a version number does not tell. */
#pragma once

#include "cuda/warp/args.h"

/* False if an unknown release gives other pixels for this method. */
bool warp_method_is_trusted(WarpMethod method);

void warp_run_self_tests(void);

/* The order in which single-precision cubic adds its columns depends on how GDAL was compiled.
 * False if neither known order gives this build's pixels. */
bool find_float_cubic_order(bool *adjacent);
