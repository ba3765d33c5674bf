#include "gdalplugin/ops/resample/task.h"

#include <pthread.h>

#include "gdalplugin/io/inspect.h"
#include "gdalplugin/ops/resample/piece.h"
#include "gdalplugin/support/memory.h"

/* Stock's costs on one core, in seconds. */
#define STOCK_PER_TAP 0.45e-9
#define STOCK_PER_MASKED_TAP 1.5e-9
#define STOCK_PER_OUTPUT 2e-9
#define STOCK_PER_INPUT 1e-9
/* A multiplication for the weight, one for the value, an addition and a conversion. */
#define OPERATIONS_PER_TAP 4
/* What a launch reads of one band: about one of stock's chunks. */
#define PIECE_SAMPLES 1e6

/* Enough of a grid to tell how much memory a pixel takes. */
enum { SAMPLED_SIDE = 256 };

typedef struct {
    const Task *task;
    Input input;
    Sink *sink;
    Tiling tiling;
    pthread_mutex_t kept_lock;
} Work;

int CPL_STDCALL rising_progress(double share, const char *message, void *progress)
{
    Progress *state = progress;
    state->reached = fmax(state->reached, share);
    return !state->function || state->function(state->reached, message, state->arg);
}

static PixelType result_type(const Task *task)
{
    return task->channels[0].facts.result;
}

/* A task that reads by chunks has one grid, and a unit for each chunk. */
static const Grid *first_grid(const Work *work)
{
    return &work->task->channels[0].layout->grids[0];
}

static int unit_count(const Work *work)
{
    const Grid *grid = first_grid(work);
    return work->input.by_chunks ? grid->x.count * grid->y.count : tiling_count(&work->tiling);
}

static Window unit_window(const Work *work, int unit)
{
    const Grid *grid = first_grid(work);
    if (!work->input.by_chunks)
        return tiling_tile(&work->tiling, unit);
    return window_of(grid->x.spans[unit % grid->x.count].output,
                     grid->y.spans[unit / grid->x.count].output);
}

static bool is_first_with_layout(const Task *task, int channel)
{
    for (int i = channel - 1; i >= 0; i--)
        if (task->channels[i].layout == task->channels[channel].layout)
            return false;
    return true;
}

typedef bool (*PieceVisitor)(const Piece *piece, Lane *lane, const Raster *output);

static bool visit_pieces(const Work *work, Lane *lane, const Raster *output, PieceVisitor visit)
{
    for (int channel = 0; channel < work->task->count; channel++) {
        const Layout *layout = work->task->channels[channel].layout;
        for (int i = 0; is_first_with_layout(work->task, channel) && i < layout->count; i++) {
            const Piece piece = {
                &work->input, layout, &layout->grids[i],
                window_intersection(output->window, grid_output(&layout->grids[i]))};
            if (!window_is_empty(piece.window) && !visit(&piece, lane, output))
                return false;
        }
    }
    return true;
}

/* The first unit to finish allocates, so that nothing waits for the back end before the reads. */
static bool keep(Work *work, Lane *lane, const Raster *output)
{
    Raster *kept = work->task->kept;
    pthread_mutex_lock(&work->kept_lock);
    if (!kept->samples)
        kept->samples = lane_alloc_kept(lane, raster_bytes(kept));
    const Raster to = *kept;
    pthread_mutex_unlock(&work->kept_lock);
    return lane_copy(lane, &to, output) && lane_wait(lane);
}

static bool compute_unit(void *context, Lane *lane, int unit)
{
    Work *work = context;
    const Task *task = work->task;
    const Raster output =
        lane_alloc_raster(lane, unit_window(work, unit), task->count, result_type(task));
    return output.samples && visit_pieces(work, lane, &output, piece_compute) &&
           (!task->kept || keep(work, lane, &output)) && sink_write(work->sink, lane, &output);
}

static bool read_piece_ahead(const Piece *piece, Lane *lane, const Raster *output)
{
    (void)output;
    return source_read_ahead(piece->input->source, lane, piece_source(piece));
}

static bool prepare_unit(void *context, Lane *lane, int unit)
{
    const Work *work = context;
    return visit_pieces(work, lane, &(Raster){.window = unit_window(work, unit)}, read_piece_ahead);
}

/* Even one pixel can need much memory, with many bands or a large ratio. Fewer lanes then share it.
 */
static void limit_lanes(Job *job, const Work *work)
{
    const Window area = grid_output(first_grid(work));
    const Piece middle = {&work->input,
                          work->task->channels[0].layout,
                          first_grid(work),
                          {area.x + area.width / 2, area.y + area.height / 2, 1, 1}};
    job_limit_lanes(job, MAX_LANES, 1.5 * piece_bytes(&middle));
}

/* Pieces divide themselves further where they must, so a unit need never be less than a block. */
static Tiling choose_units(Job *job, const Work *work, size_t block_pixels)
{
    const Grid *grid = first_grid(work);
    Window sample = grid_output(grid);
    sample.width = min_int(sample.width, 8 * SAMPLED_SIDE);
    sample.height = min_int(sample.height, SAMPLED_SIDE);
    const Piece piece = {&work->input, work->task->channels[0].layout, grid, sample};
    const double per_pixel = piece_bytes(&piece) / (double)window_pixels(sample) +
                             work->task->count * pixel_size(result_type(work->task));
    return sink_tiling(work->sink,
                       fmin(per_pixel, (double)job->unit_bytes / (double)(block_pixels + 1)));
}

static RunResult run(Job *job, const Task *task, Sink *sink, size_t block_pixels)
{
    Work work = {.task = task, .sink = sink, .kept_lock = PTHREAD_MUTEX_INITIALIZER};
    RunResult result = RUN_ABANDONED;
    if (input_open(&work.input, job, task) && sink) {
        const int lanes = job->lanes;
        const size_t unit_bytes = job->unit_bytes;
        limit_lanes(job, &work);
        work.tiling = choose_units(job, &work, block_pixels);
        const Plan plan = {.unit_count = unit_count(&work),
                           .context = &work,
                           .compute = compute_unit,
                           .prepare = work.input.source ? prepare_unit : NULL,
                           .progress = task->progress ? rising_progress : NULL,
                           .progress_arg = task->progress,
                           .progress_base = task->progress_base,
                           .progress_scale = task->progress_scale};
        result = pipeline_run(job, &plan);
        job->lanes = lanes;
        job->unit_bytes = unit_bytes;
    } else {
        job_decline(job, OUT_OF_HOST_MEMORY);
    }
    input_close(&work.input);
    sink_close(sink);
    return result;
}

RunResult task_run_to_bands(Job *job, const Task *task, const GDALRasterBandH *bands)
{
    return run(job, task,
               sink_open(job, bands, task->count, result_type(task), task->area, THEN_NEXT_STEP),
               window_pixels(block_extent(bands[0])));
}

RunResult task_run_to_buffer(Job *job, const Task *task, const HostBuffer *buffer)
{
    return run(job, task, sink_open_buffer(job, buffer, result_type(task)), 1);
}

static double taps_per_output(const Workload *work)
{
    const double x = fmax(1, work->x_ratio);
    const double y = fmax(1, work->y_ratio);
    switch (work->method) {
    case RESAMPLE_NEAREST: return 1;
    case RESAMPLE_GAUSS: return 4 * pow(grid_begin(y).gauss_size, 2);
    case RESAMPLE_MODE: return 8 * x * y;
    case RESAMPLE_AVERAGE:
    case RESAMPLE_RMS: return x == 2 && y == 2 && !work->masked ? 1 : 2 * (x + 1) * (y + 1);
    default: return 2 * method_radius(work->method) * (x * work->y_ratio + y);
    }
}

void estimate_add(Estimate *estimate, const Workload *work)
{
    const double taps = work->output_samples * taps_per_output(work);
    const double inputs = work->output_samples * work->x_ratio * work->y_ratio;
    estimate->stock_seconds += taps * (work->masked ? STOCK_PER_MASKED_TAP : STOCK_PER_TAP) +
                               work->output_samples * STOCK_PER_OUTPUT +
                               (work->method == RESAMPLE_NEAREST ? 0 : inputs * STOCK_PER_INPUT);
    estimate->bytes += (inputs + work->output_samples) * pixel_size(work->type);
    estimate->double_ops += taps * OPERATIONS_PER_TAP;
    /* A launch for each band of each piece takes as long as one of its threads. */
    const double x = fmax(1, work->x_ratio);
    const double y = fmax(1, work->y_ratio);
    const double steps = is_convolution(work->method) ? 2 * method_radius(work->method) * (x + y)
                                                      : cell_steps(work->method, (x + 1) * (y + 1));
    const double launches = fmin(work->output_samples, ceil(inputs / PIECE_SAMPLES));
    estimate->extra_seconds += launches * gpu_thread_seconds(steps);
    estimate->longest_thread = fmax(estimate->longest_thread, steps);
}
