#include "gdalplugin/ops/warp/warp.h"

#include "gdalplugin/ops/coordinates/smoothness.h"
#include "gdalplugin/ops/warp/chunk_setup.h"
#include "gdalplugin/ops/warp/estimate.h"
#include "gdalplugin/ops/warp/piece.h"
#include "gdalplugin/ops/warp/sources.h"
#include "gdalplugin/ops/warp/units.h"
#include "gdalplugin/support/host_budget.h"
#include "gdalplugin/support/memory.h"
#include "cuda/warp/output.h"

/* Below this, transforming every point costs less than asking PROJ about the operation. */
#define LEAST_PIXELS_FOR_CURVES 1000000

/* Below this, a warp is one unit. */
#define LEAST_PIXELS_FOR_LANES (256 * 256)

/* ---- On a lane ---- */

/* The chunks that meet the window, as window_index_find() lists them. NULL if the lane fails. */
static int *chunks_under(const Warp *warp, Lane *lane, Window window)
{
    int *chunks = window_index_find(&warp->index, window);
    if (!chunks)
        lane_fail(lane, OUT_OF_HOST_MEMORY);
    return chunks;
}

/* False if there is no room to keep the coordinates. */
static bool trace_ahead(Warp *warp, Lane *lane, int chunk, Window window)
{
    Traced *traced = trace_piece(warp, lane, &warp->task.chunks[chunk], window, warp->fits_curves);
    const size_t bytes =
        traced ? 2 * (span_list_bytes(&traced->lists[0]) + span_list_bytes(&traced->lists[1])) : 0;
    if (!traced || !host_budget_take(bytes)) {
        traced_free(traced);
        return false;
    }
    traced->window = window;
    traced->bytes = bytes;
    pthread_mutex_lock(&warp->lock);
    traced->next = warp->states[chunk].traced;
    warp->states[chunk].traced = traced;
    pthread_mutex_unlock(&warp->lock);
    return true;
}

static bool prepare(Node *node, Lane *lane, Window window)
{
    Warp *warp = (Warp *)node;
    int *chunks = reads_chunks(warp) ? NULL : chunks_under(warp, lane, window);
    bool traces = chunks && warp->task.setup->args.method != WARP_SUM;
    for (int i = 0; chunks && chunks[i] >= 0; i++) {
        const Chunk *chunk = &warp->task.chunks[chunks[i]];
        if (window_is_empty(chunk->source))
            continue;
        traces =
            traces && trace_ahead(warp, lane, chunks[i], window_intersection(chunk->part, window));
        if (!warp->enough_read_ahead &&
            !node_prepare(warp->shared_sources.data, lane, chunk->source))
            warp->enough_read_ahead = true;
    }
    const bool helps = chunks && (traces || !warp->enough_read_ahead);
    free(chunks);
    return helps;
}

static bool replaces_every_sample(const Warp *warp, const int *chunks, Window window)
{
    const bool alpha_stays =
        warp->task.setup->destination_alpha.band && warp->task.empty_keeps_alpha;
    size_t covered = 0;
    for (; *chunks >= 0; chunks++) {
        const Chunk *chunk = &warp->task.chunks[*chunks];
        if (!alpha_stays || !chunk_may_be_skipped(chunk))
            covered += window_pixels(window_intersection(chunk->part, window));
    }
    return warp->task.starts_fresh && covered == window_pixels(window);
}

static void paint_chunks(Warp *warp, Lane *lane, const int *chunks, const Raster *canvas,
                         bool is_primed)
{
    const WarpSetup *setup = warp->task.setup;
    const size_t bands = (size_t)setup->args.bands;
    const int mark = lane_mark(lane);
    const bool has_nodata = setup->has_source_nodata || setup->args.destination.has_nodata;
    const BandNodata *nodata =
        has_nodata ? lane_send(lane, setup->nodata, bands * sizeof *nodata) : NULL;
    const void *initial =
        warp->task.starts_fresh && !is_primed
            ? lane_send(lane, setup->initial, bands * (size_t)pixel_size(setup->type))
            : NULL;
    for (; *chunks >= 0 && lane_ok(lane); chunks++)
        compute_piece(warp, lane, *chunks, canvas, nodata, initial);
    if (lane_mark(lane) != mark)
        lane_release(lane, mark);
}

void warp_paint(Warp *warp, Lane *lane, const Raster *canvas)
{
    int *chunks = chunks_under(warp, lane, canvas->window);
    if (chunks && *chunks >= 0)
        paint_chunks(warp, lane, chunks, canvas, false);
    free(chunks);
}

Raster warp_fetch_below(Warp *warp, Lane *lane, Window window)
{
    return warp->task.below ? node_fetch(warp->task.below, lane, window)
                            : sink_read(warp->sink, lane, window);
}

static Raster fetch(Node *node, Lane *lane, Window window)
{
    Warp *warp = (Warp *)node;
    const WarpSetup *setup = warp->task.setup;
    int *chunks = chunks_under(warp, lane, window);
    /* A chunk's read may have to wait, and should not hold the back end's memory meanwhile. */
    if (!chunks || (*chunks >= 0 && !warp_sources_await(warp, lane, *chunks))) {
        free(chunks);
        return (Raster){NULL, window, node->bands, node->type};
    }
    const bool replaces = replaces_every_sample(warp, chunks, window);
    const Raster canvas = replaces ? lane_alloc_raster(lane, window, node->bands, node->type)
                                   : warp_fetch_below(warp, lane, window);
    const unsigned char *first = setup->initial;
    const bool is_uniform =
        replaces && memcmp(first, first + 1,
                           (size_t)setup->args.bands * (size_t)pixel_size(setup->type) - 1) == 0;
    if (is_uniform)
        lane_fill(lane, canvas.samples, *first, raster_bytes(&canvas));
    paint_chunks(warp, lane, chunks, &canvas, is_uniform);
    free(chunks);
    return canvas;
}

/* ---- On the calling thread ---- */

/* `mode` is left out because the last bit of a weight can decide its ties. */
static bool may_fit_curves(const Warp *warp, const Job *job)
{
    const WarpSetup *setup = warp->task.setup;
    return !setup->transformer.approximated && setup->precision == 0 &&
           setup->args.method != WARP_MODE && setup->args.method != WARP_SUM &&
           chunk_pixels(warp->task.chunks, warp->task.chunk_count) >= LEAST_PIXELS_FOR_CURVES &&
           job->options.fits_coordinates && transformer_is_smooth(&setup->transformer);
}

/* The back-end memory that an output pixel needs, with its share of the source. */
static double bytes_per_pixel(const Warp *warp)
{
    const WarpTask *task = &warp->task;
    const WarpSetup *setup = task->setup;
    double source_pixels = 0;
    for (int i = 0; i < task->chunk_count; i++)
        source_pixels += (double)window_pixels(task->chunks[i].source);
    const double ratio =
        source_pixels / fmax(1, (double)chunk_pixels(task->chunks, task->chunk_count));
    const double sample = pixel_size(setup->type);
    const bool every_point = !setup->transformer.approximated && !warp->fits_curves;
    return canvas_bands(setup) * sample + (setup->destination_alpha.band ? sizeof(float) : 0) +
           1.3 * ratio * ((setup->args.bands + (setup->source_alpha.band ? 5 : 0)) * sample + 1) +
           (every_point ? sizeof(Point) : 0);
}

static bool start(Node *node, Job *job)
{
    Warp *warp = (Warp *)node;
    const WarpTask *task = &warp->task;
    const char *why = warp_failed_self_test(task->setup);
    if (why) {
        job_decline(job, "%s", why);
        return false;
    }
    warp->fits_curves = may_fit_curves(warp, job);
    node->bytes_per_pixel = bytes_per_pixel(warp);
    /* In a thumbnail, one pixel takes much of the source. */
    job_limit_lanes(job, MAX_LANES,
                    1.5 * largest_pixel_bytes(task->setup, task->chunks, task->chunk_count));
    for (int chunk = 0; chunk < task->chunk_count; chunk++)
        chunk_setup_plan(warp, chunk, job->unit_bytes);
    const bool has_units =
        !task->feeds_sink || task->chunk_count > 1 ||
        window_pixels(node->area) > LEAST_PIXELS_FOR_LANES ||
        node->bytes_per_pixel * (double)window_pixels(node->area) > (double)job->unit_bytes;
    if (has_units && job->lanes > 1)
        transformer_allow_copies(&task->setup->transformer, node->area);
    return true;
}

/* Appends the band's nodata value to one list, and what it is moved to to the other. */
static void describe_avoidance(const WarpSetup *setup, int band, char lists[2][256])
{
    double sample = 0;
    store_sample(setup->type, &sample, 0, setup->nodata[band].avoided);
    nudge(setup->type, &sample, 0);
    const double values[2] = {setup->nodata[band].avoided, load_sample(setup->type, &sample, 0)};
    for (int i = 0; i < 2; i++) {
        const size_t length = strlen(lists[i]);
        gdal.CPLsnprintf(lists[i] + length, sizeof lists[i] - length, length ? ",%g" : "%g",
                         values[i]);
    }
}

void warp_warn(const Warp *warp, int chunk)
{
    const WarpSetup *setup = warp->task.setup;
    if (warp->task.makes_buffers)
        operation_repeat_complaints(setup->operation);
    const unsigned status = warp->states[chunk].status;
    if (!status || !setup->args.rules.avoids_everywhere)
        return;
    char lists[2][256] = {"", ""};
    if (status & STATUS_AVOIDED_JOINTLY)
        for (int band = 0; band < setup->args.bands; band++)
            describe_avoidance(setup, band, lists);
    else
        describe_avoidance(setup, __builtin_ctz(status), lists);
    /* Word for word GDAL's message, which scripts may match. */
    gdal.CPLError(
        CE_Warning, CPLE_AppDefined,
        "Value %s in the source dataset has been changed to %s in the destination dataset "
        "to avoid being treated as NoData. To avoid this, select a different NoData value "
        "for the destination dataset.",
        lists[0], lists[1]);
}

static void finish(Node *node)
{
    const Warp *warp = (const Warp *)node;
    for (int chunk = 0; chunk < warp->task.chunk_count; chunk++)
        if (!warp->states[chunk].refused)
            warp_warn(warp, chunk);
}

static void close_node(Node *node)
{
    Warp *warp = (Warp *)node;
    for (int chunk = 0; warp->states && chunk < warp->task.chunk_count; chunk++) {
        ChunkState *state = &warp->states[chunk];
        warp_sources_release(warp, chunk);
        free(state->cutline);
        for (Traced *traced = state->traced, *next = NULL; traced; traced = next) {
            next = traced->next;
            traced_free(traced);
        }
    }
    free(warp->states);
    free(warp->blended.windows);
    window_index_free(&warp->index);
}

static bool index_chunks(Warp *warp)
{
    bool listed = warp->states != NULL;
    for (int i = 0; listed && i < warp->task.chunk_count; i++) {
        const Chunk *chunk = &warp->task.chunks[i];
        warp->node.area = window_union(warp->node.area, chunk->part);
        warp->source_area = window_union(warp->source_area, chunk->source);
        listed = window_list_add(&warp->index.list, chunk->part);
    }
    return listed && window_index_build(&warp->index);
}

Warp *warp_node(Graph *graph, const WarpTask *task, NodeOfBands node_of_bands)
{
    static const NodeClass class = {fetch,          NULL,   prepare,   start,
                                    warp_cut_units, finish, close_node};
    const WarpSetup *setup = task->setup;
    if (largest_pixel_bytes(setup, task->chunks, task->chunk_count) >
        (double)graph->job->options.memory / 3)
        return graph_refuse(graph, PIXEL_TOO_LARGE);
    Warp *warp = malloc(sizeof *warp);
    if (!warp)
        return graph_refuse(graph, OUT_OF_HOST_MEMORY);
    *warp = (Warp){{&class, .bands = canvas_bands(setup), .type = setup->type, .operation = OP_WARP,
                    .method = warp_method_name(setup->args.method),
                    .source = gdal.GDALGetDescription(setup->options->hSrcDS)},
                   *task,
                   graph,
                   .states = array_zeroed((size_t)task->chunk_count, sizeof(ChunkState)),
                   .lock = PTHREAD_MUTEX_INITIALIZER,
                   .set_up = PTHREAD_COND_INITIALIZER};
    Estimate estimate = warp_estimate(setup, task->chunks, task->chunk_count);
    estimate.needs_gpu |=
        !job_may_resample_on_cpu(graph->job, (double)chunk_pixels(task->chunks, task->chunk_count));
    estimate_add(&graph->totals.estimate, &estimate, 1);
    graph->totals.computes = true;
    graph->why = OUT_OF_HOST_MEMORY;
    if (!index_chunks(warp) || !warp_sources_describe(warp, node_of_bands)) {
        node_free(&warp->node);
        return NULL;
    }
    warp->node.bytes_per_pixel = bytes_per_pixel(warp);
    warp->node.depth = 1 + (warp->shared_sources.data ? warp->shared_sources.data->depth : 0);
    return graph_add_node(graph, warp);
}
