#include "gdalplugin/backend/cuda_card.h"

#include <stdio.h>
#include <unistd.h>

#include "gdalplugin/backend/backend.h"
#include "gdalplugin/backend/cuda_driver.h"

enum { MAJOR, MINOR, KHZ, MULTIPROCESSORS, RATIO, WATCHDOG, ATTRIBUTE_COUNT };

int cuda_current_device(void)
{
    int device = ANY_DEVICE;
    return cuda.cuCtxGetDevice(&device) == 0 ? device : ANY_DEVICE;
}

static const char *read_attributes(int device, int values[ATTRIBUTE_COUNT])
{
    static const int attributes[ATTRIBUTE_COUNT] = {
        [MAJOR] = CUDA_ATTRIBUTE_CAPABILITY_MAJOR,
        [MINOR] = CUDA_ATTRIBUTE_CAPABILITY_MINOR,
        [KHZ] = CUDA_ATTRIBUTE_CLOCK_KHZ,
        [MULTIPROCESSORS] = CUDA_ATTRIBUTE_MULTIPROCESSORS,
        [RATIO] = CUDA_ATTRIBUTE_SINGLE_TO_DOUBLE_RATIO,
        [WATCHDOG] = CUDA_ATTRIBUTE_KERNEL_EXEC_TIMEOUT,
    };
    const char *why = NULL;
    for (int i = 0; i < ATTRIBUTE_COUNT && !why; i++)
        why = CUDA_CALL(cuDeviceGetAttribute, &values[i], attributes[i], device);
    return why;
}

/* Without fused operations. The lanes are the programming guide's single-precision results for each
 * clock cycle and multiprocessor. */
static double double_rate_of(const int values[ATTRIBUTE_COUNT])
{
    const int capability = values[MAJOR] * 10 + values[MINOR];
    const int lanes = capability == 60 || (capability >= 70 && capability <= 80) ? 64 : 128;
    return values[RATIO] > 0 ? values[KHZ] * 1e3 * values[MULTIPROCESSORS] * lanes / values[RATIO]
                             : 0;
}

/* Leaves the context NULL, and returns NULL, for a display's card that is not wanted. */
static const char *try_card(int ordinal, bool takes_display, Card *card)
{
    static char too_old[128];
    int device = 0;
    int values[ATTRIBUTE_COUNT] = {0};
    const char *why = CUDA_CALL(cuDeviceGet, &device, ordinal);
    if (why || (why = read_attributes(device, values)))
        return why;
    if (values[MAJOR] * 10 + values[MINOR] < OLDEST_CAPABILITY) {
        (void)snprintf(too_old, sizeof too_old,
                       "GPU %d has compute capability %d.%d, and this build needs %d.%d", ordinal,
                       values[MAJOR], values[MINOR], OLDEST_CAPABILITY / 10,
                       OLDEST_CAPABILITY % 10);
        return too_old;
    }
    if (values[WATCHDOG] && !takes_display)
        return NULL;
    void *context = NULL;
    why = CUDA_CALL(cuDevicePrimaryCtxRetain, &context, device);
    if (!why)
        *card =
            (Card){context, double_rate_of(values), values[MULTIPROCESSORS], values[WATCHDOG] != 0};
    return why;
}

/* Process ids that step by the same amount must not all fall on one device. */
static int device_by_process(int count)
{
    const uint64_t scattered = (uint32_t)((uint32_t)getpid() * 2654435769U);
    return (int)(scattered * (unsigned)count >> 32);
}

static const char *take_any(int current, int count, Card *card)
{
    const char *failure = current == ANY_DEVICE ? NULL : try_card(current, true, card);
    bool passed_over = true;
    for (int round = 0; round < 2 && passed_over; round++) {
        passed_over = false;
        for (int i = 0; i < count && !card->context; i++) {
            const char *why = try_card((device_by_process(count) + i) % count, round == 1, card);
            passed_over |= !why && !card->context;
            failure = why ? why : failure;
        }
    }
    return card->context ? NULL : failure;
}

const char *cuda_card_take(int wanted, int current, Card *card)
{
    static char no_such_device[80];
    int count = 0;
    const char *why = CUDA_CALL(cuDeviceGetCount, &count);
    *card = (Card){0};
    if (why || count < 1)
        return why ? why : "no GPU is visible";
    if (wanted >= count) {
        (void)snprintf(no_such_device, sizeof no_such_device,
                       "GDAL_CUDA_DEVICE=%d, but the visible devices are 0 to %d", wanted,
                       count - 1);
        return no_such_device;
    }
    return wanted == ANY_DEVICE ? take_any(current, count, card) : try_card(wanted, true, card);
}
