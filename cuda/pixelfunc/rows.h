/* Kernels in which a pixel depends on its whole row. Each adds from left to right. */
#pragma once

#include "cuda/pixelfunc/operand.h"

/* An item is a row: x counts the target's rows. The operand starts at column 0. */
typedef struct {
    Operand from;
    Target to;
    bool skips_nan;
} RowScanArgs;

DECLARE_KERNEL(pixelfunc_row_scan)

/* Pixel (x, y) of the plane becomes pixel (y, x) of the operand. */
typedef struct {
    Operand from;
    Raster plane;
} TransposeArgs;

DECLARE_KERNEL(pixelfunc_transpose)

/* For each pixel (x, y) of `part`, the sum over k of values(k, y) * weights(x, k). */
typedef struct {
    Raster values;  /* a plane of whole rows */
    Raster weights; /* a plane; without samples, every weight is 1 */
    Window part;
    Target to;
    bool skips_nan;
} RowProductArgs;

DECLARE_KERNEL(pixelfunc_row_product)
