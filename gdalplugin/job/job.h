/* One GDAL call's share of a job: its back end, its lanes and memory, and what it tells the report.
 * engine/offer.c begins and ends it. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "gdalplugin/backend/backend.h"
#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/job/cost.h"
#include "gdalplugin/job/options.h"
#include "gdalplugin/job/report.h"

typedef enum {
    CHOICE_PLUGIN,
    CHOICE_STOCK,
    CHOICE_ERROR, /* GDAL_CUDA_MODE=gpu without a GPU; the CPLError is raised */
} Choice;

#define SWITCHED_OFF "GDAL_CUDA_MODE=off"

enum { MAX_LANES = 32 };

typedef struct {
    Options options;
    Backend *backend; /* set by job_choose() */
    bool waits_long;  /* for the GPU, so that it pays to have more lanes than cores */
    bool is_nested;   /* in another that has a back end */
    int most_lanes;   /* optional: what the user has asked for */

    /* As they would be on the GPU, until there is a back end. */
    int lanes;          /* a node may lower it */
    size_t unit_bytes;  /* back-end memory that one unit may take with lane_alloc() */
    size_t cache_bytes; /* ... that the tile cache may hold */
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

    Report report;
    ReportLine line;

    /* What a failed read raised and would not raise again, and whether it even succeeds now. */
    ErrorLog unrepeated;
    bool failure_passed;

    double began;
    struct KeptBlock *_Atomic kept;
} Job;

/* The job must not move until job_end(). */
void job_begin(Job *job, Operation operation);

/* Notes why work goes to stock; the first reason stays. Any thread may call it. Returns
 * CHOICE_STOCK. */
Choice job_decline(Job *job, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Picks the back end by mode and cost, for a call that GDAL will make `repeats` times. CUDA starts
 * in the background. A job that stock cannot do never gets CHOICE_STOCK. */
Choice job_choose(Job *job, const Estimate *estimate, double repeats, bool stock_can);

/* For a job whose back end is settled already. */
void job_take(Job *job, Backend *backend);

/* NULL, or why `auto` cannot use the GPU for any job. */
const char *job_lacks_gpu(const Job *job);

/* Whether `auto` should not even describe a resampling that reads and writes so many samples. */
bool job_is_tiny(const Job *job, double samples);

/* Whether `auto` may give the CPU threads a warp or resampling that has so many output pixels. */
bool job_may_resample_on_cpu(const Job *job, double pixels);

/* Whether `auto` would put the CPU threads before stock. */
bool job_prefers_cpu(const Job *job, const Estimate *estimate, double repeats);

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

/* The result of work that stock did over again. If the plugin's own attempt used up the error that
 * stock would have met, this raises it. */
CPLErr job_result_of_stock(Job *job, CPLErr result);

/* Adds its line to the report, and frees what the job kept. */
void job_end(Job *job);

/* For the pipeline: has job_end() release back-end memory. */
bool job_keep(Job *job, void *memory, size_t bytes);
