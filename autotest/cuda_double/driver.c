/* A libcuda.so.1 for tests, which runs the host form of each kernel and can fail any call.
 *
 * It holds the plugin to a real driver's rules: a context must be current, a forked child may not
 * call, and a download arrives only with a successful wait. Beside the settings in faults.h and
 * memory.h it reads those that docs/testing.md lists.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "autotest/cuda_double/faults.h"
#include "autotest/cuda_double/memory.h"
#include "cuda/kernel.h"
#include "gdalplugin/backend/cuda_driver.h"

#define DECLARE(name, parameters) int name parameters;
CUDA_FUNCTIONS(DECLARE)
#undef DECLARE
/* What the tests and gdal-cuda-check call besides. */
int cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes);
int cuDriverGetVersion(int *version);
int cuDeviceGetName(char *name, int length, int device);
int cuDeviceTotalMem_v2(size_t *bytes, int device);
int cuDeviceComputeCapability(int *major, int *minor, int device);
int cuDevicePrimaryCtxReset_v2(int device);

enum { DEVICE_UNAVAILABLE = 46, NO_DEVICE = 100, INVALID_DEVICE = 101, INVALID_CONTEXT = 201 };
enum { NOT_FOUND = 500, MOST_BLOCK_THREADS = 1024, MOST_DEVICES = 8, DEEPEST_CONTEXT = 64 };

/* A device's primary context. */
typedef struct {
    unsigned long long resets;
} Context;

typedef struct Download {
    struct Download *next;
    void *to;
    size_t bytes;
    char data[];
} Download;

typedef struct {
    Download *first, **end;
} Stream;

typedef struct {
    Stream *stream;
} Event;

extern Kernel *const all_kernels[]; /* ends with NULL */
int cuda_double_device = -1;        /* for tests: the device of the last launch */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic pid_t owner;
static Context contexts[MOST_DEVICES];
static _Thread_local Context *context_stack[DEEPEST_CONTEXT];
static _Thread_local int context_depth;

/* Each call holds the lock from here to its return. */
static int begin(const char *function, bool needs_context)
{
    if (owner && owner != getpid())
        misuse("a call from a process that was forked after cuInit");
    if (needs_context && context_depth == 0)
        misuse("a call without a current context");
    pthread_mutex_lock(&lock);
    return planned_failure(function);
}

static void end(const int *failure)
{
    (void)failure;
    pthread_mutex_unlock(&lock);
}

#define BEGIN(needs_context)                                                                       \
    __attribute__((cleanup(end))) const int failure = begin(__func__, needs_context);              \
    if (failure)                                                                                   \
    return failure

int cuGetErrorName(int error, const char **name)
{
    switch (error) {
    case CUDA_OUT_OF_MEMORY: *name = "CUDA_ERROR_OUT_OF_MEMORY"; return 0;
    case NO_DEVICE: *name = "CUDA_ERROR_NO_DEVICE"; return 0;
    case 209: *name = "CUDA_ERROR_NO_BINARY_FOR_GPU"; return 0;
    case 222: *name = "CUDA_ERROR_UNSUPPORTED_PTX_VERSION"; return 0;
    case 700: *name = "CUDA_ERROR_ILLEGAL_ADDRESS"; return 0;
    case 803: *name = "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"; return 0;
    default: *name = NULL; return 1;
    }
}

/* ---- Devices and contexts ---- */

static int device_count(void)
{
    return (int)setting("CUDA_DOUBLE_DEVICES", 1);
}

/* A device's item of a list such as "90,61", or `fallback`. */
static int device_setting(const char *name, int device, int fallback)
{
    const char *list = getenv(name);
    for (; list && device > 0; device--)
        list = strchr(list, ',') ? strchr(list, ',') + 1 : NULL;
    return list ? (int)strtol(list, NULL, 10) : fallback;
}

static int capability_of(int device)
{
    return device_setting("CUDA_DOUBLE_CAPABILITY", device, 120);
}

static int current_device(void)
{
    return (int)(context_stack[context_depth - 1] - contexts);
}

int cuInit(unsigned flags)
{
    (void)flags;
    BEGIN(false);
    owner = getpid();
    usleep((useconds_t)setting("CUDA_DOUBLE_START_MS", 0) * 1000);
    return device_count() > 0 ? 0 : NO_DEVICE;
}

int cuDeviceGetCount(int *count)
{
    BEGIN(false);
    *count = device_count();
    return 0;
}

int cuDeviceGet(int *device, int ordinal)
{
    BEGIN(false);
    *device = ordinal;
    return ordinal >= 0 && ordinal < device_count() ? 0 : INVALID_DEVICE;
}

/* An H100's speed, and by default a capability that any build has code for. */
int cuDeviceGetAttribute(int *value, int attribute, int device)
{
    BEGIN(false);
    switch (attribute) {
    case CUDA_ATTRIBUTE_CAPABILITY_MAJOR: *value = capability_of(device) / 10; return 0;
    case CUDA_ATTRIBUTE_CAPABILITY_MINOR: *value = capability_of(device) % 10; return 0;
    case CUDA_ATTRIBUTE_KERNEL_EXEC_TIMEOUT:
        *value = device_setting("CUDA_DOUBLE_DISPLAY", device, 0);
        return 0;
    case CUDA_ATTRIBUTE_CLOCK_KHZ: *value = 1980000; return 0;
    case CUDA_ATTRIBUTE_MULTIPROCESSORS: *value = 132; return 0;
    case CUDA_ATTRIBUTE_SINGLE_TO_DOUBLE_RATIO:
        *value = (int)setting("CUDA_DOUBLE_RATIO", 2);
        return 0;
    default: misuse("an attribute that the double does not know");
    }
}

int cuDriverGetVersion(int *version)
{
    *version = (int)setting("CUDA_DOUBLE_VERSION", 13000);
    return 0;
}

int cuDeviceGetName(char *name, int length, int device)
{
    (void)snprintf(name, (size_t)length, "CUDA double %d", device);
    return 0;
}

int cuDeviceTotalMem_v2(size_t *bytes, int device)
{
    (void)device;
    *bytes = device_total_bytes();
    return 0;
}

int cuDeviceComputeCapability(int *major, int *minor, int device)
{
    *major = capability_of(device) / 10;
    *minor = capability_of(device) % 10;
    return 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
    BEGIN(false);
    if (device_setting("CUDA_DOUBLE_HELD", device, 0))
        return DEVICE_UNAVAILABLE;
    *context = &contexts[device];
    return 0;
}

int cuDevicePrimaryCtxReset_v2(int device)
{
    BEGIN(false);
    contexts[device].resets++;
    return 0;
}

int cuCtxGetId(void *context, unsigned long long *id)
{
    BEGIN(false);
    *id = ((const Context *)context)->resets;
    return 0;
}

int cuCtxGetDevice(int *device)
{
    if (context_depth == 0)
        return INVALID_CONTEXT;
    *device = current_device();
    return 0;
}

int cuCtxPushCurrent_v2(void *context)
{
    BEGIN(false);
    if ((uintptr_t)context - (uintptr_t)contexts >= sizeof contexts)
        misuse("pushing what is no context");
    if (context_depth == DEEPEST_CONTEXT)
        misuse("contexts that are pushed and never popped");
    context_stack[context_depth++] = context;
    return 0;
}

/* It pops even if it fails, as the plugin cannot try again. */
int cuCtxPopCurrent_v2(void **context)
{
    __attribute__((cleanup(end))) const int failure = begin(__func__, true);
    *context = context_stack[--context_depth];
    return failure;
}

/* ---- Memory ---- */

int cuMemAlloc_v2(void **memory, size_t bytes)
{
    BEGIN(true);
    *memory = device_allocate(bytes);
    return *memory ? 0 : CUDA_OUT_OF_MEMORY;
}

int cuMemFree_v2(void *memory)
{
    BEGIN(true);
    device_free(memory);
    return 0;
}

int cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes)
{
    BEGIN(true);
    *total_bytes = device_total_bytes();
    *free_bytes = *total_bytes - device_used_bytes();
    return 0;
}

int cuMemHostRegister_v2(void *memory, size_t bytes, unsigned flags)
{
    (void)memory, (void)bytes, (void)flags;
    BEGIN(true);
    return 0;
}

/* ---- Streams ---- */

int cuStreamCreate(void **stream, unsigned flags)
{
    (void)flags;
    BEGIN(true);
    Stream *created = calloc(1, sizeof *created);
    if (!created)
        return CUDA_OUT_OF_MEMORY;
    created->end = &created->first;
    *stream = created;
    return 0;
}

int cuEventCreate(void **event, unsigned flags)
{
    (void)flags;
    BEGIN(true);
    *event = calloc(1, sizeof(Event));
    return *event ? 0 : CUDA_OUT_OF_MEMORY;
}

int cuEventRecord(void *event, void *stream)
{
    BEGIN(true);
    ((Event *)event)->stream = stream;
    return 0;
}

/* A failed wait loses the stream's downloads. */
static int finish(const char *function, Stream *stream)
{
    __attribute__((cleanup(end))) const int failure = begin(function, true);
    while (stream->first) {
        Download *download = stream->first;
        if (!failure)
            memcpy(download->to, download->data, download->bytes);
        stream->first = download->next;
        free(download);
    }
    stream->end = &stream->first;
    return failure;
}

int cuEventSynchronize(void *event)
{
    const long delay = setting("CUDA_DOUBLE_WAIT_MS", 0);
    if (delay)
        usleep((useconds_t)delay * 1000);
    return finish(__func__, ((Event *)event)->stream);
}

int cuStreamSynchronize(void *stream)
{
    return finish(__func__, stream);
}

/* ---- Work ---- */

static void copy_exposed(void *to, const void *from, size_t bytes)
{
    device_expose(true);
    memcpy(to, from, bytes);
    device_expose(false);
}

int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t bytes, void *stream)
{
    (void)stream;
    BEGIN(true);
    device_check(to, bytes);
    copy_exposed(to, from, bytes);
    return 0;
}

int cuMemcpyDtoHAsync_v2(void *to, const void *from, size_t bytes, void *stream)
{
    BEGIN(true);
    device_check(from, bytes);
    Download *download = malloc(sizeof *download + bytes);
    if (!download)
        return CUDA_OUT_OF_MEMORY;
    *download = (Download){.to = to, .bytes = bytes};
    copy_exposed(download->data, from, bytes);
    *((Stream *)stream)->end = download;
    ((Stream *)stream)->end = &download->next;
    return 0;
}

int cuMemcpyDtoDAsync_v2(void *to, const void *from, size_t bytes, void *stream)
{
    (void)stream;
    BEGIN(true);
    device_check(to, bytes);
    device_check(from, bytes);
    copy_exposed(to, from, bytes);
    return 0;
}

int cuMemcpy2DAsync_v2(const CudaCopy2D *copy, void *stream)
{
    (void)stream;
    BEGIN(true);
    const size_t alignment = (size_t)setting("CUDA_DOUBLE_PITCH", 1);
    if (copy->to.pitch % alignment || copy->from.pitch % alignment)
        return CUDA_INVALID_VALUE;
    if (copy->rows == 0 || copy->row_bytes > copy->to.pitch || copy->row_bytes > copy->from.pitch)
        misuse("a 2D copy with no rows, or rows longer than their pitch");
    device_check(copy->to.device, (copy->rows - 1) * copy->to.pitch + copy->row_bytes);
    device_check(copy->from.device, (copy->rows - 1) * copy->from.pitch + copy->row_bytes);
    device_expose(true);
    for (size_t row = 0; row < copy->rows; row++)
        memcpy((char *)copy->to.device + row * copy->to.pitch,
               (const char *)copy->from.device + row * copy->from.pitch, copy->row_bytes);
    device_expose(false);
    return 0;
}

int cuMemsetD8Async(void *to, unsigned char value, size_t bytes, void *stream)
{
    (void)stream;
    BEGIN(true);
    device_check(to, bytes);
    device_expose(true);
    memset(to, value, bytes);
    device_expose(false);
    return 0;
}

int cuModuleLoadData(void **module, const void *image)
{
    (void)image;
    BEGIN(true);
    *module = (void *)all_kernels;
    return 0;
}

int cuModuleGetFunction(void **function, void *module, const char *name)
{
    BEGIN(true);
    Kernel *const *kernel = module;
    while (*kernel && strcmp((*kernel)->name, name) != 0)
        kernel++;
    *function = *kernel;
    return *function ? 0 : NOT_FOUND;
}

int cuLaunchKernel(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   void *stream, void **parameters, void **extra)
{
    (void)shared_bytes, (void)stream, (void)extra;
    BEGIN(true);
    const Window items = *(const Window *)parameters[1];
    const uint64_t threads = (uint64_t)block_x * block_y * block_z;
    if (items.width < 1 || items.height < 1 || threads > MOST_BLOCK_THREADS ||
        threads * grid_x * grid_y * grid_z < (uint64_t)items.width * (uint64_t)items.height)
        misuse("a launch whose grid is empty, too small, or has too large a block");
    cuda_double_device = current_device();
    if (contexts[cuda_double_device].resets)
        misuse("a launch of a function from before the context was reset");
    device_expose(true);
    ((const Kernel *)function)->run_on_host(parameters[0], items);
    device_expose(false);
    return 0;
}
