#include "gdalplugin/job/job.h"

#include <stdarg.h>
#include <stdlib.h>

#include "gdalplugin/gdal/api.h"
#include "gdalplugin/gdal/call_stack.h"
#include "gdalplugin/job/self_test.h"
#include "gdalplugin/support/fork.h"
#include "gdalplugin/support/system.h"

#define LEAST_UNIT_BYTES (4 * MIB)
#define MOST_HOST_MEMORY host_allowance(768 * MIB)
/* The driver alone takes a few hundred MiB of the host's. */
#define LEAST_MEMORY_FOR_CUDA (768 * MIB)
/* A job's buffers, and a lane's stack and malloc arena. Where addresses run out, the C library and
 * GDAL abort. */
#define JOB_ADDRESS_BYTES (1536 * MIB)
#define LANE_ADDRESS_BYTES (160 * MIB)
/* Stock's estimates err low by about this much. */
#define MOST_OVERRUN 3
/* The CPU threads' resampling is reckoned from those, and errs low by up to this much. */
#define CPU_OVERRUN 2
#define PATIENCE_SECONDS 1.0
#define LANES_THAT_FILL_CARD 8
/* Stock resamples fewer within SMALLEST_JOB_SECONDS. */
#define FEWEST_SAMPLES 5e4
/* Fewer may be one unit, or be mostly edges, which have no AVX2 forms. */
#define FEWEST_PIXELS_FOR_CPU 1e6

struct KeptBlock {
    struct KeptBlock *next;
    const Backend *backend;
    void *memory;
    size_t bytes;
};

/* All that have a back end, and those of them that are not inside another. */
static _Atomic int running_jobs, outer_jobs;
PROCESS_LOCK(notes_lock)

static size_t addressable_lanes(void)
{
    const size_t room = free_address_space();
    return room > JOB_ADDRESS_BYTES ? (room - JOB_ADDRESS_BYTES) / LANE_ADDRESS_BYTES : 0;
}

/* Jobs that run at once divide the cores and the memory. A fifth of the memory stays unplanned,
 * for fragmentation and for jobs that come later. */
static void share_out(Job *job)
{
    size_t memory = job->options.memory;
    if (job->backend == &host_backend && memory > MOST_HOST_MEMORY)
        memory = MOST_HOST_MEMORY;
    const int waiting = job->backend == NULL;
    memory /= (size_t)max_int(1, running_jobs + waiting);
    const int requested = job->most_lanes ? job->most_lanes : requested_threads(NULL);
    const int others = outer_jobs - (!waiting || report_count_running_calls(&job->report, 0) > 0);
    int cores = usable_cores() / max_int(1, others + 1);
    if (job->waits_long && job->backend == &cuda_backend)
        cores = max_int(cores, min_int(2 * cores, LANES_THAT_FILL_CARD));
    const int threads = call_is_active(CALL_LANE) ? 1 : requested ? requested : cores;
    const size_t scratch = memory / 10 * 3;
    const size_t affordable = scratch / LEAST_UNIT_BYTES;
    const double most = fmin((double)affordable, (double)addressable_lanes());
    job->lanes = clamp_int((int)fmin(most, threads), 1, MAX_LANES);
    job->unit_bytes = scratch / (size_t)job->lanes;
    job->cache_bytes = memory / 20 * 7;
    job->kept_bytes = memory / 20 * 3;
}

void job_begin(Job *job, Operation operation)
{
    *job = (Job){.options = options_read(),
                 .line = {.operation = operation},
                 .unrepeated = ERROR_LOG_INITIALIZER,
                 .began = seconds_now()};
    report_begin(&job->report);
    share_out(job);
}

Choice job_decline(Job *job, const char *format, ...)
{
    pthread_mutex_lock(&notes_lock);
    if (!job->line.reason[0]) {
        va_list arguments;
        va_start(arguments, format);
        (void)vsnprintf(job->line.reason, sizeof job->line.reason, format, arguments);
        va_end(arguments);
    }
    pthread_mutex_unlock(&notes_lock);
    return CHOICE_STOCK;
}

static void forget_parents_jobs(void)
{
    running_jobs = outer_jobs = 0;
}
IN_FORKED_CHILD(forget_parents_jobs)

void job_take(Job *job, Backend *backend)
{
    if (!job->backend) {
        running_jobs++;
        job->is_nested = report_count_running_calls(&job->report, 1) > 1;
        outer_jobs += !job->is_nested;
    }
    job->backend = backend;
    share_out(job);
}

static Choice take(Job *job, Backend *backend)
{
    job_take(job, backend);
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

const char *job_lacks_gpu(const Job *job)
{
    if (job->options.mode != MODE_AUTO)
        return NULL;
    if (usable_memory() < LEAST_MEMORY_FOR_CUDA && !cuda_was_started())
        return "the process may use too little memory to start CUDA";
    /* CUDA's start would say so too, but too late for the CPU threads to get the job. */
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (visible && (!*visible || *visible == '-') && !cuda_was_started())
        return "CUDA_VISIBLE_DEVICES hides every GPU";
    return cuda_unavailable();
}

bool job_is_tiny(const Job *job, double samples)
{
    return job->options.mode == MODE_AUTO && samples < FEWEST_SAMPLES;
}

bool job_may_resample_on_cpu(const Job *job, double pixels)
{
    return job->options.allows_cpu && job->options.uses_avx2 && pixels >= FEWEST_PIXELS_FOR_CPU;
}

static int working_lanes(const Job *job)
{
    return min_int(job->lanes, usable_cores());
}

bool job_prefers_cpu(const Job *job, const Estimate *estimate, double repeats)
{
    return job->options.allows_cpu && cpu_pays(estimate, working_lanes(job), repeats);
}

static Choice take_cpu(Job *job, const Estimate *estimate)
{
    job_take(job, &host_backend);
    if (!estimate->resamples)
        return CHOICE_PLUGIN;
    job->lanes = min_int(job->lanes, useful_cpu_lanes(estimate));
    /* Flat blocks, as around a warp, take the kernels longer than the library, and then go to it.
     */
    job->options.encodes_by_kernels = false;
    return CHOICE_PLUGIN;
}

static bool wants_overlap(const Estimate *estimate)
{
    return estimate->needs_overlap || launches_should_overlap(estimate->longest_thread);
}

static Choice choose_by_cost(Job *job, const Estimate *estimate, double repeats, bool stock_can)
{
    const Forecast *each = &job->line.forecast;
    const bool prefers_cpu = !stock_can || job_prefers_cpu(job, estimate, repeats);
    const double on_cpu =
        stock_can && estimate->resamples ? fmin(CPU_OVERRUN * each->cpu, each->stock) : each->cpu;
    const double otherwise = prefers_cpu ? on_cpu : each->stock;
    const double running_gpu = each->gpu - gpu_start_seconds();
    const bool pays =
        (prefers_cpu && stock_can && estimate->resamples &&
         gpu_pays_over_cpu(on_cpu - running_gpu, each->stock - running_gpu, repeats)) ||
        gpu_pays(otherwise - running_gpu, repeats);
    const char *why = pays ? job_lacks_gpu(job) : TOO_SMALL;
    if (why && prefers_cpu && stock_can)
        return take_cpu(job, estimate);
    if (why)
        return job_decline(job, "%s", why);
    if (wants_overlap(estimate))
        cuda_prefer_overlap();
    cuda_start(job->options.device);
    job->pace.stock_seconds = each->stock;
    return take(job, &cuda_backend);
}

static Choice choose_by_mode(Job *job, const Estimate *estimate, double repeats, bool stock_can)
{
    if (stock_can && addressable_lanes() == 0)
        return job_decline(job, "ulimit -v leaves too little address space");
    const bool wants_gpu = job->options.mode == MODE_AUTO || job->options.mode == MODE_GPU;
    if (wants_gpu && thread_is_too_long(estimate->longest_thread))
        return job_decline(job, THREAD_TOO_LONG);
    if (job->options.mode == MODE_GPU && wants_overlap(estimate))
        cuda_prefer_overlap();
    switch (job->options.mode) {
    case MODE_OFF: return job_decline(job, SWITCHED_OFF);
    case MODE_HOST: return take(job, &host_backend);
    case MODE_GPU: return take_gpu_or_fail(job);
    case MODE_AUTO: break;
    }
    return choose_by_cost(job, estimate, repeats, stock_can);
}

Choice job_choose(Job *job, const Estimate *estimate, double repeats, bool stock_can)
{
    job->waits_long = estimate->needs_overlap;
    share_out(job);
    job->line.forecast = forecast_of(estimate, working_lanes(job));
    job->line.forecast.gpu += gpu_start_seconds();
    const Choice choice = choose_by_mode(job, estimate, repeats, stock_can);
    return choice == CHOICE_STOCK && !stock_can ? take(job, &host_backend) : choice;
}

void job_limit_lanes(Job *job, int most, double least_bytes)
{
    const size_t all = job->unit_bytes * (size_t)job->lanes;
    job->lanes = (int)fmax(1, fmin(min_int(job->lanes, most), (double)all / least_bytes));
    job->unit_bytes = all / (size_t)job->lanes;
}

void job_add_time(Job *job, Stage stage, double began)
{
    job->line.nanoseconds[stage] += (uint64_t)((seconds_now() - began) * 1e9);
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
    pthread_mutex_lock(&notes_lock);
    report_line_count(&job->line, key, value);
    pthread_mutex_unlock(&notes_lock);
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
    ReportLine *line = &job->line;
    if (job->backend) {
        outer_jobs -= report_count_running_calls(&job->report, -1) == 0;
        if (--running_jobs <= 0)
            job->backend->trim();
        line->threads = job->lanes;
        line->gpu_pixels = job->backend == &host_backend ? 0 : line->pixels;
    }
    line->seconds = seconds_now() - job->began;
    if (line->pixels > 0)
        self_test_note_work("pixels");
    for (int i = 0; i < MAX_COUNTERS && line->counters[i].key; i++)
        if (line->counters[i].value > 0)
            self_test_note_work(line->counters[i].key);
    report_add(&job->report, line);
    report_end(&job->report);
}
