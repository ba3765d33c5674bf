#include "gdalplugin/io/read_ahead.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "gdalplugin/support/host_budget.h"

/* The rest of the budget is for coordinates. */
#define MOST_BYTES (HOST_BUDGET_BYTES / 5 * 4)

static size_t in_whole_pages(size_t bytes)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    return (bytes + page - 1) / page * page;
}

void *read_ahead_alloc(ReadAhead *store, size_t bytes)
{
    bytes = in_whole_pages(bytes);
    /* Many small mappings would contend with CUDA's start for the kernel's lock on them. */
    if (!store->region)
        store->region = map_huge_region(MOST_BYTES);
    if (!store->region || store->used + bytes > MOST_BYTES || !host_budget_take(bytes))
        return NULL;
    store->used += bytes;
    return store->region + store->used - bytes;
}

void read_ahead_move(void **from, void *to, size_t bytes)
{
    memcpy(to, *from, bytes);
    (void)madvise(*from, in_whole_pages(bytes), MADV_DONTNEED);
    *from = NULL;
}

void read_ahead_free(ReadAhead *store)
{
    if (store->region)
        munmap(store->region, MOST_BYTES);
    host_budget_give_back(store->used);
}
