/* Where a job ends soonest: in stock, on the plugin's CPU threads, or on the GPU. */
#pragma once

#include <stdbool.h>

/* Threads, launches and waits. */
#define SMALLEST_JOB_SECONDS 0.001

#define TOO_SMALL "too small to gain from the GPU"

/* What a job's nodes and sinks add up to. Stock's share errs low: a job wrongly left to stock loses
 * only a gain, but one wrongly taken loses CUDA's start. */
typedef struct {
    double stock_seconds;  /* with the threads that it was given */
    double caller_seconds; /* what the plugin's calling thread must do alone */
    double lane_seconds;   /* on one core: codecs and coordinates, which the lanes share */
    double host_seconds;   /* on one core: the kernels on the host back end */
    double bytes;          /* to and from the back end */
    double double_ops;     /* double-precision operations in the kernels */
    double launch_seconds; /* what the GPU waits for launches of few, long threads */
    double longest_thread; /* the most steps that one GPU thread must take */
    bool needs_overlap;    /* it has many launches that each leave most of the card idle */
    bool needs_gpu;        /* it has kernels that the host is not known to run as fast as stock */
    bool resamples;        /* it has a warp, a resampled read or an overview */

    double stock_thread_seconds; /* the CPU time that stock's threads take beyond stock_seconds */
    double library_seconds;      /* what codecs' libraries take beyond the encoding kernels */
    double reread_seconds;       /* on one core: reads that GDAL's block cache may spare stock */
} Estimate;

/* Adds `times` as much as `part`. */
void estimate_add(Estimate *sum, const Estimate *part, double times);

/* Has so many threads share what is in stock_seconds. */
void estimate_share_stock(Estimate *estimate, double threads);

/* Seconds on each, without CUDA's start. */
typedef struct {
    double stock, cpu, gpu;
} Forecast;

Forecast forecast_of(const Estimate *estimate, int lanes);

/* Whether the CPU threads clearly beat stock at `repeats` such jobs, and take little more CPU time.
 * So a machine whose cores are all busy loses little. */
bool cpu_pays(const Estimate *estimate, int lanes, double repeats);

/* The most CPU threads for which the job has enough work. */
int useful_cpu_lanes(const Estimate *estimate);

/* What CUDA's start adds now. */
double gpu_start_seconds(void);

/* Whether a job that GDAL asks for in `repeats` parts, each of which gains `gain` seconds on a
 * running GPU, should use it. Gains that are too small for CUDA's start add up over many jobs: in
 * the end one of them starts it. */
bool gpu_pays(double gain, double repeats);

/* The same for a job that the CPU threads would resample. Against those, the start needs no margin.
 */
bool gpu_pays_over_cpu(double gain_on_cpu, double gain_on_stock, double repeats);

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
