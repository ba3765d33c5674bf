/* The host memory that all jobs of the process may hold to save time: what is decoded, traced or
 * computed ahead. */
#pragma once

#include <stdbool.h>

#include "gdalplugin/support/system.h"

#define HOST_BUDGET_BYTES host_allowance(640 * MIB)

/* False, with nothing taken, if there is not so much left. */
bool host_budget_take(size_t bytes);
void host_budget_give_back(size_t bytes);
