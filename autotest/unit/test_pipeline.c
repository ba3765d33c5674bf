#include "unit.h"

#include <pthread.h>
#include <stdlib.h>

#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/pipeline/pipeline.h"

enum { UNITS = 200, NEVER = -1 };

typedef struct {
    int failing_read, failing_write, cancel_after;
    pthread_t caller;
    int written[UNITS];
    int writes;
    double progress;
    bool on_wrong_thread;
    bool done[UNITS];
} Story;

typedef struct {
    Story *story;
    int unit;
} Errand;

static bool read_unit(void *argument)
{
    const Errand *errand = argument;
    errand->story->on_wrong_thread |= !pthread_equal(pthread_self(), errand->story->caller);
    if (errand->unit == errand->story->failing_read)
        gdal.CPLError(CE_Failure, CPLE_FileIO, "bad block");
    return errand->unit != errand->story->failing_read;
}

static bool write_unit(void *argument)
{
    const Errand *errand = argument;
    Story *story = errand->story;
    story->on_wrong_thread |= !pthread_equal(pthread_self(), story->caller);
    if (errand->unit == story->failing_write) {
        gdal.CPLError(CE_Failure, CPLE_FileIO, "disk full");
        return false;
    }
    story->written[story->writes++] = errand->unit;
    return true;
}

static bool compute(void *context, Lane *lane, int unit)
{
    Errand errand = {context, unit};
    gdal.CPLError(CE_Warning, CPLE_AppDefined, "%s", gdal.CPLGetConfigOption("GREETING", "unset"));
    if (!lane_alloc(lane, 1000) || !lane_on_caller(lane, read_unit, &errand))
        return false;
    Errand *later = unit % 2 ? malloc(sizeof *later) : NULL;
    if (!later)
        return lane_write_in_order(lane, write_unit, &errand);
    *later = errand;
    return lane_write_later(lane, write_unit, free, later, 100 << 20);
}

static int CPL_STDCALL progress(double complete, const char *message, void *context)
{
    (void)message;
    Story *story = context;
    story->on_wrong_thread |=
        !pthread_equal(pthread_self(), story->caller) || complete < story->progress;
    story->progress = complete;
    return story->cancel_after == NEVER || story->writes < story->cancel_after;
}

/* Runs the story on one lane and on eight. `messages` is what the caller must hear. */
static void tell(Story plot, RunResult ending, const char *reason, const char *messages)
{
    for (int lanes = 1; lanes <= 8; lanes += 7) {
        Story story = plot;
        story.caller = pthread_self();
        Job job;
        job_begin(&job, OP_WARP);
        job_take(&job, &host_backend);
        job.lanes = lanes;
        const Plan plan = {UNITS, &story, compute, NULL, progress, &story, 0, 1, story.done};
        ErrorLog log = ERROR_LOG_INITIALIZER;
        ErrorTrap trap;
        gdal.CPLSetThreadLocalConfigOption("GREETING", "hello");
        error_trap_begin(&trap, &log);
        assert_int_equal(pipeline_run(&job, &plan), ending);
        error_trap_end(&trap);

        char heard[64] = "";
        for (int i = 0; i < log.count; i++)
            (void)snprintf(heard + strlen(heard), sizeof heard - strlen(heard), "%s;",
                           log.messages[i].text);
        error_log_replay(&log, CE_None);
        assert_string_equal(heard, messages);
        assert_string_equal(job.line.reason, reason);
        assert_false(story.on_wrong_thread);
        assert_int_equal(story.writes == UNITS && story.progress == 1, ending == RUN_DONE);
        for (int unit = 0; unit < UNITS; unit++) {
            assert_int_equal(story.done[unit], unit < story.writes);
            assert_true(unit >= story.writes || story.written[unit] == unit);
        }
        job_end(&job);
    }
}

static void units_are_written_in_order_on_the_calling_thread(void **state)
{
    (void)state;
    tell((Story){.failing_read = NEVER, .failing_write = NEVER, .cancel_after = NEVER}, RUN_DONE,
         "", "hello;");
}

static void a_failed_read_abandons_the_run_without_an_error(void **state)
{
    (void)state;
    tell((Story){.failing_read = 77, .failing_write = NEVER, .cancel_after = NEVER}, RUN_ABANDONED,
         "a read failed: bad block", "hello;");
}

static void a_failed_write_reaches_the_caller(void **state)
{
    (void)state;
    for (int unit = 40; unit <= 41; unit++)
        tell((Story){.failing_read = NEVER, .failing_write = unit, .cancel_after = NEVER},
             RUN_WRITE_FAILED, "", "disk full;hello;");
}

static void progress_can_cancel(void **state)
{
    (void)state;
    tell((Story){.failing_read = NEVER, .failing_write = NEVER, .cancel_after = 50}, RUN_CANCELLED,
         "", "hello;");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(units_are_written_in_order_on_the_calling_thread),
        cmocka_unit_test(a_failed_read_abandons_the_run_without_an_error),
        cmocka_unit_test(a_failed_write_reaches_the_caller),
        cmocka_unit_test(progress_can_cancel),
    };
    return cmocka_run_group_tests(tests, load_gdal, NULL);
}
