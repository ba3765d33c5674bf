#include "gdalplugin/job/cost.h"

#include <stdatomic.h>
#include <stdint.h>

#include "gdalplugin/backend/backend.h"

/* Starting and stopping CUDA, with a margin for the error in a planner's estimate. */
#define START_SECONDS 0.5
/* A transfer, with the extra copy through pinned memory. */
#define BYTES_PER_SECOND 5e9
/* The share of a card's peak rate that the kernels reach. */
#define KERNEL_EFFICIENCY 0.15
/* How many starts' worth of gain small jobs must have missed before one of them starts CUDA. If
 * the process then ends at once, it has lost under a twentieth of its time. */
#define PATIENCE 20

bool gpu_pays(const Estimate *estimate)
{
    static _Atomic uint64_t missed_microseconds;
    const double gpu_seconds = SMALLEST_JOB_SECONDS + estimate->extra_seconds +
                               estimate->bytes / BYTES_PER_SECOND +
                               estimate->double_ops / (cuda_double_rate() * KERNEL_EFFICIENCY);
    const double gain = estimate->stock_seconds - gpu_seconds;
    if (gain <= 0)
        return false;
    if (cuda_was_started() || gain > START_SECONDS)
        return true;
    missed_microseconds += (uint64_t)(gain * 1e6);
    return (double)missed_microseconds * 1e-6 > PATIENCE * START_SECONDS;
}
