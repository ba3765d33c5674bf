#include "gdalplugin/engine/outputs.h"

#include "gdalplugin/engine/inputs.h"
#include "gdalplugin/support/memory.h"

typedef struct {
    Output *output;
    Sink *sink;
    bool skips_back_end;
    int *pending; /* the units still to do */
} OutputRun;

int CPL_STDCALL rising_progress(double complete, const char *message, void *progress)
{
    Progress *state = progress;
    state->reached = fmax(state->reached, complete);
    return !state->function || state->function(state->reached, message, state->arg);
}

static Window unit_window(const OutputRun *run, int unit)
{
    return run->output->units.windows[run->pending[unit]];
}

static bool copy_on_host(const OutputRun *run, Lane *lane, Window window)
{
    Node *node = run->output->node;
    HostBuffer pixels = host_buffer_packed(NULL, window, node->bands, node->type);
    pixels.data = lane_staging(lane, host_buffer_bytes(&pixels));
    return pixels.data && node->class->read(node, lane, &pixels) &&
           sink_write_buffer(run->sink, lane, &pixels);
}

static bool compute_unit(void *context, Lane *lane, int unit)
{
    const OutputRun *run = context;
    const Output *output = run->output;
    if (run->skips_back_end)
        return copy_on_host(run, lane, unit_window(run, unit));
    const Raster pixels = node_fetch(output->node, lane, unit_window(run, unit));
    return lane_ok(lane) && (!output->kept || kept_node_put(output->kept, lane, &pixels)) &&
           sink_write(run->sink, lane, &pixels);
}

static bool prepare_unit(void *context, Lane *lane, int unit)
{
    const OutputRun *run = context;
    return !run->skips_back_end && node_prepare(run->output->node, lane, unit_window(run, unit));
}

static bool cut_into_units(OutputRun *run, const Graph *graph, Job *job)
{
    Output *output = run->output;
    Node *node = output->node;
    if (node->class->cut && !output->parts && !output->destination.level)
        return node->class->cut(node, job, run->sink, &output->units);
    const Tiling units = sink_tiling(run->sink, node->bytes_per_pixel,
                                     node->class->read ? node->block : (Window){0});
    /* A job that was sent to the GPU goes there, if only with its other outputs. */
    run->skips_back_end = node->class->read && !node->keeps_order &&
                          tiling_keeps_blocks_whole(&units, node->block) &&
                          (job->backend == &host_backend || graph->totals.computes);
    if (!output->parts)
        return window_list_add_tiles(&output->units, &units);
    for (int i = 0; i < output->parts->count; i++) {
        const Tiling part = tiling_part(&units, output->parts->windows[i]);
        if (!window_list_add_tiles(&output->units, &part))
            return false;
    }
    return true;
}

/* Runs the units that are not done yet. */
static RunResult run_pending(OutputRun *run, Job *job, Plan plan)
{
    Output *output = run->output;
    for (int unit = 0; unit < output->units.count; unit++)
        if (!output->done[unit])
            run->pending[plan.unit_count++] = unit;
    const double share = (double)plan.unit_count / max_int(output->units.count, 1);
    plan.progress_base += plan.progress_scale * (1 - share);
    plan.progress_scale *= share;
    plan.done = array_zeroed((size_t)plan.unit_count, sizeof *plan.done);
    if (!plan.done) {
        job_decline(job, OUT_OF_HOST_MEMORY);
        return RUN_ABANDONED;
    }
    job_count(job, "runs", 1);
    const RunResult result = pipeline_run(job, &plan);
    for (int unit = 0; unit < plan.unit_count; unit++)
        output->done[run->pending[unit]] = plan.done[unit];
    free(plan.done);
    return result;
}

static RunResult finish_on_host(OutputRun *run, Graph *graph, Job *job, Plan plan)
{
    const WindowList *units = &run->output->units;
    int done = 0;
    for (int unit = 0; unit < units->count; unit++)
        done += run->output->done[unit];
    job_count(job, "units_on_host", (uint64_t)(units->count - done));
    job_count(job, "units_on_gpu", (uint64_t)done);
    const Backend *failed = job->backend;
    const double unit_bytes = (double)job->unit_bytes;
    job_take(job, &host_backend);
    job_limit_lanes(job, MAX_LANES, unit_bytes);
    tile_cache_use(&graph->tiles, job);
    failed->trim();
    return run_pending(run, job, plan);
}

static RunResult run_output(Graph *graph, Job *job, Output *output, Plan plan, bool host_takes_over)
{
    const Node *node = output->node;
    job->own_level = output->own_level;
    job->unit_bytes /= (size_t)max_int(node->depth, 1);
    tile_cache_use(&graph->tiles, job);
    OutputRun run = {output, .sink = sink_open(job, &output->destination, node->bands, node->type)};
    if (run.sink && graph_start(graph, job, node) && cut_into_units(&run, graph, job)) {
        output->done = array_zeroed((size_t)output->units.count, sizeof *output->done);
        run.pending = array_zeroed((size_t)output->units.count, sizeof *run.pending);
    }
    plan.context = &run;
    RunResult result = RUN_ABANDONED;
    if (output->done && run.pending) {
        result = run_pending(&run, job, plan);
        if (result == RUN_ABANDONED && host_takes_over && job->backend != &host_backend)
            result = finish_on_host(&run, graph, job, plan);
    } else {
        job_decline(job, OUT_OF_HOST_MEMORY);
    }
    free(run.pending);
    sink_close(run.sink);
    return result;
}

RunResult outputs_run(Graph *graph, Job *job, Progress *progress, bool host_takes_over)
{
    const double scale = progress->scale == 0 && progress->base == 0 ? 1 : progress->scale;
    double total = 0;
    for (int i = 0; i < graph->output_count; i++)
        total += (double)window_pixels(graph->outputs[i]->destination.area);
    Plan plan = {.compute = compute_unit,
                 .prepare = prepare_unit,
                 .progress = rising_progress,
                 .progress_arg = progress,
                 .progress_base = progress->base};
    RunResult result = rising_progress(progress->base, "", progress) ? RUN_DONE : RUN_CANCELLED;
    for (int i = 0; i < graph->output_count && result == RUN_DONE; i++) {
        Output *output = graph->outputs[i];
        plan.progress_base += plan.progress_scale;
        plan.progress_scale = i + 1 == graph->output_count
                                  ? progress->base + scale - plan.progress_base
                                  : scale * (double)window_pixels(output->destination.area) / total;
        const int lanes = job->lanes;
        const size_t unit_bytes = job->unit_bytes;
        const bool flushes_first = output->flush && output->destination.level;
        result = flushes_first && !output->flush(&output->destination)
                     ? RUN_WRITE_FAILED
                     : run_output(graph, job, output, plan, host_takes_over);
        if (output->flush && result != RUN_WRITE_FAILED && !output->flush(&output->destination) &&
            result == RUN_DONE)
            result = RUN_WRITE_FAILED;
        if (i + 1 < graph->output_count) {
            job->lanes = lanes;
            job->unit_bytes = unit_bytes;
        }
    }
    return result;
}
