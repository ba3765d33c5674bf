#include "gdalplugin/support/host_budget.h"

#include <stdatomic.h>

static _Atomic size_t taken;

bool host_budget_take(size_t bytes)
{
    if (atomic_fetch_add(&taken, bytes) + bytes <= HOST_BUDGET_BYTES)
        return true;
    taken -= bytes;
    return false;
}

void host_budget_give_back(size_t bytes)
{
    taken -= bytes;
}
