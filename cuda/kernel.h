/* What lets one source serve both back ends.
 *
 * Every .cu file is compiled twice: by nvcc into a module of its own, and as C for the host.
 * A kernel is an argument struct and a function that computes the item at (x, y).
 */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Forced inlining folds constant arguments, which specialises a function as a template would. */
#ifdef __CUDACC__
#define MATH_FN static __device__ __forceinline__
#define UNROLL _Pragma("unroll")
#else
#define MATH_FN static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 8")
#endif

typedef struct {
    int x, y, width, height;
} Window;

typedef struct {
    const unsigned char *image; /* the fatbin; NULL in a build without nvcc */
    void *loaded;
} KernelModule;

typedef struct {
    const char *name;
    KernelModule *module;
    void (*run_on_host)(const void *args, Window items);
    int block_width, block_height;
    void *loaded;
} Kernel;

MATH_FN int min_int(int a, int b)
{
    return a < b ? a : b;
}

MATH_FN int max_int(int a, int b)
{
    return a > b ? a : b;
}

MATH_FN int clamp_int(int value, int low, int high)
{
    return min_int(max_int(value, low), high);
}

/* A launch has one thread on the host, so only the device needs an atomic. */
MATH_FN void raise_flags(unsigned *flags, unsigned bits)
{
    if ((*flags & bits) == bits)
        return;
#ifdef __CUDACC__
    atomicOr(flags, bits);
#else
    *flags |= bits;
#endif
}

MATH_FN void add_to(double *sum, double value)
{
#ifdef __CUDACC__
    atomicAdd(sum, value);
#else
    *sum += value;
#endif
}

/* `list` holds a count, then up to `capacity` items in no set order. The count goes on past that.
 */
MATH_FN void append_to_list(int *list, int capacity, int item)
{
#ifdef __CUDACC__
    const int place = atomicAdd(list, 1);
#else
    const int place = (*list)++;
#endif
    if (place < capacity)
        list[1 + place] = item;
}

#ifdef __CUDACC__

#define DECLARE_KERNEL(name)

/* The grid is flat because CUDA limits its y extent to 65535 blocks. `call` sees args, x and y. */
#define DEFINE_KERNEL_SHAPED(name, Args, block_width, block_height, call)                          \
    extern "C" __global__ void __launch_bounds__((block_width) * (block_height))                   \
        name(const __grid_constant__ Args launch_args, Window items)                               \
    {                                                                                              \
        const unsigned across = ((unsigned)items.width + (block_width)-1) / (block_width);         \
        const int x = items.x + (int)(blockIdx.x % across * (block_width) + threadIdx.x);          \
        const int y = items.y + (int)(blockIdx.x / across * (block_height) + threadIdx.y);         \
        const Args *args = &launch_args;                                                           \
        if (x < items.x + items.width && y < items.y + items.height)                               \
            call;                                                                                  \
    }

#else

#define DECLARE_KERNEL(name) extern Kernel name;

#ifdef KERNEL_MODULE
extern KernelModule KERNEL_MODULE;
#endif

/* For a kernel whose device form is written by hand (shared memory, warp shuffles), as
 * `extern "C" __global__ void name(Args, Window items)` on the same flat grid. */
#define DEFINE_HOST_KERNEL(name, host_function, block_width, block_height)                         \
    Kernel name = {#name, &KERNEL_MODULE, host_function, block_width, block_height, NULL};

#define DEFINE_KERNEL_SHAPED(name, Args, block_width, block_height, call)                          \
    static void name##_on_host(const void *launch_args, Window items)                              \
    {                                                                                              \
        /* A private copy cannot alias the pixels, so its fields stay in registers. */             \
        const Args private_args = *(const Args *)launch_args;                                      \
        const Args *args = &private_args;                                                          \
        for (int y = items.y; y < items.y + items.height; y++)                                     \
            for (int x = items.x; x < items.x + items.width; x++)                                  \
                (call);                                                                            \
    }                                                                                              \
    DEFINE_HOST_KERNEL(name, name##_on_host, block_width, block_height)

#endif

#define DEFINE_KERNEL(name, Args, call) DEFINE_KERNEL_SHAPED(name, Args, 32, 8, call)
