/* The host's AVX2 forms of the common kernels.
 *
 * A form computes several items at once, each with the operations of its kernel in cuda/, in the
 * same order. It takes the usual case only. Items at an edge, under a mask or near nodata go to the
 * kernel itself.
 */
#pragma once

#include "cuda/pixel.h"

bool cpu_has_avx2(void);

static inline bool type_has_forms(PixelType type)
{
    return type == PIXEL_U8 || type == PIXEL_U16 || type == PIXEL_I16 || type == PIXEL_F32;
}

/* False, with nothing done, if there is no form for this kernel and these arguments. */
bool avx2_launch(const Kernel *kernel, const void *args, Window items);

/* As avx2_launch(). */
typedef bool Form(const Kernel *kernel, const void *args, Window items);

Form avx2_warp_nearest, avx2_warp_bilinear, avx2_warp_cubic, avx2_warp_filter;
Form avx2_find_masked, avx2_planes, avx2_prime_canvas, avx2_store_alpha;
Form avx2_nodata_mask, avx2_inspect_mask;
Form avx2_filter_lines, avx2_filter_columns, avx2_average;
