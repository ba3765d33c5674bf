#include "gdalplugin/engine/offer.h"

#include "gdalplugin/engine/verify.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/support/memory.h"

/* GDALDatasetPool::_RefDataset may loop forever once nested VRTs leave it one free place. Whether
 * it does depends on the order of the reads. */
enum { SMALLEST_POOL_SIZE = 5 };

/* While `is_judged`, hooks pass their calls on. */
static void enter_stock(CallFrame *frame, bool is_judged)
{
    call_enter(frame, CALL_STOCK, NULL, NULL);
    if (!is_judged)
        call_leave(frame);
}

CPLErr offer_hand_back(Offer *offer)
{
    Progress *progress = &offer->progress;
    const bool has_begun = progress->function && progress->reached > progress->base;
    CallFrame frame;
    enter_stock(&frame, offer->was_judged);
    const CPLErr result = has_begun ? offer->by_stock(offer, rising_progress, progress)
                                    : offer->by_stock(offer, progress->function, progress->arg);
    call_leave(&frame);
    return result;
}

static CPLErr leave_to_stock(Offer *offer, Job *job)
{
    job->line.is_silent = offer->is_silent;
    job->line.stock_pixels = offer->pixels;
    if (offer->only_plugin && !offer->is_unasked) {
        gdal.CPLError(CE_Failure, CPLE_AppDefined, "%s: %s (in %s)", offer->method,
                      job->line.reason, offer->source && *offer->source ? offer->source : "a VRT");
        return CE_Failure;
    }
    return job_result_of_stock(job, offer_hand_back(offer));
}

static Choice choose(Offer *offer, Job *job, Graph *graph)
{
    if (job->options.mode == MODE_OFF && !offer->only_plugin)
        return job_decline(job, SWITCHED_OFF);
    if (dataset_pool_size() < SMALLEST_POOL_SIZE && !offer->only_plugin)
        return job_decline(job, "GDAL_MAX_DATASET_POOL_SIZE is under %d", SMALLEST_POOL_SIZE);
    if (!graph || !offer->describe(offer, graph)) {
        const char *why = graph && graph->why ? graph->why : OUT_OF_HOST_MEMORY;
        job_decline(job, "%s", why);
        if (!offer->only_plugin || offer->is_unasked)
            return CHOICE_STOCK;
        gdal.CPLError(CE_Failure, CPLE_IllegalArg, "%s", why);
        return CHOICE_ERROR;
    }
    if (graph->why_only_stock_reads && !offer->only_plugin)
        return job_decline(job, "%s", graph->why_only_stock_reads);
    offer->was_judged = !graph->totals.reads_virtual;
    return job_choose(job, &graph->totals.estimate, fmax(offer->repeats, 1), !offer->only_plugin);
}

/* The other operations that ran inside it get a line each. Its own has the bytes and the stages. */
static void report_nodes(Job *job, const Graph *graph)
{
    int place = 0;
    for (const Node *node = NULL; (node = graph_next_node(graph, &place));) {
        const uint64_t pixels = window_pixels(node->area);
        if (node->method && node->operation != job->line.operation)
            report_add(&job->report,
                       &(ReportLine){node->operation, .source = node->source,
                                     .method = node->method, .pixels = pixels,
                                     .gpu_pixels = job->backend == &host_backend ? 0 : pixels,
                                     .threads = job->lanes});
    }
}

static void finish_nodes(const Graph *graph)
{
    int place = 0;
    for (Node *node = NULL; (node = graph_next_node(graph, &place));)
        if (node->class->finish)
            node->class->finish(node);
}

static RunResult run_graph(Offer *offer, Job *job, Graph *graph)
{
    /* A job keeps its first reason, but that of a failure matters more than that for the host. */
    char earlier[sizeof job->line.reason];
    memcpy(earlier, job->line.reason, sizeof earlier);
    job->line.reason[0] = '\0';
    RunResult result = RUN_ABANDONED;
    if (!offer->begin || offer->begin(offer, graph))
        result = outputs_run(graph, job, &offer->progress, offer->only_plugin);
    else
        job_decline(job, "%s", graph->why ? graph->why : OUT_OF_HOST_MEMORY);
    job_decline(job, "%s", earlier);
    return result;
}

static CPLErr run_taken(Offer *offer, Job *job, Graph *graph)
{
    const RunResult result = run_graph(offer, job, graph);
    offer->was_done = result == RUN_DONE;
    if (offer->was_done)
        report_nodes(job, graph);
    tile_cache_empty(&graph->tiles);
    if (result == RUN_CANCELLED && offer->cancelled)
        return offer->cancelled();
    if (result == RUN_CANCELLED || result == RUN_WRITE_FAILED)
        return CE_Failure;
    if (offer->was_done && job->options.verify && !offer->only_plugin) {
        job->line.pixels = offer->pixels;
        return verify_outputs(offer, graph);
    }
    if (offer->was_done)
        finish_nodes(graph);
    if (offer->complete) {
        CallFrame frame;
        enter_stock(&frame, offer->was_judged);
        const CPLErr completed = offer->complete(offer, graph, offer->was_done);
        call_leave(&frame);
        return job_result_of_stock(job, completed);
    }
    job->line.pixels = offer->was_done ? offer->pixels : 0;
    offer->is_silent = false;
    return offer->was_done ? CE_None : leave_to_stock(offer, job);
}

CPLErr offer_run(Offer *offer)
{
    /* A dry run has reached real work. Failing keeps unfilled blocks out of GDAL's cache. */
    if (call_state(CALL_DRY_RUN))
        return CE_Failure;
    if (call_is_active(CALL_STOCK) && !offer->only_plugin)
        return offer_hand_back(offer);
    Job job;
    job_begin(&job, offer->operation);
    job.most_lanes = offer->most_lanes;
    offer->job = &job;
    Graph *graph = graph_new(&job);
    const Choice choice = choose(offer, &job, graph);
    job.line.operation = offer->operation;
    job.line.source = offer->source;
    job.line.method = offer->method;
    CPLErr result = CE_Failure;
    job.line.is_silent = offer->only_judges;
    if (offer->only_judges)
        result = choice == CHOICE_PLUGIN ? CE_None : CE_Failure;
    else if (choice == CHOICE_PLUGIN)
        result = run_taken(offer, &job, graph);
    else if (choice == CHOICE_STOCK)
        result = leave_to_stock(offer, &job);
    job_end(&job);
    offer->job = NULL;
    graph_free(graph);
    return result;
}
