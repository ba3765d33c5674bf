#include "gdalplugin/backend/device_pool.h"

#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>

#include "gdalplugin/backend/cuda_driver.h"
#include "gdalplugin/gdal/option_text.h"
#include "gdalplugin/support/fork.h"
#include "gdalplugin/support/system.h"

#define ALIGNMENT ((size_t)256)
#define LARGEST_SLAB (64 * MIB)

typedef struct FreeRange {
    struct FreeRange *next;
    size_t offset, bytes;
} FreeRange;

typedef struct Slab {
    struct Slab *next;
    char *memory;
    size_t bytes, used_bytes;
    FreeRange *used; /* by rising offset */
} Slab;

PROCESS_LOCK(lock)
static Slab *slabs;
static _Atomic size_t held_bytes;

static void *cut_from(Slab *slab, FreeRange *range)
{
    if (slab->bytes - slab->used_bytes < range->bytes)
        return NULL;
    range->offset = 0;
    FreeRange **link = &slab->used;
    for (; *link && (*link)->offset - range->offset < range->bytes; link = &(*link)->next)
        range->offset = (*link)->offset + (*link)->bytes;
    if (slab->bytes - range->offset < range->bytes)
        return NULL;
    range->next = *link;
    *link = range;
    slab->used_bytes += range->bytes;
    return slab->memory + range->offset;
}

static void free_idle_slabs(size_t keep)
{
    for (Slab **link = &slabs; *link && held_bytes > keep;) {
        Slab *slab = *link;
        if (slab->used) {
            link = &slab->next;
            continue;
        }
        *link = slab->next;
        held_bytes -= slab->bytes;
        (void)cuda.cuMemFree_v2(slab->memory);
        free(slab);
    }
}

/* GDAL_CUDA_POOL=NO gives each buffer its own allocation, so compute-sanitizer sees its ends. */
static bool pooling(void)
{
    static _Atomic int answer;
    if (!answer)
        answer = option_flag("GDAL_CUDA_POOL", true) ? 1 : -1;
    return answer > 0;
}

static size_t shared_slab_bytes(size_t cap)
{
    return cap / 16 < LARGEST_SLAB ? cap / 16 : LARGEST_SLAB;
}

static void *cut_from_any(size_t largest_slab, FreeRange *range)
{
    void *memory = NULL;
    for (Slab *slab = slabs; slab && !memory; slab = slab->next)
        memory = slab->bytes <= largest_slab ? cut_from(slab, range) : NULL;
    return memory;
}

static const char *add_slab(size_t least, size_t cap)
{
    if (least > cap)
        return NULL;
    free_idle_slabs(cap - least);
    if (held_bytes > cap - least)
        return NULL;
    /* A large buffer would strand the rest of a slab, so it gets its own. */
    size_t bytes = shared_slab_bytes(cap);
    if (bytes / 4 < least || bytes > cap - held_bytes || !pooling())
        bytes = least;
    void *memory = NULL;
    int result = cuda.cuMemAlloc_v2(&memory, bytes);
    if (result == CUDA_OUT_OF_MEMORY) {
        free_idle_slabs(0);
        bytes = least;
        result = cuda.cuMemAlloc_v2(&memory, bytes);
    }
    if (result != 0)
        return result == CUDA_OUT_OF_MEMORY ? NULL : cuda_check("cuMemAlloc_v2", result);
    Slab *slab = malloc(sizeof *slab);
    if (!slab) {
        (void)cuda.cuMemFree_v2(memory);
        return NULL;
    }
    *slab = (Slab){slabs, memory, bytes, 0, NULL};
    slabs = slab;
    held_bytes += bytes;
    return NULL;
}

const char *device_pool_allocate(size_t bytes, size_t cap, void **memory)
{
    const char *why = NULL;
    *memory = NULL;
    FreeRange *range = malloc(sizeof *range);
    if (!range)
        return NULL;
    range->bytes = pooling() ? (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT : bytes;
    pthread_mutex_lock(&lock);
    free_idle_slabs(pooling() ? cap : 0);
    /* A small buffer would pin a large slab, and so use up the cap: that is the last resort. */
    const size_t shared = shared_slab_bytes(cap);
    const size_t fitting = 2 * range->bytes > shared ? 2 * range->bytes : shared;
    *memory = cut_from_any(fitting, range);
    if (!*memory && !(why = add_slab(range->bytes, cap)))
        *memory = cut_from_any(SIZE_MAX, range);
    pthread_mutex_unlock(&lock);
    if (!*memory)
        free(range);
    return why;
}

void device_pool_release(void *memory)
{
    const char *address = memory;
    pthread_mutex_lock(&lock);
    Slab *slab = slabs;
    while (slab && !(address >= slab->memory && address < slab->memory + slab->bytes))
        slab = slab->next;
    for (FreeRange **link = slab ? &slab->used : NULL; link && *link; link = &(*link)->next) {
        FreeRange *range = *link;
        if (slab->memory + range->offset == address) {
            *link = range->next;
            slab->used_bytes -= range->bytes;
            free(range);
            break;
        }
    }
    pthread_mutex_unlock(&lock);
}

void device_pool_trim(size_t keep)
{
    pthread_mutex_lock(&lock);
    free_idle_slabs(keep);
    pthread_mutex_unlock(&lock);
}

size_t device_pool_bytes(void)
{
    return held_bytes;
}
