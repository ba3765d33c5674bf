/* Runs a job's units on several lanes at once.
 *
 * A lane is a thread with its own queue on the back end. It takes the next unit and does it from
 * start to end in straight-line code: read, launch, write. Reading, copying, kernels and writing
 * overlap because the lanes are at different steps. The calling thread does only what must be done
 * there: progress, errors, and I/O on the caller's own datasets.
 */
#pragma once

#include "gdalplugin/gdal/api.h"
#include "gdalplugin/pipeline/lane.h"

typedef struct {
    int unit_count;
    void *context;

    /* Does one unit, ending with its write. Lanes take units in rising order. On false, or after
     * lane_fail(), the run stops. */
    bool (*compute)(void *context, Lane *lane, int unit);

    /* Optional. Called for unit after unit while CUDA starts, until it returns false. It may use
     * only the host: node_prepare() is the usual body. */
    bool (*prepare)(void *context, Lane *lane, int unit);

    /* Optional. Gets base + scale * (share of the units done). */
    GDALProgressFunc progress;
    void *progress_arg;
    double progress_base, progress_scale;

    /* Optional, unit_count long. Set for each unit whose output is in place. */
    bool *done;
} Plan;

typedef enum {
    RUN_DONE,
    /* A read or the back end failed, and job->reason says how. No error is raised: give the units
     * that are not done to stock, which meets a read error again and reports it its own way.
     * Pass its result through job_result_of_stock(). */
    RUN_ABANDONED,
    RUN_CANCELLED,    /* by the progress function; the planner raises stock's error */
    RUN_WRITE_FAILED, /* GDAL has raised the error */
} RunResult;

/* May be called several times for one job. A single unit, or a job that arises inside another
 * job's unit, runs on the calling thread. Warnings raised on lanes are raised again here. Before
 * the job has a back end, its lanes may only plan. */
RunResult pipeline_run(Job *job, const Plan *plan);

/* For a lane that waits for an earlier unit: sleeps a moment, and fails the lane if the run has
 * stopped. */
void lane_pause(Lane *lane);

/* Work that a lane gives to the calling thread. Returns false on failure. */
typedef bool (*CallerTask)(void *argument);

/* Runs `task` on the calling thread as soon as it is free, and waits. For reads: errors that it
 * raises are dropped, and failure fails the lane. */
bool lane_on_caller(Lane *lane, CallerTask task, void *argument);

/* Runs `task` on the calling thread after all earlier units are done, and waits. For writes: its
 * errors reach the user, and failure ends the run with RUN_WRITE_FAILED. */
bool lane_write_in_order(Lane *lane, CallerTask task, void *argument);

/* The same without waiting, so the lane can take its next unit. `argument` holds about `bytes` of
 * memory, and `release` is called on it in any case, on any thread. */
bool lane_write_later(Lane *lane, CallerTask task, void (*release)(void *argument), void *argument,
                      size_t bytes);
