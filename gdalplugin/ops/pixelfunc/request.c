#include "gdalplugin/ops/pixelfunc/request.h"

#include <stdlib.h>

#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/io/band_io.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/ops/pixelfunc/scan.h"
#include "gdalplugin/ops/pixelfunc/task.h"
#include "gdalplugin/vrt/functions/builder.h"
#include "gdalplugin/vrt/functions/stock_checks.h"
#include "gdalplugin/support/system.h"

#define HELD_PER_DATASET (64 * MIB)
#define HELD_IN_PROCESS host_allowance(256 * MIB)

/* Beyond this many in the process, a chain closes its files after each job. */
enum { DATASETS_KEPT_OPEN = 64, SESSIONS_PER_BAND = 2 };

/* Whatever can change a band's pixels or chain while the band lives. Compared bit for bit. */
typedef struct {
    GDALRasterBandH band;
    uint64_t serial;
    double nodata;
    double geotransform[6];
    int has_nodata;
    Mode mode;
} BandState;

/* Lasts from one request to the next, in the note of its first band. */
typedef struct Session {
    struct Session *next;
    Task task;
    Scan scan;
    HostBuffer held; /* computed ahead */
    BandState states[];
} Session;

static _Atomic size_t held_bytes;

static void drop_held(Session *session)
{
    held_bytes -= host_buffer_bytes(&session->held);
    free(session->held.data);
    session->held = (HostBuffer){0};
}

static void free_sessions(void *first)
{
    for (Session *session = first, *next = NULL; session; session = next) {
        next = session->next;
        drop_held(session);
        task_end(&session->task);
        free(session->task.bands);
        free(session);
    }
}

static Session *new_session(const Task *task, Mode mode)
{
    Session *session = calloc(1, sizeof *session + (size_t)task->count * sizeof(BandState));
    if (!session)
        return NULL;
    session->task = *task;
    session->task.bands = band_list_copy(task->bands, task->count);
    for (int i = 0; i < task->count; i++) {
        BandState *state = &session->states[i];
        state->band = task->bands[i];
        state->serial = band_note(state->band)->serial;
        state->has_nodata = band_nodata(state->band, &state->nodata);
        state->mode = mode;
        band_geotransform(state->band, state->geotransform);
    }
    if (session->task.bands)
        return session;
    free(session);
    return NULL;
}

static bool same_session(const Session *a, const Session *b)
{
    return a->task.count == b->task.count && a->task.type == b->task.type &&
           /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-*): NaN must equal NaN */
           memcmp(a->states, b->states, (size_t)a->task.count * sizeof(BandState)) == 0;
}

/* The one from an earlier request, or a new one in place of the oldest. */
static Session *session_for(const Task *task, Mode mode)
{
    BandNote *note = band_note(task->bands[0]);
    Session *fresh = new_session(task, mode);
    if (!fresh)
        return NULL;
    for (Session *known = note->cache; known; known = known->next) {
        if (same_session(known, fresh)) {
            free_sessions(fresh);
            return known;
        }
    }
    fresh->next = note->cache;
    note->cache = fresh;
    note->free_cache = free_sessions;
    Session *last = fresh;
    for (int kept = 1; kept < SESSIONS_PER_BAND && last->next; kept++)
        last = last->next;
    free_sessions(last->next);
    last->next = NULL;
    return fresh;
}

static Window window_ahead(const Session *session)
{
    const Task *task = &session->task;
    GDALDatasetH dataset = gdal.GDALGetBandDataset(task->bands[0]);
    const int bands = max_int(task->count, dataset ? gdal.GDALGetRasterCount(dataset) : 1);
    const size_t bytes = held_bytes < HELD_IN_PROCESS ? HELD_PER_DATASET : 0;
    return scan_ahead(&session->scan, band_extent(task->bands[0]),
                      bytes / (size_t)bands / (size_t)pixel_size(task->type));
}

static bool serve_held(Session *session, const Request *request)
{
    const Window area = request->buffer.area;
    const Window held = session->held.area;
    if (!window_holds(held, area))
        return false;
    host_buffer_copy(&request->buffer, &session->held);
    if (area.x + area.width == held.x + held.width && area.y + area.height == held.y + held.height)
        drop_held(session);
    if (request->progress)
        request->progress(1, "", request->progress_arg);
    return true;
}

static RunResult compute_held(Session *session, Job *job, Window window)
{
    const Task *task = &session->task;
    HostBuffer buffer = host_buffer_packed(NULL, window, task->count, task->type);
    buffer.data = malloc(host_buffer_bytes(&buffer));
    session->held = buffer;
    held_bytes += host_buffer_bytes(&buffer);
    const RunResult result =
        buffer.data ? task_run(task, job, (Destination){.area = window, .buffer = &buffer})
                    : RUN_ABANDONED;
    if (result != RUN_DONE)
        drop_held(session);
    return result;
}

static CPLErr hand_back(const Request *request, Job *job)
{
    job->stock_pixels += window_pixels(request->buffer.area);
    return job_result_of_stock(job, request->by_stock(request));
}

static CPLErr verify(Session *session, const Request *request, Job *job)
{
    const Window area = request->buffer.area;
    if (compute_held(session, job, area) != RUN_DONE)
        return hand_back(request, job);
    const bool before = stock_only_set(true);
    const CPLErr error = request->by_stock(request);
    stock_only_set(before);
    if (error == CE_None)
        job_verified(job, window_pixels(area) * (size_t)request->buffer.bands,
                     host_buffer_differences(&session->held, &request->buffer));
    drop_held(session);
    return error;
}

static CPLErr compute(Session *session, const Request *request, Job *job, Window ahead)
{
    const Task *task = &session->task;
    const Window area = request->buffer.area;
    if (job->options.verify && !task->has_own)
        return verify(session, request, job);
    /* Trouble in pixels that nobody has asked for yet must not fail this request. */
    if (!window_equal(ahead, area) && !task->chain->reads_memory) {
        if (compute_held(session, job, ahead) == RUN_DONE && serve_held(session, request))
            return CE_None;
        session->scan = (Scan){0};
        if (job->failure_passed)
            return job_result_of_stock(job, CE_Failure);
    }
    const Destination destination = {.area = area,
                                     .buffer = &request->buffer,
                                     .progress = request->progress,
                                     .progress_arg = request->progress_arg};
    switch (task_run(task, job, destination)) {
    case RUN_DONE: return CE_None;
    case RUN_ABANDONED: return task->has_own ? task_fail(task, job) : hand_back(request, job);
    case RUN_CANCELLED: return error_cancelled();
    default: return CE_Failure;
    }
}

CPLErr request_serve(const Request *request)
{
    Task asked;
    const HostBuffer *buffer = &request->buffer;
    if (!task_begin(&asked, request->bands, buffer->bands, (GDALDataType)buffer->type) ||
        (stock_only() && !asked.has_own))
        return request->by_stock(request);
    Job job;
    job_begin(&job, OP_PIXELFUNC);
    Session *session = session_for(&asked, job.options.mode);
    if (!session)
        return request->by_stock(request);
    scan_note(&session->scan, buffer->area);
    if (serve_held(session, request))
        return CE_None;
    drop_held(session);

    Task *task = &session->task;
    const Window ahead = window_ahead(session);
    const Choice choice =
        task_choose(task, &job, buffer->area,
                    scan_remainder(&session->scan, band_extent(task->bands[0]), ahead));
    /* GDAL goes on band by band, and each of those requests is reported. */
    if (choice == CHOICE_STOCK && buffer->bands > 1)
        return request->by_stock(request);
    const CPLErr error = choice == CHOICE_PLUGIN  ? compute(session, request, &job, ahead)
                         : choice == CHOICE_STOCK ? hand_back(request, &job)
                                                  : CE_Failure;
    job_end(&job);
    if (chain_open_datasets() > DATASETS_KEPT_OPEN)
        task_end(task);
    return error;
}
