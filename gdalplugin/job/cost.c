#include "gdalplugin/job/cost.h"

#include <math.h>
#include <stdatomic.h>
#include <stdint.h>

#include "gdalplugin/backend/backend.h"
#include "gdalplugin/support/system.h"

/* Starting and stopping CUDA, as measured; and with a margin that keeps a job from losing to stock.
 */
#define BARE_START_SECONDS 0.35
#define START_SECONDS 0.5
/* A transfer, with the extra copy through pinned memory. */
#define BYTES_PER_SECOND 5e9
/* So many lanes fill the bus. */
#define TRANSFERRING_LANES 4
/* The CPU threads must beat stock by this factor, and by this time. */
#define LEAST_CPU_SPEEDUP 1.25
#define LEAST_CPU_GAIN_SECONDS 0.02
/* ... and may take so many times its CPU time. */
#define MOST_CPU_TIME_RATIO 1.5
/* A lane's thread, transformer and fresh pages take about a tenth of this. */
#define LEAST_LANE_SECONDS 0.02
/* The share of a card's peak rate that the kernels reach. */
#define KERNEL_EFFICIENCY 0.15
/* How many starts' worth of gain small jobs must have missed before one of them starts CUDA. If
 * the process then ends at once, it has lost under a twentieth of its time. */
#define PATIENCE 20
/* A thread that has a multiprocessor to itself waits for memory at each step. */
#define LONE_STEP_SECONDS 50e-9
#define OPERATIONS_PER_STEP 4
#define BLOCK_THREADS 256
/* Loads that are not coalesced hold even the fastest card to this. */
#define MOST_STEPS_PER_SECOND 5e10
#define SHORT_LAUNCH_SECONDS 0.005
/* Of the driver's eight queues, to err low. */
#define OVERLAPPING_LAUNCHES 4
#define LONGEST_LAUNCH_SECONDS 0.1
/* The display stands still during a launch. */
#define LONGEST_DISPLAY_LAUNCH_SECONDS 0.02

void estimate_add(Estimate *sum, const Estimate *part, double times)
{
    sum->stock_seconds += times * part->stock_seconds;
    sum->caller_seconds += times * part->caller_seconds;
    sum->lane_seconds += times * part->lane_seconds;
    sum->host_seconds += times * part->host_seconds;
    sum->bytes += times * part->bytes;
    sum->double_ops += times * part->double_ops;
    sum->launch_seconds += times * part->launch_seconds;
    sum->longest_thread = fmax(sum->longest_thread, part->longest_thread);
    sum->needs_overlap |= part->needs_overlap;
    sum->needs_gpu |= part->needs_gpu;
    sum->resamples |= part->resamples;
    sum->stock_thread_seconds += times * part->stock_thread_seconds;
    sum->library_seconds += times * part->library_seconds;
    sum->reread_seconds += times * part->reread_seconds;
}

void estimate_share_stock(Estimate *estimate, double threads)
{
    estimate->stock_thread_seconds += estimate->stock_seconds * (1 - 1 / threads);
    estimate->stock_seconds /= threads;
}

Forecast forecast_of(const Estimate *estimate, int lanes)
{
    const double either =
        SMALLEST_JOB_SECONDS + estimate->caller_seconds + estimate->lane_seconds / lanes;
    const double moving = estimate->bytes / BYTES_PER_SECOND;
    const double host =
        estimate->host_seconds + (estimate->resamples ? estimate->library_seconds : 0);
    return (Forecast){
        .stock = estimate->stock_seconds,
        .cpu = either + (host + moving) / lanes,
        .gpu = either + moving / fmin(lanes, TRANSFERRING_LANES) + estimate->launch_seconds +
               estimate->double_ops / (cuda_double_rate() * KERNEL_EFFICIENCY),
    };
}

bool cpu_pays(const Estimate *estimate, int lanes, double repeats)
{
    /* A copy reads its source once, but a program may resample the same pixels again and again. */
    const double rereading = estimate->resamples ? estimate->reread_seconds : 0;
    const double seconds = forecast_of(estimate, lanes).cpu + rereading / lanes;
    const double cpu_seconds = forecast_of(estimate, 1).cpu + rereading;
    const double stock = estimate->stock_seconds;
    return !estimate->needs_gpu &&
           (stock - seconds * LEAST_CPU_SPEEDUP) * repeats > LEAST_CPU_GAIN_SECONDS &&
           cpu_seconds <= MOST_CPU_TIME_RATIO * (stock + estimate->stock_thread_seconds);
}

int useful_cpu_lanes(const Estimate *estimate)
{
    return (int)fmin(2 + forecast_of(estimate, 1).cpu / LEAST_LANE_SECONDS, INT16_MAX);
}

double gpu_start_seconds(void)
{
    return cuda_was_started() ? 0 : START_SECONDS;
}

bool gpu_pays(double gain, double repeats)
{
    static _Atomic uint64_t missed_microseconds;
    if (gain <= 0)
        return false;
    if (gain * repeats > gpu_start_seconds())
        return true;
    missed_microseconds += (uint64_t)(gain * 1e6);
    return (double)missed_microseconds * 1e-6 > PATIENCE * START_SECONDS;
}

bool gpu_pays_over_cpu(double gain_on_cpu, double gain_on_stock, double repeats)
{
    return gain_on_cpu * repeats > BARE_START_SECONDS && gain_on_stock * repeats > START_SECONDS;
}

double gpu_thread_seconds(double steps)
{
    /* On a card that is slow at doubles, the threads of one block hold each other up. */
    const double crowded = BLOCK_THREADS * OPERATIONS_PER_STEP / cuda_multiprocessor_rate();
    return steps * fmax(LONE_STEP_SECONDS, crowded);
}

bool thread_is_too_long(double steps)
{
    return gpu_thread_seconds(steps) > LONGEST_LAUNCH_SECONDS;
}

bool launches_should_overlap(double steps)
{
    return gpu_thread_seconds(steps) > SHORT_LAUNCH_SECONDS;
}

double launches_seconds(double count, double steps)
{
    const double at_once = fmax(1, fmin(fmin(count, usable_cores()), OVERLAPPING_LAUNCHES));
    return count * gpu_thread_seconds(steps) / (launches_should_overlap(steps) ? at_once : 1);
}

double threads_per_launch(double steps)
{
    const double rate =
        fmin(MOST_STEPS_PER_SECOND, cuda_double_rate() * KERNEL_EFFICIENCY / OPERATIONS_PER_STEP);
    const double seconds =
        cuda_has_watchdog() ? LONGEST_DISPLAY_LAUNCH_SECONDS : LONGEST_LAUNCH_SECONDS;
    return fmax(BLOCK_THREADS, seconds * rate / steps);
}
