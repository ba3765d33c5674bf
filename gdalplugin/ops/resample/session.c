#include "gdalplugin/ops/resample/session.h"

#include <stdio.h>
#include <stdlib.h>

#include "gdalplugin/io/band_io.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/job/self_test.h"
#include "gdalplugin/ops/resample/source_window.h"
#include "gdalplugin/ops/resample/self_test.h"

static _Thread_local Session *current;

void session_begin(Session *session, GDALDatasetH copied)
{
    *session = (Session){.copied = copied, .outer = current};
    current = session;
    if (copied)
        source_window_forget();
}

void session_end(Session *session)
{
    current = session->outer;
    if (session->copied)
        source_window_forget();
    ahead_close(session->ahead);
    if (session->begun)
        job_end(&session->job);
}

Session *session_current(void)
{
    return current && !current->busy && !self_test_running() ? current : NULL;
}

static void begin_job(Session *session, const Reads *reads)
{
    session->begun = true;
    job_begin(&session->job, OP_RESAMPLE);
    (void)snprintf(session->name, sizeof session->name, "%s",
                   band_dataset_name(reads->members[0].band));
    session->job.source = session->name;
    session->job.method = method_name(reads->method);
}

/* How many such reads the whole copy amounts to. */
static double repeats(const Session *session, const Reads *reads)
{
    if (!session->copied)
        return 1;
    const double whole = (double)window_pixels(dataset_extent(session->copied)) *
                         gdal.GDALGetRasterCount(session->copied);
    const double part = (double)window_pixels(placement_window(reads->placements));
    return fmax(1, whole / (part * reads->member_count));
}

Choice session_choose(Session *session, const Reads *reads)
{
    Job *job = &session->job;
    if (!session->begun)
        begin_job(session, reads);
    if (session->decided && session->choice == CHOICE_STOCK)
        return CHOICE_STOCK;
    const char *why = job->options.mode == MODE_OFF ? SWITCHED_OFF : reads_unsupported(reads);
    if (why)
        return job_decline(job, "%s", why);
    if (!session->decided || session->choice == CHOICE_ERROR) {
        const Estimate estimate = reads_estimate(reads, repeats(session, reads));
        session->choice = job_choose(job, &estimate);
        session->decided = true;
    }
    if (session->choice == CHOICE_PLUGIN &&
        !reads_pass_self_test(reads->method, gdal.GDALGetRasterDataType(reads->members[0].band)))
        return job_decline(job, "this release of GDAL failed the self-test");
    return session->choice;
}

/* RUN_ABANDONED leaves the request to stock. */
static RunResult compute(Session *session, const Reads *reads, const HostBuffer *buffer,
                         Progress *progress)
{
    Job *job = &session->job;
    bool abandoned = false;
    if (session->copied && !session->ahead)
        session->ahead = ahead_open(dataset_extent(session->copied));
    if (session->ahead && ahead_serve(session->ahead, job, reads, buffer, &abandoned))
        return rising_progress(1, "", progress) ? RUN_DONE : RUN_CANCELLED;

    if (!abandoned && session->copied && job->options.mode == MODE_AUTO) {
        const Estimate alone = reads_estimate(reads, 1);
        if (!gpu_pays(&alone)) {
            job_decline(job, "small requests that could not be foreseen");
            return RUN_ABANDONED;
        }
    }
    const RunResult result =
        abandoned ? RUN_ABANDONED : reads_run(job, reads, NULL, buffer, progress);
    job_count(job, "runs", 1);
    if (result == RUN_ABANDONED)
        session->choice = CHOICE_STOCK;
    return result;
}

/* Stock's function, with progress that carries on from the plugin's. */
static CPLErr redo_by_stock(const Request *request, Progress *progress)
{
    GDALRasterIOExtraArg *extra = request->extra;
    extra->pfnProgress = rising_progress;
    extra->pProgressData = progress;
    const CPLErr result = request->by_stock(request->call);
    extra->pfnProgress = progress->function;
    extra->pProgressData = progress->arg;
    return result;
}

static CPLErr serve_taken(Session *session, const Request *request)
{
    Job *job = &session->job;
    const HostBuffer *buffer = &request->buffer;
    const size_t pixels = window_pixels(buffer->area);
    const size_t samples = pixels * (size_t)buffer->bands;
    Progress progress = {request->extra->pfnProgress, request->extra->pProgressData, 0};
    HostBuffer ours = host_buffer_packed(NULL, buffer->area, buffer->bands, buffer->type);
    void *spare = job->options.verify ? malloc(host_buffer_bytes(&ours)) : NULL;
    ours.data = spare;
    if (!spare)
        ours = *buffer;

    const RunResult run = compute(session, &request->reads, &ours, &progress);
    *(run == RUN_ABANDONED ? &job->stock_pixels : &job->pixels) += pixels;
    /* Stock ends a cancelled read without a message too. */
    CPLErr result = run == RUN_DONE ? CE_None : CE_Failure;
    if (run == RUN_ABANDONED || (run == RUN_DONE && spare))
        result = job_result_of_stock(job, redo_by_stock(request, &progress));
    if (run == RUN_DONE && spare && result == CE_None)
        job_verified(job, samples, host_buffer_differences(&ours, buffer));
    free(spare);
    return result;
}

static CPLErr serve(Session *session, const Request *request)
{

    session->busy = true;
    CPLErr result = CE_Failure;
    switch (session_choose(session, &request->reads)) {
    case CHOICE_PLUGIN: result = serve_taken(session, request); break;
    case CHOICE_STOCK:
        session->job.stock_pixels += window_pixels(request->buffer.area);
        result = job_result_of_stock(&session->job, request->by_stock(request->call));
        break;
    case CHOICE_ERROR: break;
    }
    session->busy = false;
    return result;
}

CPLErr session_handle(const Request *request)
{
    Session *session = session_current();
    if (session && session->interceptor)
        return session->interceptor(session->interceptor_context, request);
    if (session)
        return serve(session, request);
    Session single;
    session_begin(&single, NULL);
    const CPLErr result = serve(&single, request);
    session_end(&single);
    return result;
}
