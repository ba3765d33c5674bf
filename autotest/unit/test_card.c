/* A card's rate of double-precision operations, against NVIDIA's data sheets. */
#include "unit.h"

#include "gdalplugin/backend/cuda_card.h"
#include "gdalplugin/backend/cuda_driver.h"
#include "gdalplugin/support/system.h"

typedef struct {
    int capability, megahertz, multiprocessors, ratio;
    double fused_teraflops;
} Model;

static const Model *model;

static int count_devices(int *count)
{
    *count = 1;
    return 0;
}

static int get_device(int *device, int ordinal)
{
    *device = ordinal;
    return 0;
}

static int get_attribute(int *value, int attribute, int device)
{
    (void)device;
    switch (attribute) {
    case CUDA_ATTRIBUTE_CAPABILITY_MAJOR: *value = model->capability / 10; break;
    case CUDA_ATTRIBUTE_CAPABILITY_MINOR: *value = model->capability % 10; break;
    case CUDA_ATTRIBUTE_CLOCK_KHZ: *value = model->megahertz * 1000; break;
    case CUDA_ATTRIBUTE_MULTIPROCESSORS: *value = model->multiprocessors; break;
    case CUDA_ATTRIBUTE_SINGLE_TO_DOUBLE_RATIO: *value = model->ratio; break;
    default: *value = 0;
    }
    return 0;
}

static int retain_context(void **context, int device)
{
    (void)device;
    *context = &cuda;
    return 0;
}

static void each_family_has_its_own_lanes(void **state)
{
    (void)state;
    static const Model models[] = {
        {75, 1590, 40, 32, 0.254}, /* T4 */
        {80, 1410, 108, 2, 9.7},   /* A100 */
        {86, 1695, 82, 64, 0.556}, /* RTX 3090 */
        {90, 1980, 132, 2, 33.5},  /* H100 */
    };
    cuda = (CudaDriver){.cuDeviceGetCount = count_devices,
                        .cuDeviceGet = get_device,
                        .cuDeviceGetAttribute = get_attribute,
                        .cuDevicePrimaryCtxRetain = retain_context};
    for (model = models; model < models + COUNT_OF(models); model++) {
        Card card;
        const char *why = cuda_card_take(0, 0, &card);
        if (why && strstr(why, "this build needs"))
            continue;
        assert_null(why);
        assert_in_range((int)(2 * card.double_rate / model->fused_teraflops / 1e10), 98, 101);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_family_has_its_own_lanes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
