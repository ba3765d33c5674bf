#include "gdalplugin/backend/host_pool.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "gdalplugin/support/system.h"

/* A block's address space is a power of two, from SMALLEST_BYTES on. */
#define SMALLEST_BYTES (MIB / 2)
#define HUGE_PAGE_BYTES (2 * MIB)
#define MOST_IDLE_BYTES host_allowance(256 * MIB)

enum { SIZES = 8, IDLE_OF_A_SIZE = 32, UNPOOLED = -1 };

/* There is no lock, so a forked child finds none held. */
static void *_Atomic idle[SIZES][IDLE_OF_A_SIZE];
static _Atomic size_t idle_bytes;

static int size_for(size_t bytes)
{
#ifndef __SANITIZE_ADDRESS__ /* which must see each block's end */
    for (int size = 0; size < SIZES && bytes > SMALLEST_BYTES / 2; size++)
        if (bytes <= SMALLEST_BYTES << size)
            return size;
#endif
    (void)bytes;
    return UNPOOLED;
}

static void *map_block(int size, size_t bytes)
{
    void *block = mmap(NULL, SMALLEST_BYTES << size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED)
        return NULL;
    /* Only the pages that will be three quarters full. */
    (void)madvise(block, (bytes + HUGE_PAGE_BYTES / 4) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES,
                  MADV_HUGEPAGE);
    return block;
}

static void *take_idle(int size)
{
    for (int i = 0; i < IDLE_OF_A_SIZE; i++) {
        void *block = idle[size][i] ? atomic_exchange(&idle[size][i], NULL) : NULL;
        if (block) {
            idle_bytes -= SMALLEST_BYTES << size;
            return block;
        }
    }
    return NULL;
}

static bool keep_idle(int size, void *block)
{
    const size_t bytes = SMALLEST_BYTES << size;
    const bool has_room = atomic_fetch_add(&idle_bytes, bytes) + bytes <= MOST_IDLE_BYTES;
    for (int i = 0; has_room && i < IDLE_OF_A_SIZE; i++)
        if (atomic_compare_exchange_strong(&idle[size][i], &(void *){NULL}, block))
            return true;
    idle_bytes -= bytes;
    return false;
}

void *host_pool_allocate(size_t bytes)
{
    const int size = size_for(bytes);
    if (size == UNPOOLED)
        return malloc(bytes);
    void *block = take_idle(size);
    return block ? block : map_block(size, bytes);
}

void host_pool_release(void *memory, size_t bytes)
{
    const int size = size_for(bytes);
    if (size == UNPOOLED)
        free(memory);
    else if (memory && !keep_idle(size, memory))
        munmap(memory, SMALLEST_BYTES << size);
}

void host_pool_trim(void)
{
    for (int size = 0; size < SIZES && idle_bytes; size++)
        for (void *block = NULL; (block = take_idle(size));)
            munmap(block, SMALLEST_BYTES << size);
}
