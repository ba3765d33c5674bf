/* Kernels in which a team of threads shares one item, and some fast memory.
 *
 * Such a kernel is a row of steps with team_meet() between them. On the GPU the team is a block of
 * threads. On the host one thread does each step in turn. So a step's iterations must not depend on
 * each other, and only the shared struct carries a thread's results past a meeting.
 */
#pragma once

#include "cuda/kernel.h"

#ifdef __CUDACC__

#define EACH(index, count)                                                                         \
    for (int index = (int)threadIdx.x; index < (count); index += (int)blockDim.x)
#define ALONE if (threadIdx.x == 0)
#define MATH_TABLE static __device__ const

MATH_FN void team_meet(void)
{
    __syncthreads();
}

/* Returns the sum before. */
MATH_FN unsigned team_add(unsigned *sum, unsigned value)
{
    return atomicAdd(sum, value);
}

MATH_FN void team_or(unsigned *word, unsigned bits)
{
    atomicOr(word, bits);
}

MATH_FN void team_min(unsigned *least, unsigned value)
{
    atomicMin(least, value);
}

/* Launch it with `threads` times as many columns as there are items. `call` sees args, shared, x
 * and y. */
#define DEFINE_TEAM_KERNEL(name, Args, Shared, threads, call)                                      \
    extern "C" __global__ void __launch_bounds__(threads)                                          \
        name(const __grid_constant__ Args launch_args, Window items)                               \
    {                                                                                              \
        __shared__ Shared memory;                                                                  \
        [[maybe_unused]] Shared *shared = &memory;                                                 \
        const Args *args = &launch_args;                                                           \
        const int x = (int)(blockIdx.x % (items.width / (threads)));                               \
        const int y = (int)(blockIdx.x / (items.width / (threads)));                               \
        call;                                                                                      \
    }

#else

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and types */
#define EACH(index, count) for (int index = 0; index < (count); index++)
#define ALONE
#define MATH_TABLE static const

MATH_FN void team_meet(void)
{
}

MATH_FN unsigned team_add(unsigned *sum, unsigned value)
{
    return (*sum += value) - value;
}

MATH_FN void team_or(unsigned *word, unsigned bits)
{
    *word |= bits;
}

MATH_FN void team_min(unsigned *least, unsigned value)
{
    *least = value < *least ? value : *least;
}

#define DEFINE_TEAM_KERNEL(name, Args, Shared, threads, call)                                      \
    static void name##_on_host(const void *launch_args, Window items)                              \
    {                                                                                              \
        const Args private_args = *(const Args *)launch_args;                                      \
        const Args *args = &private_args;                                                          \
        Shared memory;                                                                             \
        Shared *shared = &memory;                                                                  \
        for (int y = 0; y < items.height; y++)                                                     \
            for (int x = 0; x < items.width / (threads); x++)                                      \
                (call);                                                                            \
    }                                                                                              \
    DEFINE_HOST_KERNEL(name, name##_on_host, threads, 1)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
