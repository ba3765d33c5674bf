#include "gdalplugin/ops/pixelfunc/task.h"

#include "gdalplugin/io/band_io.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/vrt/functions/builder.h"
#include "gdalplugin/support/memory.h"

/* Until stock has had this much to do, opening the sources again to judge it is a loss. */
#define PIXELS_WORTH_JUDGING 250e3

static const char *method_of(const BandNote *note)
{
    return note->kind == BAND_OWN          ? note->function->name
           : note->kind == BAND_EXPRESSION ? "expression"
                                           : "KernelFilteredSource";
}

bool task_begin(Task *task, GDALRasterBandH *bands, int count, GDALDataType type)
{
    *task = (Task){.bands = bands, .count = count, .type = (PixelType)type};
    for (int i = 0; i < count; i++) {
        const BandNote *note = bands[i] ? band_note(bands[i]) : NULL;
        if (!note || note->kind == BAND_SELECTION ||
            (i > 0 && task->has_own != (note->kind == BAND_OWN)))
            return false;
        task->has_own = note->kind == BAND_OWN;
        task->method = task->method ? task->method : method_of(note);
    }
    if (task->has_own && pixel_is_complex(task->type))
        task->type = PIXEL_F64;
    return count > 0;
}

void task_end(Task *task)
{
    chain_free(task->chain);
    task->chain = NULL;
}

/* On false the job's reason says why, and an error is raised for our own functions. */
static bool build(Task *task, Job *job)
{
    if (!task->chain)
        task->chain = chain_of_bands(task->bands, task->count, task->type, job->options.mode);
    if (task->chain && !problem_found(&task->chain->problem))
        return true;
    const char *why = task->chain ? task->chain->problem.text : OUT_OF_HOST_MEMORY;
    job_decline(job, "%s", why);
    if (task->has_own)
        gdal.CPLError(CE_Failure, CPLE_IllegalArg, "%s", why);
    else
        problem_set(&task->refusal, "%s", why);
    task_end(task);
    return false;
}

/* What can be told without a chain. */
static const char *quick_refusal(const Task *task, Mode mode, Window judged)
{
    if (mode == MODE_OFF)
        return SWITCHED_OFF;
    if (problem_found(&task->refusal))
        return task->refusal.text;
    if (mode != MODE_AUTO)
        return NULL;
    if (task->pixels_asked + (double)window_pixels(judged) < PIXELS_WORTH_JUDGING)
        return "too small to gain from the GPU";
    return cuda_unavailable();
}

static Choice choose_by_cost(Task *task, Job *job, Window area, Window judged)
{
    /* Judging the pieces too would count the same missed gain again and again. */
    if (window_holds(task->declined, area) && !cuda_was_started())
        return job_decline(job, "too small to gain from the GPU");
    const Estimate estimate = chain_estimate(task->chain, (double)window_pixels(judged));
    const Choice choice = job_choose(job, &estimate);
    if (choice == CHOICE_STOCK && !window_equal(judged, area))
        task->declined = judged;
    return choice;
}

Choice task_choose(Task *task, Job *job, Window area, Window judged)
{
    const char *name = band_dataset_name(task->bands[0]);
    job->source = *name != '<' ? name : NULL;
    job->method = task->method;
    const char *why = task->has_own ? NULL : quick_refusal(task, job->options.mode, judged);
    task->pixels_asked += (double)window_pixels(area);
    if (why)
        return job_decline(job, "%s", why);
    if (!build(task, job))
        return task->has_own ? CHOICE_ERROR : CHOICE_STOCK;
    const Choice choice = choose_by_cost(task, job, area, judged);
    if (choice != CHOICE_STOCK || !task->has_own)
        return choice;
    job_use_host(job);
    return CHOICE_PLUGIN;
}

RunResult task_run(const Task *task, Job *job, Destination destination)
{
    /* A job keeps its first reason, but that of a failure matters more than that for the host. */
    char earlier[sizeof job->reason];
    memcpy(earlier, job->reason, sizeof earlier);
    job->reason[0] = '\0';
    destination.host_takes_over = task->has_own;
    const RunResult result = chain_run(task->chain, job, &destination);
    job_decline(job, "%s", earlier);
    if (result != RUN_DONE)
        return result;
    job->pixels += window_pixels(destination.area);
    for (int i = 0; i < task->chain->step_count; i++)
        job_count(job, "steps", task->chain->steps[i].run != NULL);
    return result;
}

CPLErr task_fail(const Task *task, const Job *job)
{
    gdal.CPLError(CE_Failure, CPLE_AppDefined, "%s: %s (in %s)", task->method, job->reason,
                  job->source && *job->source ? job->source : "a VRT");
    return CE_Failure;
}
