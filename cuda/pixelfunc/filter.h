/* Kernels that reduce a list of weighted neighbours to one value. */
#pragma once

#include "cuda/pixelfunc/operand.h"

typedef struct {
    int dx, dy;
    double weight;
} Tap;

typedef enum {
    /* For pixelfunc_sum. */
    FILTER_SUM,
    FILTER_MEAN,      /* divided by the weights that took part */
    FILTER_MAGNITUDE, /* of the sums of the two halves of the list */

    /* For pixelfunc_statistic, over value times weight. */
    FILTER_MIN,
    FILTER_MAX,
    FILTER_RANGE,
    FILTER_MEDIAN,
    FILTER_MODE, /* the value that first reaches the highest count */
    FILTER_VARIANCE,
    FILTER_STDDEV,
    FILTER_RUNNING_STDDEV, /* by Welford's updates, for GDAL's last bit */
} Reduction;

typedef struct {
    double nodata;     /* left out as a neighbour, kept as the centre; NaN for none */
    bool skips_nan;    /* NaN neighbours are left out */
    bool nan_is_void;  /* a NaN centre, or a NaN neighbour not left out, gives NaN */
    double if_nothing; /* the result when there is nothing to average or to choose from */
} GapRule;

typedef struct {
    Raster plane; /* holds every tap of every pixel of the target */
    const Tap *taps;
    int tap_count;
    Reduction reduction;
    GapRule gaps;
    Target to;
} FilterArgs;

DECLARE_KERNEL(pixelfunc_sum)
DECLARE_KERNEL(pixelfunc_statistic)
