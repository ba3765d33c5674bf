/* A list of bands of one VRT, read as one type: their chain, and jobs that compute it. */
#pragma once

#include "gdalplugin/ops/pixelfunc/chain/run.h"
#include "gdalplugin/vrt/functions/band_note.h"

typedef struct {
    GDALRasterBandH *bands;
    int count;
    PixelType type;
    bool has_own;       /* one of our functions, which stock cannot compute */
    const char *method; /* for the report */

    Chain *chain;
    Problem refusal; /* why GDAL's own functions stay with GDAL, once that is known */
    double pixels_asked;
    Window declined; /* was judged as a whole, and does not pay */
} Task;

/* False unless every band has a note that the plugin can work from. The task borrows `bands`. */
bool task_begin(Task *task, GDALRasterBandH *bands, int count, GDALDataType type);
void task_end(Task *task);

/* Begins a job for `area` and picks its back end by the cost of `judged`. Our own functions never
 * get CHOICE_STOCK; with CHOICE_ERROR the error is raised. */
Choice task_choose(Task *task, Job *job, Window area, Window judged);

/* Computes the destination and counts its pixels. */
RunResult task_run(const Task *task, Job *job, Destination destination);

/* Raises the error for one of our functions whose run was abandoned. Returns CE_Failure. */
CPLErr task_fail(const Task *task, const Job *job);
