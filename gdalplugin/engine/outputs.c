#include "gdalplugin/engine/outputs.h"

#include "gdalplugin/engine/kept.h"
#include "gdalplugin/support/memory.h"

typedef struct {
    Output *output;
    Sink *sink;
    bool skips_back_end;
} OutputRun;

typedef struct {
    const OutputRun *run;
    int number;
    int row;      /* of the group's highest units */
    double right; /* as a share of the width */
} GroupUnit;

/* Outputs that run together. */
typedef struct {
    OutputRun *runs;
    int count;
    GroupUnit *pending; /* the units still to do */
    int unit_count;
} OutputGroup;

int CPL_STDCALL rising_progress(double complete, const char *message, void *progress)
{
    Progress *state = progress;
    state->reached = fmax(state->reached, complete);
    return !state->function || state->function(state->reached, message, state->arg);
}

static Window unit_window(const GroupUnit *unit)
{
    return unit->run->output->units.windows[unit->number];
}

static bool copy_on_host(const OutputRun *run, Lane *lane, Window window)
{
    Node *node = run->output->node;
    HostBuffer pixels = host_buffer_packed(NULL, window, node->bands, node->type);
    pixels.data = lane_staging(lane, host_buffer_bytes(&pixels));
    return pixels.data && node->class->read(node, lane, &pixels) &&
           sink_write_buffer(run->sink, lane, &pixels);
}

static bool compute_unit(void *context, Lane *lane, int index)
{
    const GroupUnit *unit = &((const OutputGroup *)context)->pending[index];
    const OutputRun *run = unit->run;
    const Output *output = run->output;
    if (run->skips_back_end)
        return copy_on_host(run, lane, unit_window(unit));
    const Raster pixels = node_fetch(output->node, lane, unit_window(unit));
    return lane_ok(lane) && (!output->kept || kept_node_put(output->kept, lane, &pixels)) &&
           sink_write(run->sink, lane, &pixels);
}

static bool prepare_unit(void *context, Lane *lane, int index)
{
    const GroupUnit *unit = &((const OutputGroup *)context)->pending[index];
    return !unit->run->skips_back_end &&
           node_prepare(unit->run->output->node, lane, unit_window(unit));
}

static bool cut_into_units(OutputRun *run, const Graph *graph, Job *job, bool is_alone)
{
    Output *output = run->output;
    Node *node = output->node;
    if (node->class->cut && !output->parts && !output->destination.cog)
        return node->class->cut(node, job, run->sink, &output->units);
    const Tiling units = sink_tiling(run->sink, node->bytes_per_pixel,
                                     node->class->read ? node->block : (Window){0});
    /* A job that was sent to the GPU goes there, if only with its other outputs. */
    run->skips_back_end = node->class->read && !node->keeps_order && is_alone && !output->kept &&
                          !sink_uses_kernels(run->sink) &&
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

static int by_place(const void *first, const void *second)
{
    const GroupUnit *a = first;
    const GroupUnit *b = second;
    if (a->row != b->row)
        return a->row - b->row;
    if (a->right != b->right)
        return a->right < b->right ? -1 : 1;
    return a->run != b->run ? (int)(a->run - b->run) : a->number - b->number;
}

/* The outputs cover the same ground at different scales. It is crossed in rows, from left to right,
 * so that what they share is still in the cache. */
static void sort_by_place(const OutputGroup *group, int count)
{
    double highest = 0;
    for (const GroupUnit *unit = group->pending; unit < group->pending + count; unit++)
        highest =
            fmax(highest, (double)unit_window(unit).height / unit->run->output->node->area.height);
    for (GroupUnit *unit = group->pending; unit < group->pending + count; unit++) {
        const Window window = unit_window(unit);
        const Window area = unit->run->output->node->area;
        unit->row = (int)((window.y + window.height / 2.0) / area.height / highest);
        unit->right = (double)(window.x + window.width) / area.width;
    }
    qsort(group->pending, (size_t)count, sizeof *group->pending, by_place);
}

/* Runs the units that are not done yet. */
static RunResult run_pending(const OutputGroup *group, Job *job, Plan plan)
{
    for (const OutputRun *run = group->runs; run < group->runs + group->count; run++)
        for (int unit = 0; unit < run->output->units.count; unit++)
            if (!run->output->done[unit])
                group->pending[plan.unit_count++] = (GroupUnit){run, .number = unit};
    if (group->count > 1)
        sort_by_place(group, plan.unit_count);
    const double share = (double)plan.unit_count / max_int(group->unit_count, 1);
    plan.progress_base += plan.progress_scale * (1 - share);
    plan.progress_scale *= share;
    plan.done = array_zeroed((size_t)plan.unit_count, sizeof *plan.done);
    if (!plan.done) {
        job_decline(job, OUT_OF_HOST_MEMORY);
        return RUN_ABANDONED;
    }
    job_count(job, "runs", 1);
    const RunResult result = pipeline_run(job, &plan);
    for (int i = 0; i < plan.unit_count; i++)
        group->pending[i].run->output->done[group->pending[i].number] = plan.done[i];
    free(plan.done);
    return result;
}

static RunResult finish_on_host(const OutputGroup *group, Graph *graph, Job *job, Plan plan)
{
    int done = 0;
    for (const OutputRun *run = group->runs; run < group->runs + group->count; run++)
        for (int unit = 0; unit < run->output->units.count; unit++)
            done += run->output->done[unit];
    job_count(job, "units_on_host", (uint64_t)(group->unit_count - done));
    job_count(job, "units_on_gpu", (uint64_t)done);
    const Backend *failed = job->backend;
    const double unit_bytes = (double)job->unit_bytes;
    job_take(job, &host_backend);
    job_limit_lanes(job, MAX_LANES, unit_bytes);
    tile_cache_use(&graph->tiles, job);
    failed->trim();
    return run_pending(group, job, plan);
}

static bool open_group(OutputGroup *group, Graph *graph, Job *job, Output *const *outputs)
{
    int depth = 1;
    for (int i = 0; i < group->count; i++)
        depth = max_int(depth, outputs[i]->node->depth);
    job->own_level = outputs[0]->own_level;
    job->unit_bytes /= (size_t)depth;
    tile_cache_use(&graph->tiles, job);
    for (int i = 0; i < group->count; i++) {
        Output *output = outputs[i];
        const Node *node = output->node;
        OutputRun *run = &group->runs[i];
        *run = (OutputRun){output,
                           .sink = sink_open(job, &output->destination, node->bands, node->type)};
        if (!run->sink || !graph_start(graph, job, node) ||
            !cut_into_units(run, graph, job, group->count == 1) ||
            !(output->done = array_zeroed((size_t)output->units.count, sizeof *output->done)))
            return false;
        group->unit_count += output->units.count;
    }
    group->pending = array_zeroed((size_t)group->unit_count, sizeof *group->pending);
    return group->pending != NULL;
}

static RunResult run_group(Graph *graph, Job *job, Output *const *outputs, int count, Plan plan,
                           bool host_takes_over)
{
    OutputGroup group = {array_zeroed((size_t)count, sizeof(OutputRun)), .count = count};
    plan.context = &group;
    RunResult result = RUN_ABANDONED;
    if (group.runs && open_group(&group, graph, job, outputs)) {
        result = run_pending(&group, job, plan);
        if (result == RUN_ABANDONED && host_takes_over && job->backend != &host_backend)
            result = finish_on_host(&group, graph, job, plan);
    } else {
        job_decline(job, OUT_OF_HOST_MEMORY);
    }
    for (int i = 0; group.runs && i < count; i++)
        sink_close(group.runs[i].sink);
    free(group.pending);
    free(group.runs);
    for (int i = 0; i < count && result != RUN_WRITE_FAILED; i++)
        if (outputs[i]->flush && !outputs[i]->flush(&outputs[i]->destination) && result == RUN_DONE)
            result = RUN_WRITE_FAILED;
    return result;
}

static double pixels_of(Output *const *outputs, int count)
{
    double pixels = 0;
    for (int i = 0; i < count; i++)
        pixels += (double)window_pixels(outputs[i]->destination.area);
    return pixels;
}

RunResult outputs_run(Graph *graph, Job *job, Progress *progress, bool host_takes_over)
{
    const double scale = progress->scale == 0 && progress->base == 0 ? 1 : progress->scale;
    Output *const *outputs = graph->outputs;
    const int count = graph->output_count;
    Plan plan = {.compute = compute_unit,
                 .prepare = prepare_unit,
                 .progress = rising_progress,
                 .progress_arg = progress,
                 .progress_base = progress->base};
    RunResult result = rising_progress(progress->base, "", progress) ? RUN_DONE : RUN_CANCELLED;
    for (int first = 0, end = 1; first < count && result == RUN_DONE; first = end++) {
        while (end < count && outputs[end]->joins_previous)
            end++;
        plan.progress_base += plan.progress_scale;
        plan.progress_scale = end == count ? progress->base + scale - plan.progress_base
                                           : scale * pixels_of(outputs + first, end - first) /
                                                 pixels_of(outputs, count);
        const int lanes = job->lanes;
        const size_t unit_bytes = job->unit_bytes;
        result = run_group(graph, job, outputs + first, end - first, plan, host_takes_over);
        if (end < count) {
            job->lanes = lanes;
            job->unit_bytes = unit_bytes;
        }
    }
    for (int i = 0; i < count && result == RUN_ABANDONED; i++)
        if (outputs[i]->undo)
            outputs[i]->undo(&outputs[i]->destination);
    return result;
}
