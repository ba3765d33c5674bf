#include "gdalplugin/ops/pixelfunc/chain/run.h"

#include <pthread.h>
#include <stdlib.h>

#include "gdalplugin/io/inspect.h"
#include "gdalplugin/ops/pixelfunc/chain/evaluate.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/support/system.h"

/* A core does about two a nanosecond. On a card that is slow at doubles nothing else limits these
 * kernels, so they come five times nearer its peak rate than the cost model expects. */
#define DOUBLE_OPS_PER_NANOSECOND 0.4

/* The host gains from planes that stay in its caches. */
#define HOST_UNIT_BYTES (8 * MIB)

enum { SMALLEST_SIDE = 128, FEWEST_ROWS = 16, MOST_OPEN_FILES = 256 };

typedef struct {
    const Chain *chain;
    Job *job;
    const Destination *destination;
    Sink *sink;
    Tiling tiling;
    bool *done;   /* by position in `pending` */
    int *pending; /* the tiles still to compute */
    int pending_count;

    Source **sources;
    pthread_mutex_t constants_lock;
    const char *constants;
} Run;

Estimate chain_estimate(const Chain *chain, double pixels)
{
    const int cores = usable_cores();
    Estimate each = {.bytes = chain->output_count * pixel_size(chain->output_type)};
    for (int i = 0; i < chain->step_count; i++) {
        const Step *step = &chain->steps[i];
        each.stock_seconds += 1e-9 * (step->stock_nanoseconds > 0 ? step->stock_nanoseconds
                                                                  : step->nanoseconds / cores);
        each.double_ops += DOUBLE_OPS_PER_NANOSECOND * step->nanoseconds;
        each.longest_thread = fmax(each.longest_thread, step->nanoseconds);
        if (!step->run)
            each.bytes += step->bands * pixel_size(step->storage.type);
    }
    /* The lanes share the copying, and the host back end has as much of it to do. */
    const bool replaces_stock = chain->steps[chain->outputs[0].step].stock_nanoseconds > 0;
    return (Estimate){each.stock_seconds * pixels,
                      each.bytes * pixels / (replaces_stock ? 1 : cores), each.double_ops * pixels,
                      0, each.longest_thread};
}

static bool needs_whole_rows(const Chain *chain)
{
    bool needs = false;
    for (int i = 0; i < chain->step_count; i++)
        needs |= chain->steps[i].whole_rows;
    return needs;
}

/* The smallest unit that does not spend most of its work on the pixels around it. */
static Window smallest_unit(const Chain *chain, Window area)
{
    const Window centre = {chain->extent.width / 2, chain->extent.height / 2, 1, 1};
    Window *windows = chain_windows(chain, centre);
    int halo = 0;
    for (int i = 0; windows && i < chain->step_count; i++)
        halo = max_int(halo, windows[i].height);
    free(windows);
    const bool whole_rows = needs_whole_rows(chain);
    return (Window){0, 0,
                    whole_rows ? area.width : min_int(area.width, max_int(SMALLEST_SIDE, halo)),
                    min_int(area.height, max_int(whole_rows ? FEWEST_ROWS : SMALLEST_SIDE, halo))};
}

/* Fewer lanes have more memory each, and fewer files open. */
static void limit_lanes(const Chain *chain, Job *job, double unit_bytes)
{
    job_limit_lanes(job, MOST_OPEN_FILES / (chain->dataset_count + 1), unit_bytes);
    if (job->backend == &host_backend && !needs_whole_rows(chain))
        job->unit_bytes =
            (size_t)fmin((double)job->unit_bytes, fmax(HOST_UNIT_BYTES, 4 * unit_bytes));
}

/* The sink's units, cut down where the pixels around them would not fit. */
static Tiling choose_tiling(const Run *run, double bytes_per_pixel)
{
    const Chain *chain = run->chain;
    const Tiling blocks = sink_tiling(run->sink, bytes_per_pixel);
    const Window area = blocks.area;
    const bool whole_rows = needs_whole_rows(chain);
    Tiling tiling =
        tiling_make(area, whole_rows ? INT32_MAX : blocks.tile_width, blocks.tile_height);
    for (;;) {
        const int width = min_int(tiling.tile_width, area.width);
        const int height = min_int(tiling.tile_height, area.height);
        const bool by_width = !whole_rows && width > height;
        const int side = by_width ? width : height;
        if (side <= (whole_rows ? 1 : FEWEST_ROWS) ||
            chain_footprint(chain, width, height) <= (double)run->job->unit_bytes)
            return tiling;
        tiling = by_width ? tiling_make(area, (width + 1) / 2, tiling.tile_height)
                          : tiling_make(area, tiling.tile_width, (height + 1) / 2);
    }
}

static const char *constants_for(Run *run, Lane *lane)
{
    const Chain *chain = run->chain;
    pthread_mutex_lock(&run->constants_lock);
    if (!run->constants) {
        char *constants = lane_alloc_kept(lane, chain->constant_bytes);
        lane_upload(lane, constants, chain->constants, chain->constant_bytes);
        run->constants = lane_wait(lane) ? constants : NULL;
    }
    const char *constants = run->constants;
    pthread_mutex_unlock(&run->constants_lock);
    return constants;
}

static bool compute_unit(void *context, Lane *lane, int unit)
{
    Run *run = context;
    const Window window = tiling_tile(&run->tiling, run->pending[unit]);
    const char *constants = constants_for(run, lane);
    const Raster result = chain_evaluate(run->chain, lane, run->sources, constants, window);
    return lane_ok(lane) && sink_write(run->sink, lane, &result);
}

static bool prepare_unit(void *context, Lane *lane, int unit)
{
    const Run *run = context;
    Window *windows = chain_windows(run->chain, tiling_tile(&run->tiling, run->pending[unit]));
    bool helps = windows != NULL;
    for (int i = 0; helps && i < run->chain->step_count; i++) {
        if (run->sources[i] && !window_is_empty(windows[i]))
            helps = source_read_ahead(run->sources[i], lane, windows[i]);
    }
    free(windows);
    return helps;
}

static bool open_sources(Run *run)
{
    const Chain *chain = run->chain;
    Window *windows = chain_windows(chain, run->destination->area);
    bool opened = windows != NULL;
    for (int i = 0; opened && i < chain->step_count; i++) {
        const Step *step = &chain->steps[i];
        if (step->on_demand)
            windows[i] = band_extent(step->source_bands[0]);
        if (step->run || window_is_empty(windows[i]))
            continue;
        GDALRasterBandH first = step->source_bands[0];
        run->sources[i] = source_open(run->job, step->source_bands, step->bands, step->storage.type,
                                      windows[i], read_rule(first, band_type(first)));
        opened = run->sources[i] != NULL;
    }
    free(windows);
    return opened;
}

static RunResult abandon_for_memory(Job *job)
{
    job_decline(job, OUT_OF_HOST_MEMORY);
    return RUN_ABANDONED;
}

/* Computes the pending tiles on the job's back end, and leaves those that are still to do. */
static RunResult run_pending(Run *run)
{
    const double share = (double)run->pending_count / tiling_count(&run->tiling);
    const Plan plan = {.unit_count = run->pending_count,
                       .context = run,
                       .compute = compute_unit,
                       .prepare = prepare_unit,
                       .progress = run->destination->progress,
                       .progress_arg = run->destination->progress_arg,
                       .progress_base = 1 - share,
                       .progress_scale = share,
                       .done = run->done};
    run->constants = NULL;
    const RunResult result =
        open_sources(run) ? pipeline_run(run->job, &plan) : abandon_for_memory(run->job);
    for (int i = 0; i < run->chain->step_count; i++) {
        source_close(run->sources[i]);
        run->sources[i] = NULL;
    }
    run->pending_count = 0;
    for (int unit = 0; unit < plan.unit_count; unit++) {
        if (!run->done[unit])
            run->pending[run->pending_count++] = run->pending[unit];
        run->done[unit] = false;
    }
    return result;
}

static RunResult run_tiles(Run *run)
{
    Job *job = run->job;
    const size_t tiles = (size_t)tiling_count(&run->tiling);
    run->done = calloc(tiles, sizeof *run->done);
    run->pending = calloc(tiles, sizeof *run->pending);
    run->sources = calloc((size_t)run->chain->step_count, sizeof(Source *));
    if (!run->done || !run->pending || !run->sources)
        return abandon_for_memory(job);
    for (; (size_t)run->pending_count < tiles; run->pending_count++)
        run->pending[run->pending_count] = run->pending_count;

    const RunResult result = run_pending(run);
    if (result != RUN_ABANDONED || job->backend == &host_backend ||
        !run->destination->host_takes_over)
        return result;
    const double unit_bytes = (double)job->unit_bytes;
    const Backend *failed = job->backend;
    const int left = run->pending_count;
    job_use_host(job);
    limit_lanes(run->chain, job, unit_bytes);
    job_count(job, "units_on_host", (uint64_t)left);
    job_count(job, "units_on_gpu", tiles - (size_t)left);
    failed->trim();
    return run_pending(run);
}

RunResult chain_run(const Chain *chain, Job *job, const Destination *destination)
{
    const Window smallest = smallest_unit(chain, destination->area);
    const double smallest_bytes = chain_footprint(chain, smallest.width, smallest.height);
    limit_lanes(chain, job, smallest_bytes);

    Run run = {.chain = chain,
               .job = job,
               .destination = destination,
               .constants_lock = PTHREAD_MUTEX_INITIALIZER};
    run.sink = destination->buffer
                   ? sink_open_buffer(job, destination->buffer, chain->output_type)
                   : sink_open(job, destination->bands, chain->output_count, chain->output_type,
                               destination->area, THEN_NEXT_STEP);
    if (!run.sink)
        return abandon_for_memory(job);
    run.tiling = choose_tiling(&run, smallest_bytes / (double)window_pixels(smallest));
    const RunResult result = run_tiles(&run);
    free(run.done);
    free(run.pending);
    free(run.sources);
    sink_close(run.sink);
    return result;
}
