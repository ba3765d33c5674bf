#include "gdalplugin/ops/resample/node.h"

#include <pthread.h>

#include "gdalplugin/backend/avx2/forms.h"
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

/* The host back end takes about so many times as long, and with AVX2 forms no longer. */
#define HOST_SLOWNESS 5
/* But stock is quicker at averages of more than 3 by 3 pixels. */
#define WIDE_AVERAGE_RATIO 2.1
#define WIDE_AVERAGE_SLOWNESS 2

typedef struct {
    Node node;
    ResampleTask task;
    Input input;
} ResampleNode;

static const Grid *first_grid(const ResampleNode *work)
{
    return &work->task.channels[0].layout->grids[0];
}

static bool is_first_with_layout(const ResampleTask *task, int channel)
{
    for (int i = channel - 1; i >= 0; i--)
        if (task->channels[i].layout == task->channels[channel].layout)
            return false;
    return true;
}

typedef bool (*PieceVisitor)(const ResamplePiece *piece, Lane *lane, const Raster *output);

static bool visit_pieces(const ResampleNode *work, Lane *lane, const Raster *output,
                         PieceVisitor visit)
{
    for (int channel = 0; channel < work->task.count; channel++) {
        const Layout *layout = work->task.channels[channel].layout;
        for (int i = 0; is_first_with_layout(&work->task, channel) && i < layout->count; i++) {
            const ResamplePiece piece = {
                &work->input, layout, &layout->grids[i],
                window_intersection(output->window, grid_output(&layout->grids[i]))};
            if (!window_is_empty(piece.window) && !visit(&piece, lane, output))
                return false;
        }
    }
    return true;
}

static Raster fetch(Node *node, Lane *lane, Window window)
{
    const Raster output = lane_alloc_raster(lane, window, node->bands, node->type);
    if (output.samples)
        visit_pieces((const ResampleNode *)node, lane, &output, piece_compute);
    return output;
}

static bool prepare_piece(const ResamplePiece *piece, Lane *lane, const Raster *output)
{
    (void)output;
    return node_prepare(piece->input->pixels, lane, piece_source(piece));
}

static bool prepare(Node *node, Lane *lane, Window window)
{
    const ResampleNode *work = (const ResampleNode *)node;
    return !work->input.by_chunks &&
           visit_pieces(work, lane, &(Raster){.window = window}, prepare_piece);
}

static ResamplePiece piece_of(const ResampleNode *work, Window window)
{
    return (ResamplePiece){&work->input, work->task.channels[0].layout, first_grid(work), window};
}

static bool start(Node *node, Job *job)
{
    const ResampleNode *work = (const ResampleNode *)node;
    const BandFacts *facts = &work->task.channels[0].facts;
    if (!work->task.passes_self_test(facts->method, (GDALDataType)facts->source)) {
        job_decline(job, "this release of GDAL failed the self-test");
        return false;
    }
    /* Even one pixel can need much memory, with many bands or a large ratio. */
    const Window area = grid_output(first_grid(work));
    const ResamplePiece middle =
        piece_of(work, (Window){area.x + area.width / 2, area.y + area.height / 2, 1, 1});
    job_limit_lanes(job, MAX_LANES, 1.5 * piece_bytes(&middle));
    return true;
}

/* A task that reads by chunks has one grid, and a unit for each chunk. */
static bool list_chunks(const Grid *grid, WindowList *units)
{
    for (int i = 0; i < grid->x.count * grid->y.count; i++)
        if (!window_list_add(units, window_of(grid->x.spans[i % grid->x.count].output,
                                              grid->y.spans[i / grid->x.count].output)))
            return false;
    return true;
}

/* Pieces divide themselves further where they must, so a unit need never be less than a block. */
static bool cut(Node *node, Job *job, Sink *sink, WindowList *units)
{
    const ResampleNode *work = (const ResampleNode *)node;
    if (work->input.by_chunks)
        return list_chunks(first_grid(work), units);
    const double for_one_block =
        (double)job->unit_bytes / ((double)window_pixels(sink_block(sink)) + 1);
    const Tiling tiling =
        sink_tiling(sink, fmin(node->bytes_per_pixel, for_one_block), (Window){0});
    return window_list_add_tiles(units, &tiling);
}

static double bytes_per_pixel(const ResampleNode *work)
{
    Window sample = grid_output(first_grid(work));
    sample.width = min_int(sample.width, 8 * SAMPLED_SIDE);
    sample.height = min_int(sample.height, SAMPLED_SIDE);
    const ResamplePiece piece = piece_of(work, sample);
    return piece_bytes(&piece) / (double)window_pixels(sample) + node_pixel_bytes(&work->node);
}

Node *resample_node(Graph *graph, const ResampleTask *task, NodeOfBands node_of_bands)
{
    static const NodeClass class = {fetch, NULL, prepare, start, .cut = cut};
    const Channel *first = task->channels;
    ResampleNode *work = malloc(sizeof *work);
    if (!work)
        return graph_refuse(graph, OUT_OF_HOST_MEMORY);
    *work = (ResampleNode){.node = {&class, task->area, task->count, .type = first->facts.result},
                           *task};
    graph->totals.computes = true;
    if (!input_describe(&work->input, graph, &work->task, node_of_bands)) {
        free(work);
        return NULL;
    }
    work->node.bytes_per_pixel = bytes_per_pixel(work);
    work->node.depth = 1 + work->input.pixels->depth;
    return graph_add_node(graph, work);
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

bool resampling_suits_cpu(const Job *job, GDALRasterBandH band, PixelType result, double pixels)
{
    return job_may_resample_on_cpu(job, pixels) && type_has_forms(result) &&
           band_type(band) == result && !gdal.GDALGetRasterColorTable(band);
}

void workload_allow_cpu(const Workload *work, Estimate *estimate)
{
    const bool averages = work->method == RESAMPLE_AVERAGE;
    if (!averages && !is_convolution(work->method))
        return;
    const bool is_wide = averages && fmax(work->x_ratio, work->y_ratio) > WIDE_AVERAGE_RATIO;
    estimate->host_seconds = (is_wide ? WIDE_AVERAGE_SLOWNESS : 1) * estimate->stock_seconds;
    estimate->needs_gpu = false;
}

Estimate workload_estimate(const Workload *work)
{
    Estimate sum = {.needs_gpu = true, .resamples = true};
    const double taps = work->output_samples * taps_per_output(work);
    const double inputs = work->output_samples * work->x_ratio * work->y_ratio;
    sum.stock_seconds = taps * (work->masked ? STOCK_PER_MASKED_TAP : STOCK_PER_TAP) +
                        work->output_samples * STOCK_PER_OUTPUT +
                        (work->method == RESAMPLE_NEAREST ? 0 : inputs * STOCK_PER_INPUT);
    sum.host_seconds = HOST_SLOWNESS * sum.stock_seconds;
    sum.double_ops = taps * OPERATIONS_PER_TAP;
    /* A launch for each band of each piece takes as long as one of its threads. */
    const double x = fmax(1, work->x_ratio);
    const double y = fmax(1, work->y_ratio);
    const double steps = is_convolution(work->method) ? 2 * method_radius(work->method) * (x + y)
                                                      : cell_steps(work->method, (x + 1) * (y + 1));
    const double launches = fmin(work->output_samples, ceil(inputs / PIECE_SAMPLES));
    sum.launch_seconds = launches * gpu_thread_seconds(steps);
    sum.longest_thread = steps;
    return sum;
}
