/* Whether a job ends sooner on the GPU. */
#pragma once

#include <stdbool.h>

/* Threads, launches and waits. gpu_pays() counts it once. */
#define SMALLEST_JOB_SECONDS 0.001

/* A planner's estimate for the whole of what the user asked, even if GDAL asks in pieces. */
typedef struct {
    double stock_seconds;  /* what stock spends resampling, with the threads it was given */
    double bytes;          /* to and from the device */
    double double_ops;     /* double-precision operations in the kernels */
    double extra_seconds;  /* any other cost that only the plugin has */
    double longest_thread; /* the most steps that one GPU thread must take */
} Estimate;

/* Takes account of whether CUDA runs already. Many jobs that would each pay on a running GPU,
 * but not for its start, add up: in the end one of them starts it. */
bool gpu_pays(const Estimate *estimate);

/* ---- Launches. A step is one tap of a filter, or what takes as long. ---- */

/* About as many as a large card runs at once. */
#define GPU_THREADS 100e3

#define THREAD_TOO_LONG "one output pixel would keep a GPU thread busy for over 0.1 s"

double gpu_thread_seconds(double steps);
bool thread_is_too_long(double steps);

/* Long launches of few threads leave most of the card free for other lanes' launches. */
bool launches_should_overlap(double steps);

/* What so many launches take whose threads have `steps` each. */
double launches_seconds(double count, double steps);

/* How many such threads a launch may have, so that it neither trips a display's watchdog nor holds
 * up other work on the card. */
double threads_per_launch(double steps);
