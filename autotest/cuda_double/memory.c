#include "autotest/cuda_double/memory.h"

#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#include "autotest/cuda_double/faults.h"

enum { MOST_ALLOCATIONS = 4096, DIRT = 0xa5, DIRTY_BYTES = 8 << 20 };

static struct {
    void *memory;
    size_t bytes;
} allocations[MOST_ALLOCATIONS];
static int allocation_count;
static size_t used_bytes;

size_t device_total_bytes(void)
{
    return (size_t)setting("CUDA_DOUBLE_MEMORY", 8L << 30);
}

size_t device_used_bytes(void)
{
    return used_bytes;
}

void *device_allocate(size_t bytes)
{
    if (bytes == 0)
        misuse("an allocation of no bytes");
    if (bytes > device_total_bytes() - used_bytes || allocation_count == MOST_ALLOCATIONS)
        return NULL;
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    /* Only the start, which small tests use: touching every page would be slow. */
    memset(memory, DIRT, bytes < DIRTY_BYTES ? bytes : DIRTY_BYTES);
    mprotect(memory, bytes, PROT_NONE);
    allocations[allocation_count].memory = memory;
    allocations[allocation_count++].bytes = bytes;
    used_bytes += bytes;
    return memory;
}

void device_free(void *memory)
{
    for (int i = 0; i < allocation_count; i++) {
        if (allocations[i].memory == memory) {
            munmap(memory, allocations[i].bytes);
            used_bytes -= allocations[i].bytes;
            allocations[i] = allocations[--allocation_count];
            return;
        }
    }
    misuse("freeing what is not allocated");
}

void device_check(const void *memory, size_t bytes)
{
    for (int i = 0; i < allocation_count; i++) {
        const size_t offset = (uintptr_t)memory - (uintptr_t)allocations[i].memory;
        if (offset <= allocations[i].bytes && bytes <= allocations[i].bytes - offset)
            return;
    }
    misuse("a copy reaches outside device memory");
}

void device_expose(bool exposed)
{
    for (int i = 0; i < allocation_count; i++)
        mprotect(allocations[i].memory, allocations[i].bytes,
                 exposed ? PROT_READ | PROT_WRITE : PROT_NONE);
}
