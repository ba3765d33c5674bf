#include "gdalplugin/pipeline/pipeline.h"

#include <stdlib.h>
#include <unistd.h>

#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/pipeline/lane_state.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/support/system.h"

/* How far lanes may run ahead of the writer. */
#define MOST_QUEUED_BYTES host_allowance(256 * MIB)

typedef struct CallerRequest {
    struct CallerRequest *next;
    CallerTask task;
    void *argument;
    void (*release)(void *argument); /* set if no lane waits for the request */
    size_t bytes;
    bool answered, succeeded;
    const char *complaint; /* about a read that failed */
} CallerRequest;

typedef struct {
    CallerRequest *writes;
    bool computed;
    bool write_lost;
} Unit;

typedef struct Run {
    Job *job;
    const Plan *plan;
    char **caller_options;
    ErrorLog log;

    /* Only the calling thread writes these. After one failed read it makes no more. */
    bool read_failed, failure_is_used_up;
    char complaint[160];    /* GDAL's last message */
    ErrorTrap *inline_trap; /* set if the calling thread is the only lane */

    pthread_mutex_t lock;
    pthread_cond_t wake_caller, wake_lanes;
    RunResult result; /* RUN_DONE for as long as nothing went wrong */
    Unit *units;
    int next_to_prepare, next_to_compute, next_to_commit;
    int next_lane, live_lanes;
    CallerRequest *reads;
    size_t queued_bytes;
} Run;

static void stop(Run *run, RunResult result)
{
    if (run->result == RUN_DONE)
        run->result = result;
    pthread_cond_broadcast(&run->wake_lanes);
    pthread_cond_signal(&run->wake_caller);
}

static void append(CallerRequest **list, CallerRequest *request)
{
    while (*list)
        list = &(*list)->next;
    *list = request;
}

static CallerRequest *take_first(CallerRequest **list)
{
    CallerRequest *request = *list;
    if (request)
        *list = request->next;
    return request;
}

/* ---- On the calling thread, with the lock held ---- */

static void answer(Run *run, CallerRequest *request, bool succeeded)
{
    if (request->release) {
        run->queued_bytes -= request->bytes;
        pthread_mutex_unlock(&run->lock);
        request->release(request->argument);
        free(request);
        pthread_mutex_lock(&run->lock);
    } else {
        request->succeeded = succeeded;
        request->answered = true;
    }
    pthread_cond_broadcast(&run->wake_lanes);
}

/* Some drivers fail only once, or say why only once. Stock would then not meet this failure. */
static void see_if_failure_repeats(Run *run, const CallerRequest *request)
{
    /* Reads within reads would otherwise double the attempts at each level. */
    if (call_is_active(CALL_SECOND_READ))
        return;
    CallFrame frame;
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    gdal.CPLErrorReset();
    call_enter(&frame, CALL_SECOND_READ, NULL, NULL);
    run->job->failure_passed = request->task(request->argument);
    call_leave(&frame);
    run->failure_is_used_up = run->job->failure_passed || gdal.CPLGetLastErrorType() < CE_Failure;
    error_trap_end(&trap);
}

static void serve_read(Run *run, CallerRequest *request)
{
    bool succeeded = false;
    if (run->result == RUN_DONE && !run->read_failed) {
        ErrorTrap trap;
        pthread_mutex_unlock(&run->lock);
        error_trap_begin(&trap, &run->log);
        gdal.CPLErrorReset();
        succeeded = request->task(request->argument);
        if (!succeeded)
            (void)snprintf(run->complaint, sizeof run->complaint, "%s", gdal.CPLGetLastErrorMsg());
        error_trap_end(&trap);
        run->read_failed = !succeeded;
        if (!succeeded)
            see_if_failure_repeats(run, request);
        pthread_mutex_lock(&run->lock);
    }
    request->complaint = run->read_failed ? run->complaint : "";
    answer(run, request, succeeded);
}

static void serve_write(Run *run, Unit *unit)
{
    CallerRequest *request = take_first(&unit->writes);
    bool succeeded = false;
    if (run->result == RUN_DONE) {
        pthread_mutex_unlock(&run->lock);
        succeeded = request->task(request->argument);
        pthread_mutex_lock(&run->lock);
    }
    if (!succeeded) {
        unit->write_lost = true;
        stop(run, RUN_WRITE_FAILED);
    }
    answer(run, request, succeeded);
}

static void report_progress(Run *run)
{
    const Plan *plan = run->plan;
    if (!plan->progress)
        return;
    const double share = (double)run->next_to_commit / plan->unit_count;
    pthread_mutex_unlock(&run->lock);
    const bool go_on =
        plan->progress(plan->progress_base + plan->progress_scale * share, "", plan->progress_arg);
    pthread_mutex_lock(&run->lock);
    if (!go_on)
        stop(run, RUN_CANCELLED);
}

/* The unit whose write is next; once the run has stopped, any that still has one to refuse. */
static Unit *unit_to_write(Run *run)
{
    const int end = run->result == RUN_DONE ? run->next_to_commit + 1 : run->next_to_compute;
    for (int i = run->next_to_commit; i < end && i < run->plan->unit_count; i++)
        if (run->units[i].writes)
            return &run->units[i];
    return NULL;
}

/* Does one piece of the calling thread's work. False if there is none now. */
static bool serve_once(Run *run)
{
    Unit *unit = unit_to_write(run);
    if (run->reads) {
        serve_read(run, take_first(&run->reads));
    } else if (unit) {
        serve_write(run, unit);
    } else if (run->result == RUN_DONE && run->next_to_commit < run->plan->unit_count &&
               run->units[run->next_to_commit].computed) {
        run->next_to_commit++;
        pthread_cond_broadcast(&run->wake_lanes);
        report_progress(run);
    } else {
        return false;
    }
    return true;
}

/* ---- On a lane ---- */

/* With the lock held. A lane that is itself the calling thread does that thread's work at once. */
static void call_caller(Run *run)
{
    if (!run->inline_trap) {
        pthread_cond_signal(&run->wake_caller);
        return;
    }
    error_trap_end(run->inline_trap);
    while (serve_once(run)) {
    }
    error_trap_begin(run->inline_trap, &run->log);
}

static bool ask_and_wait(Lane *lane, CallerRequest **list, const char *what, CallerTask task,
                         void *argument)
{
    Run *run = lane->run;
    CallerRequest request = {.task = task, .argument = argument, .complaint = ""};
    if (!lane_ok(lane))
        return false;
    pthread_mutex_lock(&run->lock);
    append(list, &request);
    call_caller(run);
    while (!request.answered)
        pthread_cond_wait(&run->wake_lanes, &run->lock);
    pthread_mutex_unlock(&run->lock);
    /* NOLINTNEXTLINE(clang-analyzer-core.StackAddressEscape): the caller has unlinked it */
    return request.succeeded || lane_fail(lane, "a %s failed%s%s", what,
                                          request.complaint[0] ? ": " : "", request.complaint);
}

bool lane_on_caller(Lane *lane, CallerTask task, void *argument)
{
    return ask_and_wait(lane, &lane->run->reads, "read", task, argument);
}

bool lane_write_in_order(Lane *lane, CallerTask task, void *argument)
{
    return ask_and_wait(lane, &lane->run->units[lane->unit].writes, "write", task, argument);
}

bool lane_write_later(Lane *lane, CallerTask task, void (*release)(void *argument), void *argument,
                      size_t bytes)
{
    Run *run = lane->run;
    CallerRequest *request = lane_ok(lane) ? malloc(sizeof *request) : NULL;
    if (!request) {
        release(argument);
        return lane_fail(lane, OUT_OF_HOST_MEMORY);
    }
    *request =
        (CallerRequest){.task = task, .argument = argument, .release = release, .bytes = bytes};
    pthread_mutex_lock(&run->lock);
    append(&run->units[lane->unit].writes, request);
    run->queued_bytes += bytes;
    call_caller(run);
    while (run->result == RUN_DONE && run->queued_bytes > MOST_QUEUED_BYTES &&
           lane->unit != run->next_to_commit)
        pthread_cond_wait(&run->wake_lanes, &run->lock);
    pthread_mutex_unlock(&run->lock);
    return true;
}

void lane_pause(Lane *lane)
{
    usleep(300);
    pthread_mutex_lock(&lane->run->lock);
    if (lane->run->result != RUN_DONE)
        lane_fail(lane, "the run has stopped");
    pthread_mutex_unlock(&lane->run->lock);
}

/* The next number of `counter`, or -1 when the units are used up or the run has stopped. */
static int claim(Run *run, int *counter)
{
    pthread_mutex_lock(&run->lock);
    const int unit =
        run->result == RUN_DONE && *counter < run->plan->unit_count ? (*counter)++ : -1;
    pthread_mutex_unlock(&run->lock);
    return unit;
}

static void prepare_while_starting(Lane *lane)
{
    const Plan *plan = lane->run->plan;
    while (plan->prepare && lane_ok(lane) && lane->backend->is_starting()) {
        const int unit = claim(lane->run, &lane->run->next_to_prepare);
        if (unit < 0 || !plan->prepare(plan->context, lane, unit))
            break;
    }
}

static void compute_units(Lane *lane)
{
    Run *run = lane->run;
    while ((lane->unit = claim(run, &run->next_to_compute)) >= 0) {
        run->job->pace.units_begun = lane->unit + 1;
        const bool computed = lane_ok(lane) &&
                              run->plan->compute(run->plan->context, lane, lane->unit) &&
                              lane_ok(lane);
        lane_release(lane, 0);
        pthread_mutex_lock(&run->lock);
        run->units[lane->unit].computed = computed;
        if (!computed || !lane_ok(lane)) {
            if (run->result == RUN_DONE)
                job_decline(run->job, "%s", lane_ok(lane) ? "a unit failed" : lane->failure);
            stop(run, RUN_ABANDONED);
        }
        call_caller(run);
        pthread_mutex_unlock(&run->lock);
    }
}

static void run_lane(Run *run, int index, ErrorTrap *trap)
{
    Lane lane;
    error_trap_begin(trap, &run->log);
    lane_open(&lane, run->job, index);
    lane.run = run;
    prepare_while_starting(&lane);
    compute_units(&lane);
    lane_close(&lane);
    error_trap_end(trap);
}

static void *lane_thread(void *argument)
{
    Run *run = argument;
    ErrorTrap trap;
    CallFrame frames[2];
    call_enter(&frames[0], CALL_LANE, NULL, NULL);
    call_enter(&frames[1], CALL_JOB, NULL, run->job->report.outermost);
    gdal.CPLSetThreadLocalConfigOptions((const char *const *)run->caller_options);
    pthread_mutex_lock(&run->lock);
    const int index = run->next_lane++;
    pthread_mutex_unlock(&run->lock);

    run_lane(run, index, &trap);
    call_leave(&frames[0]);

    pthread_mutex_lock(&run->lock);
    run->live_lanes--;
    pthread_cond_signal(&run->wake_caller);
    pthread_mutex_unlock(&run->lock);
    return NULL;
}

/* ---- The run as a whole ---- */

/* False if no thread could be started. */
static bool run_on_threads(Run *run, int lanes)
{
    pthread_t threads[MAX_LANES];
    int started = 0;
    run->caller_options = gdal.CPLGetThreadLocalConfigOptions();
    while (started < lanes && start_thread(&threads[started], lane_thread, run))
        started++;

    pthread_mutex_lock(&run->lock);
    run->live_lanes += started;
    for (;;) {
        if (serve_once(run))
            continue;
        if (run->live_lanes == 0)
            break;
        pthread_cond_wait(&run->wake_caller, &run->lock);
    }
    pthread_mutex_unlock(&run->lock);

    for (int i = 0; i < started; i++)
        pthread_join(threads[i], NULL);
    gdal.CSLDestroy(run->caller_options);
    return started > 0;
}

RunResult pipeline_run(Job *job, const Plan *plan)
{
    if (plan->unit_count <= 0)
        return RUN_DONE;
    Run run = {
        .job = job,
        .plan = plan,
        .log = ERROR_LOG_INITIALIZER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .wake_caller = PTHREAD_COND_INITIALIZER,
        .wake_lanes = PTHREAD_COND_INITIALIZER,
        .units = calloc((size_t)plan->unit_count, sizeof(Unit)),
    };
    if (!run.units) {
        job_decline(job, OUT_OF_HOST_MEMORY);
        return RUN_ABANDONED;
    }
    const int lanes = min_int(min_int(job->lanes, MAX_LANES), plan->unit_count);
    job->pace.lanes = max_int(lanes, 1);
    job->pace.units = plan->unit_count;
    job->pace.waited_nanoseconds = 0;
    ErrorTrap trap;
    if (lanes <= 1 || !run_on_threads(&run, lanes)) {
        run.inline_trap = &trap;
        run_lane(&run, 0, &trap);
    }
    for (int i = 0; plan->done && i < plan->unit_count; i++)
        plan->done[i] = run.units[i].computed && !run.units[i].write_lost;
    free(run.units);
    /* After an abandoned run, stock meets the failures again, or the job keeps them. */
    if (run.failure_is_used_up) {
        error_trap_begin(&trap, &job->unrepeated);
        error_log_replay(&run.log, CE_Failure);
        error_trap_end(&trap);
    }
    error_log_replay(&run.log, run.result == RUN_DONE ? CE_Failure : CE_Warning);
    return run.result;
}
