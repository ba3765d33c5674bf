#include "gdalplugin/job/job.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#include "gdalplugin/gdal/api.h"
#include "gdalplugin/job/report.h"
#include "gdalplugin/job/self_test.h"
#include "gdalplugin/support/system.h"

#define LEAST_UNIT_BYTES (4 * MIB)
#define MOST_HOST_MEMORY host_allowance(768 * MIB)
/* The driver alone takes a few hundred MiB of the host's. */
#define LEAST_MEMORY_FOR_CUDA (768 * MIB)
/* Stock's estimates err low by about this much. */
#define MOST_OVERRUN 3
#define PATIENCE_SECONDS 1.0

struct KeptBlock {
    struct KeptBlock *next;
    const Backend *backend;
    void *memory;
    size_t bytes;
};

static _Atomic int running_jobs;
static _Thread_local bool on_lane_thread;
static pthread_mutex_t notes_lock = PTHREAD_MUTEX_INITIALIZER;

void job_enter_lane_thread(void)
{
    on_lane_thread = true;
}

void job_begin(Job *job, Operation operation)
{
    *job = (Job){.operation = operation,
                 .options = options_read(),
                 .unrepeated = ERROR_LOG_INITIALIZER,
                 .began = seconds_now()};
}

Choice job_decline(Job *job, const char *format, ...)
{
    pthread_mutex_lock(&notes_lock);
    if (!job->reason[0]) {
        va_list arguments;
        va_start(arguments, format);
        (void)vsnprintf(job->reason, sizeof job->reason, format, arguments);
        va_end(arguments);
    }
    pthread_mutex_unlock(&notes_lock);
    return CHOICE_STOCK;
}

static void forget_parents_jobs(void)
{
    running_jobs = 0;
    pthread_mutex_init(&notes_lock, NULL);
}

static void watch_for_fork(void)
{
    pthread_atfork(NULL, NULL, forget_parents_jobs);
}

/* Jobs that run at once divide the cores and the memory. A fifth of the memory stays unplanned,
 * for fragmentation and for jobs that come later. */
static Choice take(Job *job, Backend *backend)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_for_fork);
    const int sharing = max_int(1, job->backend ? running_jobs : ++running_jobs);
    size_t memory = job->options.memory;
    if (backend == &host_backend && memory > MOST_HOST_MEMORY)
        memory = MOST_HOST_MEMORY;
    memory /= (size_t)sharing;

    const int requested = requested_threads(NULL);
    const int threads = on_lane_thread ? 1 : requested ? requested : usable_cores() / sharing;
    const size_t scratch = memory / 10 * 3;
    const size_t affordable = scratch / LEAST_UNIT_BYTES;
    job->backend = backend;
    job->lanes = clamp_int(affordable < (size_t)threads ? (int)affordable : threads, 1, MAX_LANES);
    job->unit_bytes = scratch / (size_t)job->lanes;
    job->cache_bytes = memory / 20 * 7;
    job->kept_bytes = memory / 20 * 3;
    return CHOICE_PLUGIN;
}

static Choice take_gpu_or_fail(Job *job)
{
    const char *why = cuda_unavailable();
    if (!why) {
        cuda_start(job->options.device);
        why = cuda_backend.await_start();
        job_add_time(job, STAGE_START, job->began);
    }
    if (!why)
        return take(job, &cuda_backend);
    job_decline(job, "%s", why);
    if (cuda_is_lost()) /* like the job that met the error */
        return CHOICE_STOCK;
    gdal.CPLError(CE_Failure, CPLE_AppDefined, "GDAL_CUDA_MODE=gpu, but there is no usable GPU: %s",
                  why);
    return CHOICE_ERROR;
}

Choice job_choose(Job *job, const Estimate *estimate)
{
    const bool wants_gpu = job->options.mode == MODE_AUTO || job->options.mode == MODE_GPU;
    if (wants_gpu && thread_is_too_long(estimate->longest_thread))
        return job_decline(job, THREAD_TOO_LONG);
    if (job->options.mode == MODE_GPU && launches_should_overlap(estimate->longest_thread))
        cuda_prefer_overlap();
    switch (job->options.mode) {
    case MODE_OFF: return job_decline(job, SWITCHED_OFF);
    case MODE_HOST: return take(job, &host_backend);
    case MODE_GPU: return take_gpu_or_fail(job);
    case MODE_AUTO: break;
    }
    if (!gpu_pays(estimate))
        return job_decline(job, "too small to gain from the GPU");
    if (usable_memory() < LEAST_MEMORY_FOR_CUDA && !cuda_was_started())
        return job_decline(job, "the process may use too little memory to start CUDA");
    const char *why = cuda_unavailable();
    if (why)
        return job_decline(job, "%s", why);
    if (launches_should_overlap(estimate->longest_thread))
        cuda_prefer_overlap();
    cuda_start(job->options.device);
    job->pace.stock_seconds = estimate->stock_seconds;
    return take(job, &cuda_backend);
}

void job_use_host(Job *job)
{
    take(job, &host_backend);
}

void job_limit_lanes(Job *job, int most, double least_bytes)
{
    const size_t all = job->unit_bytes * (size_t)job->lanes;
    job->lanes = (int)fmax(1, fmin(min_int(job->lanes, most), (double)all / least_bytes));
    job->unit_bytes = all / (size_t)job->lanes;
}

void job_add_time(Job *job, Stage stage, double began)
{
    job->nanoseconds[stage] += (uint64_t)((seconds_now() - began) * 1e9);
}

bool job_keeps_pace(Job *job, double began)
{
    job->pace.waited_nanoseconds += (uint64_t)((seconds_now() - began) * 1e9);
    if (job->backend == &host_backend || job->pace.stock_seconds <= 0)
        return true;
    const double waited = (double)job->pace.waited_nanoseconds * 1e-9 / job->pace.lanes;
    const double share = (double)job->pace.units_begun / job->pace.units;
    return waited < PATIENCE_SECONDS || waited < MOST_OVERRUN * job->pace.stock_seconds * share;
}

void job_count(Job *job, const char *key, uint64_t value)
{
    if (value > 0)
        self_test_note_work(key);
    pthread_mutex_lock(&notes_lock);
    for (int i = 0; i < MAX_JOB_COUNTERS; i++) {
        if (!job->counters[i].key || strcmp(job->counters[i].key, key) == 0) {
            job->counters[i].key = key;
            job->counters[i].value += value;
            break;
        }
    }
    pthread_mutex_unlock(&notes_lock);
}

void job_verified(Job *job, uint64_t compared, uint64_t different)
{
    job_count(job, "verified", compared);
    job_count(job, "different", different);
    if (different > 0)
        gdal.CPLError(CE_Warning, CPLE_AppDefined,
                      "GDAL_CUDA_VERIFY: %" PRIu64 " of %" PRIu64
                      " values of a %s job differ from stock GDAL's, which are kept",
                      different, compared, operation_name(job->operation));
}

bool job_keep(Job *job, void *memory, size_t bytes)
{
    struct KeptBlock *block = malloc(sizeof *block);
    if (!block)
        return false;
    *block = (struct KeptBlock){job->kept, job->backend, memory, bytes};
    while (!atomic_compare_exchange_weak(&job->kept, &block->next, block)) {
    }
    return true;
}

CPLErr job_result_of_stock(Job *job, CPLErr result)
{
    if (job->failure_passed)
        result = CE_Failure;
    error_log_replay(&job->unrepeated, result == CE_None ? CE_Warning : CE_Failure);
    return result;
}

void job_end(Job *job)
{
    error_log_replay(&job->unrepeated, CE_Warning);
    for (struct KeptBlock *block = job->kept, *next = NULL; block; block = next) {
        next = block->next;
        block->backend->release(block->memory, block->bytes);
        free(block);
    }
    job->kept = NULL;
    if (job->backend && --running_jobs <= 0)
        job->backend->trim();
    if (job->pixels > 0)
        self_test_note_work("pixels");
    if (!self_test_running() && !job->silent)
        report_job(job);
}

void job_report_refusal(Operation operation, const char *reason)
{
    Job job;
    job_begin(&job, operation);
    job_decline(&job, "%s", reason);
    job_end(&job);
}
