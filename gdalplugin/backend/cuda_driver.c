#include "gdalplugin/backend/cuda_driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>

CudaDriver cuda;
static char load_failure[160];
static const char *_Atomic fatal_error;

static void resolve(void *library, const char *name, void **slot)
{
    *slot = dlsym(library, name);
    if (!*slot)
        (void)snprintf(load_failure, sizeof load_failure,
                       "the NVIDIA driver is too old: it lacks %s", name);
}

static void load(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        (void)snprintf(load_failure, sizeof load_failure, "no NVIDIA driver (%s)", dlerror());
        return;
    }
#define RESOLVE(name, parameters) resolve(library, #name, (void **)&cuda.name);
    CUDA_FUNCTIONS(RESOLVE)
#undef RESOLVE
}

const char *cuda_driver_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return load_failure[0] ? load_failure : NULL;
}

static const char *advice_for(int result)
{
    switch (result) {
    case 100: return " (no GPU is visible)";
    case 46: return " (another process has the card to itself)";
    case 702: return " (a display's watchdog ended a kernel)";
    case 35:
    case 200:
    case 222:
    case 803: return " (the NVIDIA driver may be too old for this build)";
    case 209: return " (this build has no code for the card)";
    default: return "";
    }
}

/* Those of which cuda.h says that all further work will return the same error, and a destroyed
 * context. */
static bool is_fatal(int result)
{
    return result == 214 || result == 226 || result == 700 || result == 702 || result == 709 ||
           result == 710 || (result >= 714 && result <= 719) || result == 721 || result == 911;
}

static void note_fatal_error(const char *description)
{
    static atomic_flag noted = ATOMIC_FLAG_INIT;
    static char first[160];
    if (atomic_flag_test_and_set(&noted))
        return;
    (void)snprintf(first, sizeof first, "%s", description);
    fatal_error = first;
}

const char *cuda_fatal_error(void)
{
    return fatal_error;
}

const char *cuda_check(const char *call, int result)
{
    static _Thread_local char description[160];
    if (result == 0)
        return NULL;
    const char *name = NULL;
    if (cuda.cuGetErrorName(result, &name) != 0 || !name)
        name = "an unknown error";
    (void)snprintf(description, sizeof description, "%s failed with %s%s", call, name,
                   advice_for(result));
    if (is_fatal(result))
        note_fatal_error(description);
    return description;
}
