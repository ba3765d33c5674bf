#include "gdalplugin/backend/cuda_context.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "gdalplugin/backend/cuda_driver.h"
#include "gdalplugin/support/system.h"

/* A mid-range card, until the real one can be asked. */
#define GUESSED_DOUBLE_RATE 2e11

typedef enum { UNSTARTED, STARTING, RUNNING, FAILED } State;

static _Atomic State state;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t settled = PTHREAD_COND_INITIALIZER;
static char failure[200];
static int wanted_device;
static void *context;
static double double_rate;

static const char *read_double_rate(int device)
{
    int khz = 0;
    int multiprocessors = 0;
    int ratio = 0;
    const char *why = CUDA_CALL(cuDeviceGetAttribute, &khz, CUDA_ATTRIBUTE_CLOCK_KHZ, device);
    if (!why)
        why = CUDA_CALL(cuDeviceGetAttribute, &multiprocessors, CUDA_ATTRIBUTE_MULTIPROCESSORS,
                        device);
    if (!why)
        why =
            CUDA_CALL(cuDeviceGetAttribute, &ratio, CUDA_ATTRIBUTE_SINGLE_TO_DOUBLE_RATIO, device);
    /* 128 single-precision lanes a multiprocessor, and no fused operations. */
    double_rate = khz > 0 && multiprocessors > 0 && ratio > 0
                      ? khz * 1e3 * multiprocessors * 128 / ratio
                      : GUESSED_DOUBLE_RATE;
    return why;
}

/* The primary context is the one that other CUDA users in the process, such as PyTorch, share. */
static const char *create_context(void)
{
    static char no_such_device[80];
    int count = 0;
    int device = 0;
    const char *why = CUDA_CALL(cuInit, 0);
    if (why || (why = CUDA_CALL(cuDeviceGetCount, &count)))
        return why;
    if (count < 1)
        return "no GPU is visible";
    if (wanted_device >= count) {
        (void)snprintf(no_such_device, sizeof no_such_device,
                       "GDAL_CUDA_DEVICE=%d, but the visible devices are 0 to %d", wanted_device,
                       count - 1);
        return no_such_device;
    }
    /* Process ids that step by the same amount must not all fall on one device. */
    const uint64_t scattered = (uint32_t)((uint32_t)getpid() * 2654435769U);
    const int ordinal =
        wanted_device >= 0 ? wanted_device : (int)(scattered * (unsigned)count >> 32);
    if ((why = CUDA_CALL(cuDeviceGet, &device, ordinal)) || (why = read_double_rate(device)))
        return why;
    return CUDA_CALL(cuDevicePrimaryCtxRetain, &context, device);
}

static void *start(void *unused)
{
    (void)unused;
    const char *why = create_context();
    pthread_mutex_lock(&lock);
    if (why)
        (void)snprintf(failure, sizeof failure, "%s", why);
    state = why ? FAILED : RUNNING;
    pthread_cond_broadcast(&settled);
    pthread_mutex_unlock(&lock);
    return NULL;
}

static void disown_in_child(void)
{
    (void)snprintf(failure, sizeof failure,
                   "CUDA cannot be used in a process forked after its start");
    state = FAILED;
}

/* The driver sets up eight work queues by default, which takes a quarter of its start and stop.
 * Our kernels are too short to gain from more than one. The user's own setting stays. */
void cuda_prefer_quick_start(void)
{
    (void)setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 0);
}

void cuda_start(int device)
{
    State expected = UNSTARTED;
    if (!atomic_compare_exchange_strong(&state, &expected, STARTING))
        return;
    wanted_device = device;
    pthread_atfork(NULL, NULL, disown_in_child);
    pthread_t thread;
    if (start_thread(&thread, start, NULL))
        pthread_detach(thread);
    else
        start(NULL);
}

const char *cuda_await_start(void)
{
    if (state == STARTING) {
        pthread_mutex_lock(&lock);
        while (state == STARTING)
            pthread_cond_wait(&settled, &lock);
        pthread_mutex_unlock(&lock);
    }
    return state == RUNNING ? NULL : state == FAILED ? failure : "CUDA was not started";
}

/* The driver must not be unloaded under a thread that is still starting it. */
__attribute__((destructor)) static void await_start_at_exit(void)
{
    (void)cuda_await_start();
}

const char *cuda_unavailable(void)
{
    if (!HAS_GPU_KERNELS)
        return "the plugin was built without nvcc, so it has no GPU kernels";
    return state == FAILED ? failure : cuda_driver_load();
}

bool cuda_is_starting(void)
{
    return state == STARTING;
}

bool cuda_was_started(void)
{
    return state != UNSTARTED;
}

double cuda_double_rate(void)
{
    return state == RUNNING ? double_rate : GUESSED_DOUBLE_RATE;
}

const char *cuda_enter(void)
{
    const char *why = cuda_await_start();
    return why ? why : CUDA_CALL(cuCtxPushCurrent_v2, context);
}

void cuda_leave(void)
{
    void *popped = NULL;
    (void)cuda.cuCtxPopCurrent_v2(&popped);
}

const char *cuda_function(Kernel *kernel, void **function)
{
    *function = __atomic_load_n(&kernel->loaded, __ATOMIC_ACQUIRE);
    if (*function)
        return NULL;
    KernelModule *module = kernel->module;
    void *loaded = NULL;
    const char *why = NULL;
    pthread_mutex_lock(&lock);
    if (!module->loaded && !(why = CUDA_CALL(cuModuleLoadData, &loaded, module->image)))
        module->loaded = loaded;
    if (!why && !(why = CUDA_CALL(cuModuleGetFunction, function, module->loaded, kernel->name)))
        __atomic_store_n(&kernel->loaded, *function, __ATOMIC_RELEASE);
    pthread_mutex_unlock(&lock);
    return why;
}
