#include "gdalplugin/backend/cuda_context.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "gdalplugin/backend/cuda_card.h"
#include "gdalplugin/backend/cuda_driver.h"
#include "gdalplugin/support/system.h"

/* A mid-range card, until the real one can be asked. */
#define GUESSED_DOUBLE_RATE 2e11

typedef enum { UNSTARTED, STARTING, RUNNING, FAILED, LOST } State;

static _Atomic State state;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t settled = PTHREAD_COND_INITIALIZER;
static char failure[200];
static int wanted_device, current_device;
static Card card;
static unsigned long long context_id;

static const char *create_context(void)
{
    const char *why = CUDA_CALL(cuInit, 0);
    if (why || (why = cuda_card_take(wanted_device, current_device, &card)))
        return why;
    return CUDA_CALL(cuCtxGetId, card.context, &context_id);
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

#define QUEUES "CUDA_DEVICE_MAX_CONNECTIONS"

static bool chose_queues;

/* The driver sets up eight work queues by default, which takes a quarter of its start and stop.
 * Most kernels are too short to gain from more than one. The user's own setting stays. */
void cuda_prefer_quick_start(void)
{
    if (!getenv(QUEUES))
        chose_queues = setenv(QUEUES, "1", 0) == 0;
}

/* Replacing a value leaves the list of variables in place, for other threads that read it. */
void cuda_prefer_overlap(void)
{
    if (chose_queues && state == UNSTARTED)
        (void)setenv(QUEUES, "8", 1);
}

void cuda_start(int device)
{
    State expected = UNSTARTED;
    if (!atomic_compare_exchange_strong(&state, &expected, STARTING))
        return;
    wanted_device = device;
    current_device = cuda_current_device();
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
    return state == RUNNING ? NULL : state == UNSTARTED ? "CUDA was not started" : failure;
}

/* The driver must not be unloaded under a thread that is still starting it. */
__attribute__((destructor)) static void await_start_at_exit(void)
{
    (void)cuda_await_start();
}

static void give_up(const char *why)
{
    pthread_mutex_lock(&lock);
    if (state == RUNNING) {
        (void)snprintf(failure, sizeof failure, "the CUDA context is lost: %s", why);
        state = LOST;
    }
    pthread_mutex_unlock(&lock);
}

/* A reset, as by cudaDeviceReset(), frees all that the plugin holds and gives the context a new id.
 */
static void check_context(void)
{
    unsigned long long id = 0;
    const char *why = cuda_fatal_error();
    if (why || (why = CUDA_CALL(cuCtxGetId, card.context, &id)))
        give_up(why);
    else if (id != context_id)
        give_up("the program has reset it");
}

const char *cuda_unavailable(void)
{
    if (!HAS_GPU_KERNELS)
        return "the plugin was built without nvcc, so it has no GPU kernels";
    if (state == RUNNING)
        check_context();
    return state == FAILED || state == LOST ? failure : cuda_driver_load();
}

bool cuda_is_lost(void)
{
    return state == LOST;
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
    return state == RUNNING && card.double_rate > 0 ? card.double_rate : GUESSED_DOUBLE_RATE;
}

double cuda_multiprocessor_rate(void)
{
    return state == RUNNING && card.double_rate > 0 ? card.double_rate / card.multiprocessors
                                                    : INFINITY;
}

bool cuda_has_watchdog(void)
{
    return state == RUNNING && card.has_watchdog;
}

const char *cuda_enter(void)
{
    const char *why = cuda_await_start();
    return why ? why : CUDA_CALL(cuCtxPushCurrent_v2, card.context);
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
