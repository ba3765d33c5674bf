#include "gdalplugin/backend/device_pool.h"

#include <search.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "gdalplugin/backend/cuda_driver.h"
#include "gdalplugin/gdal/option_text.h"
#include "gdalplugin/support/fork.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/support/system.h"

#define ALIGNMENT ((size_t)256)
#define LARGEST_SLAB (64 * MIB)

typedef struct {
    char *begin, *end;
} Range;

typedef struct Slab {
    struct Slab *next;
    char *memory;
    size_t bytes;
    Range *gaps; /* by rising address, with a buffer between any two */
    int gap_count, gap_capacity, buffer_count;
} Slab;

typedef struct {
    char *memory;
    size_t bytes;
    Slab *slab;
} Buffer;

/* Every lane waits for this lock, and a cache may hold thousands of buffers, so nothing here walks
 * through the buffers. */
PROCESS_LOCK(lock)
static Slab *slabs;
static void *buffers; /* a tsearch() tree */
static _Atomic size_t held_bytes;

/* The child cannot use the device, and a lane may have been changing the tree. */
static void forget_pool(void)
{
    slabs = NULL;
    buffers = NULL;
    held_bytes = 0;
}
IN_FORKED_CHILD(forget_pool)

static int compare_buffers(const void *first, const void *second)
{
    const uintptr_t a = (uintptr_t)((const Buffer *)first)->memory;
    const uintptr_t b = (uintptr_t)((const Buffer *)second)->memory;
    return (a > b) - (a < b);
}

/* Puts `gap`, unless it is empty, in place of the gaps from `first` to before `end`. */
static void replace_gaps(Slab *slab, int first, int end, Range gap)
{
    const int next = first + (gap.begin < gap.end);
    if (next != end)
        memmove(slab->gaps + next, slab->gaps + end, (size_t)(slab->gap_count - end) * sizeof gap);
    slab->gap_count += next - end;
    if (next > first)
        slab->gaps[first] = gap;
}

/* Takes the first gap that fits. */
static bool cut_from(Slab *slab, Buffer *buffer)
{
    int at = 0;
    while (at < slab->gap_count &&
           (size_t)(slab->gaps[at].end - slab->gaps[at].begin) < buffer->bytes)
        at++;
    if (at == slab->gap_count)
        return false;
    /* With room for a gap on each side of every buffer, releasing cannot fail. */
    Range *gaps =
        array_with_room(slab->gaps, sizeof *gaps, &slab->gap_capacity, slab->buffer_count + 2);
    if (!gaps)
        return false;
    slab->gaps = gaps;
    *buffer = (Buffer){gaps[at].begin, buffer->bytes, slab};
    if (!tsearch(buffer, &buffers, compare_buffers))
        return false;
    replace_gaps(slab, at, at + 1, (Range){buffer->memory + buffer->bytes, gaps[at].end});
    slab->buffer_count++;
    return true;
}

static void give_back(const Buffer *buffer)
{
    Slab *slab = buffer->slab;
    Range gap = {buffer->memory, buffer->memory + buffer->bytes};
    int first = 0;
    while (first < slab->gap_count && slab->gaps[first].end < gap.begin)
        first++;
    int end = first;
    if (end < slab->gap_count && slab->gaps[end].end == gap.begin)
        gap.begin = slab->gaps[end++].begin;
    if (end < slab->gap_count && slab->gaps[end].begin == gap.end)
        gap.end = slab->gaps[end++].end;
    replace_gaps(slab, first, end, gap);
    slab->buffer_count--;
}

static void free_idle_slabs(size_t keep)
{
    for (Slab **link = &slabs; *link && held_bytes > keep;) {
        Slab *slab = *link;
        if (slab->buffer_count) {
            link = &slab->next;
            continue;
        }
        *link = slab->next;
        held_bytes -= slab->bytes;
        (void)cuda.cuMemFree_v2(slab->memory);
        free(slab->gaps);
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

static void *cut_from_any(size_t largest_slab, Buffer *buffer)
{
    for (Slab *slab = slabs; slab; slab = slab->next)
        if (slab->bytes <= largest_slab && cut_from(slab, buffer))
            return buffer->memory;
    return NULL;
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
    Range *gap = malloc(sizeof *gap);
    if (!slab || !gap) {
        free(slab);
        free(gap);
        (void)cuda.cuMemFree_v2(memory);
        return NULL;
    }
    *gap = (Range){memory, (char *)memory + bytes};
    *slab = (Slab){slabs, memory, bytes, gap, .gap_count = 1, .gap_capacity = 1};
    slabs = slab;
    held_bytes += bytes;
    return NULL;
}

const char *device_pool_allocate(size_t bytes, size_t cap, void **memory)
{
    const char *why = NULL;
    *memory = NULL;
    Buffer *buffer = malloc(sizeof *buffer);
    if (!buffer)
        return NULL;
    buffer->bytes = pooling() ? (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT : bytes;
    pthread_mutex_lock(&lock);
    free_idle_slabs(pooling() ? cap : 0);
    /* A small buffer would pin a large slab, and so use up the cap: that is the last resort. */
    const size_t shared = shared_slab_bytes(cap);
    const size_t fitting = 2 * buffer->bytes > shared ? 2 * buffer->bytes : shared;
    *memory = cut_from_any(fitting, buffer);
    if (!*memory && !(why = add_slab(buffer->bytes, cap)))
        *memory = cut_from_any(SIZE_MAX, buffer);
    pthread_mutex_unlock(&lock);
    if (!*memory)
        free(buffer);
    return why;
}

void device_pool_release(void *memory)
{
    pthread_mutex_lock(&lock);
    Buffer **found = (Buffer **)tfind(&(Buffer){.memory = memory}, &buffers, compare_buffers);
    Buffer *buffer = found ? *found : NULL;
    if (buffer) {
        tdelete(buffer, &buffers, compare_buffers);
        give_back(buffer);
    }
    pthread_mutex_unlock(&lock);
    free(buffer);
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
