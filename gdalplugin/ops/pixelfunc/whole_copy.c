#include "gdalplugin/ops/pixelfunc/whole_copy.h"

#include <stdlib.h>

#include "gdalplugin/io/inspect.h"
#include "gdalplugin/ops/pixelfunc/task.h"

static CPLErr run_copy(const WholeCopy *copy, const Task *task, Job *job, Destination destination)
{
    if (copy->progress && !copy->progress(0, NULL, copy->progress_arg))
        return whole_copy_interrupted();
    switch (task_run(task, job, destination)) {
    case RUN_DONE: return CE_None;
    case RUN_CANCELLED: return whole_copy_interrupted();
    case RUN_WRITE_FAILED: return CE_Failure;
    case RUN_ABANDONED: break;
    }
    if (task->has_own)
        return task_fail(task, job);
    job->stock_pixels = window_pixels(destination.area);
    return job_result_of_stock(job, whole_copy_by_stock(copy));
}

/* `bands` has the source's, then the destination's. */
static bool take(const WholeCopy *copy, GDALRasterBandH *bands, int count, CPLErr *result)
{
    Task task;
    if (!task_begin(&task, bands, count, gdal.GDALGetRasterDataType(bands[count])))
        return false;
    Job job;
    job_begin(&job, OP_PIXELFUNC);
    if (job.options.verify && !task.has_own)
        return false;
    const Window area = dataset_extent(copy->source);
    /* If it goes to stock, the requests that follow are reported. */
    const Choice choice = task_choose(&task, &job, area, area);
    const Destination destination = {.area = area,
                                     .bands = bands + count,
                                     .progress = copy->progress,
                                     .progress_arg = copy->progress_arg};
    if (choice != CHOICE_STOCK) {
        *result = choice == CHOICE_PLUGIN ? run_copy(copy, &task, &job, destination) : CE_Failure;
        job_end(&job);
    }
    task_end(&task);
    return choice != CHOICE_STOCK;
}

bool pixelfunc_take_copy(const WholeCopy *copy, CPLErr *result)
{
    if (!band_note(gdal.GDALGetRasterBand(copy->source, 1)))
        return false;
    const int count = gdal.GDALGetRasterCount(copy->source);
    GDALRasterBandH *bands = calloc(2 * (size_t)count, sizeof *bands);
    for (int i = 0; bands && i < count; i++) {
        bands[i] = gdal.GDALGetRasterBand(copy->source, i + 1);
        bands[count + i] = gdal.GDALGetRasterBand(copy->destination, i + 1);
    }
    const bool taken = bands && take(copy, bands, count, result);
    free(bands);
    return taken;
}
