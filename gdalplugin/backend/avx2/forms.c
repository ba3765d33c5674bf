#include "gdalplugin/backend/avx2/forms.h"

#include "cuda/resample/resample.h"
#include "cuda/warp/kernels.h"
#include "gdalplugin/support/system.h"

bool cpu_has_avx2(void)
{
    return __builtin_cpu_supports("avx2");
}

static bool is_of_family(const Kernel *kernel, Kernel *const *family)
{
    for (int i = 0; family && i < TYPED_COUNT; i++)
        if (kernel == family[i])
            return true;
    return false;
}

bool avx2_launch(const Kernel *kernel, const void *args, Window items)
{
    static const struct {
        const Kernel *kernel;
        Kernel *const *family;
        Form *form;
    } forms[] = {
        {&warp_nearest, NULL, avx2_warp_nearest},
        {NULL, warp_bilinear, avx2_warp_bilinear},
        {&warp_cubic_3_u8, warp_cubic, avx2_warp_cubic},
        {&warp_cubic_4_u16, NULL, avx2_warp_cubic},
        {NULL, warp_filter, avx2_warp_filter},
        {&warp_find_masked, NULL, avx2_find_masked},
        {&warp_planes, NULL, avx2_planes},
        {&warp_prime_canvas, NULL, avx2_prime_canvas},
        {&warp_store_alpha, NULL, avx2_store_alpha},
        {&resample_nodata_mask, NULL, avx2_nodata_mask},
        {&resample_inspect_mask, NULL, avx2_inspect_mask},
        {&resample_filter_lines, NULL, avx2_filter_lines},
        {&resample_filter_columns, NULL, avx2_filter_columns},
        {&resample_cells, NULL, avx2_average},
    };
    for (int i = 0; i < COUNT_OF(forms); i++)
        if (kernel == forms[i].kernel || is_of_family(kernel, forms[i].family))
            return forms[i].form(kernel, args, items);
    return false;
}
