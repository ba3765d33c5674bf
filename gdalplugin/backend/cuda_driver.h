/* The part of the CUDA driver API that the plugin uses, loaded on first need.
 *
 * It is declared here so that building needs no toolkit and loading needs no driver. Handles and
 * device addresses are pointers, which is what they are in the 64-bit ABI.
 */
#pragma once

#include <stddef.h>

enum {
    CUDA_INVALID_VALUE = 1,
    CUDA_OUT_OF_MEMORY = 2,
    CUDA_MEMORY_DEVICE = 2,
    CUDA_STREAM_NON_BLOCKING = 1,
    CUDA_EVENT_BLOCKING_SYNC = 1,
    CUDA_EVENT_DISABLE_TIMING = 2,
    CUDA_ATTRIBUTE_CLOCK_KHZ = 13,
    CUDA_ATTRIBUTE_MULTIPROCESSORS = 16,
    CUDA_ATTRIBUTE_KERNEL_EXEC_TIMEOUT = 17,
    CUDA_ATTRIBUTE_CAPABILITY_MAJOR = 75,
    CUDA_ATTRIBUTE_CAPABILITY_MINOR = 76,
    CUDA_ATTRIBUTE_SINGLE_TO_DOUBLE_RATIO = 87,
};

typedef struct {
    size_t x_bytes, y;
    int memory_type;
    const void *host;
    const void *device;
    void *array;
    size_t pitch;
} CudaCopySide;

typedef struct {
    CudaCopySide from, to;
    size_t row_bytes, rows;
} CudaCopy2D;

#define CUDA_FUNCTIONS(X)                                                                          \
    X(cuGetErrorName, (int error, const char **name))                                              \
    X(cuInit, (unsigned flags))                                                                    \
    X(cuDeviceGetCount, (int *count))                                                              \
    X(cuDeviceGet, (int *device, int ordinal))                                                     \
    X(cuDeviceGetAttribute, (int *value, int attribute, int device))                               \
    X(cuDevicePrimaryCtxRetain, (void **context, int device))                                      \
    X(cuCtxGetDevice, (int *device))                                                               \
    X(cuCtxGetId, (void *context, unsigned long long *id))                                         \
    X(cuCtxPushCurrent_v2, (void *context))                                                        \
    X(cuCtxPopCurrent_v2, (void **context))                                                        \
    X(cuModuleLoadData, (void **module, const void *image))                                        \
    X(cuModuleGetFunction, (void **function, void *module, const char *name))                      \
    X(cuMemAlloc_v2, (void **memory, size_t bytes))                                                \
    X(cuMemFree_v2, (void *memory))                                                                \
    X(cuMemHostRegister_v2, (void *memory, size_t bytes, unsigned flags))                          \
    X(cuStreamCreate, (void **stream, unsigned flags))                                             \
    X(cuEventCreate, (void **event, unsigned flags))                                               \
    X(cuEventRecord, (void *event, void *stream))                                                  \
    X(cuEventSynchronize, (void *event))                                                           \
    X(cuStreamSynchronize, (void *stream))                                                         \
    X(cuMemcpyHtoDAsync_v2, (void *to, const void *from, size_t bytes, void *stream))              \
    X(cuMemcpyDtoHAsync_v2, (void *to, const void *from, size_t bytes, void *stream))              \
    X(cuMemcpyDtoDAsync_v2, (void *to, const void *from, size_t bytes, void *stream))              \
    X(cuMemcpy2DAsync_v2, (const CudaCopy2D *copy, void *stream))                                  \
    X(cuMemsetD8Async, (void *to, unsigned char value, size_t bytes, void *stream))                \
    X(cuLaunchKernel, (void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,          \
                       unsigned block_x, unsigned block_y, unsigned block_z,                       \
                       unsigned shared_bytes, void *stream, void **parameters, void **extra))

typedef struct {
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define DECLARE_CUDA_FUNCTION(name, parameters) int(*name) parameters;
    CUDA_FUNCTIONS(DECLARE_CUDA_FUNCTION)
#undef DECLARE_CUDA_FUNCTION
} CudaDriver;

extern CudaDriver cuda;

/* Fills the table, once. Returns NULL, or why it could not. */
const char *cuda_driver_load(void);

/* NULL for success, else a description that lasts until this thread's next failure. */
const char *cuda_check(const char *call, int result) __attribute__((warn_unused_result));

/* NULL until a checked call has failed in a way that leaves the context unusable. */
const char *cuda_fatal_error(void);

#define CUDA_CALL(name, ...) cuda_check(#name, cuda.name(__VA_ARGS__))
