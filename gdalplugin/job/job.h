/* One GDAL call, from the decision to take it to its line in the report.
 *
 *     Job job;
 *     job_begin(&job, OP_WARP);
 *     why = unsupported(...);
 *     choice = why ? job_decline(&job, "%s", why) : job_choose(&job, &estimate);
 *     if (choice == CHOICE_PLUGIN) ... pipeline_run(&job, &plan) ...
 *     ... give stock whatever is not done, and add it to job.stock_pixels ...
 *     job_end(&job);
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "gdalplugin/backend/backend.h"
#include "gdalplugin/job/cost.h"
#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/job/options.h"

typedef enum { OP_WARP, OP_RESAMPLE, OP_OVERVIEW, OP_PIXELFUNC } Operation;

typedef enum {
    STAGE_START,
    STAGE_READ,
    STAGE_COORDINATES,
    STAGE_KERNEL,
    STAGE_WRITE,
    STAGE_COUNT
} Stage;

typedef enum {
    CHOICE_PLUGIN,
    CHOICE_STOCK,
    CHOICE_ERROR, /* GDAL_CUDA_MODE=gpu without a GPU; the CPLError is raised */
} Choice;

#define SWITCHED_OFF "GDAL_CUDA_MODE=off"

enum { MAX_LANES = 32, MAX_JOB_COUNTERS = 16 };

typedef struct {
    Operation operation;
    Options options;

    /* Set by job_choose(). */
    Backend *backend;
    int lanes;          /* a planner may lower it */
    size_t unit_bytes;  /* back-end memory that one unit may take with lane_alloc() */
    size_t cache_bytes; /* ... that the job's sources may keep */
    size_t kept_bytes;  /* ... that the job may take with lane_alloc_kept() */

    /* How long the run in progress has waited for the GPU, against what stock would take. */
    struct {
        double stock_seconds; /* 0 if the job is to stay on the GPU regardless */
        int lanes, units;
        _Atomic int units_begun;
        _Atomic uint64_t waited_nanoseconds;
    } pace;

    /* Optional: the dataset of an overview that the job has written and now reads. */
    GDALDatasetH own_level;

    /* For the report. The planner fills in the first four. */
    const char *source; /* a dataset's name, or NULL; must last until job_end() */
    const char *method; /* likewise */
    uint64_t pixels, stock_pixels;
    char reason[256];
    bool silent; /* there was nothing to resample, so there is no line */
    _Atomic uint64_t bytes_up, bytes_down;
    _Atomic uint64_t nanoseconds[STAGE_COUNT]; /* summed over threads */
    struct {
        const char *key;
        uint64_t value;
    } counters[MAX_JOB_COUNTERS];
    /* What a failed read raised and would not raise again, and whether it even succeeds now. */
    ErrorLog unrepeated;
    bool failure_passed;

    double began;

    struct KeptBlock *_Atomic kept;
    _Atomic size_t cached_bytes;
} Job;

void job_begin(Job *job, Operation operation);

/* Notes why work goes to stock; the first reason stays. Any thread may call it. Returns
 * CHOICE_STOCK. */
Choice job_decline(Job *job, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Picks the back end by mode and cost. CUDA starts in the background. */
Choice job_choose(Job *job, const Estimate *estimate);

/* For work that stock cannot do: picks the host back end, also after the GPU has failed. */
void job_use_host(Job *job);

/* Shares the lanes' memory among at most `most` lanes, and few enough that each has `least_bytes`.
 */
void job_limit_lanes(Job *job, int most, double least_bytes);

/* Adds the time since `began`, a seconds_now(), to a stage. Any thread may call it. */
void job_add_time(Job *job, Stage stage, double began);

/* Notes that a lane has waited for the GPU since `began`. False if the job is then so far over its
 * estimate that stock is to finish it, as on a card that another program keeps busy. */
bool job_keeps_pace(Job *job, double began);

/* Adds to a further integer of the report line. `key` must be a literal. Any thread may call it. */
void job_count(Job *job, const char *key, uint64_t value);

/* Notes the outcome of GDAL_CUDA_VERIFY, with a warning if any of `compared` values differ. */
void job_verified(Job *job, uint64_t compared, uint64_t different);

/* The result of work that stock did over again. If the plugin's own attempt used up the error that
 * stock would have met, this raises it. */
CPLErr job_result_of_stock(Job *job, CPLErr result);

/* Writes the report line and frees what the job kept. */
void job_end(Job *job);

/* A whole job that the plugin cannot even look at. */
void job_report_refusal(Operation operation, const char *reason);

/* For the pipeline: has job_end() release back-end memory. */
bool job_keep(Job *job, void *memory, size_t bytes);

/* For the pipeline: jobs that arise on this thread, inside another's unit, get a single lane. */
void job_enter_lane_thread(void);
