#include "gdalplugin/hooks/dataset_warp.h"

#include "gdalplugin/engine/offer.h"
#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/gdal/release.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/vrt/bands.h"

/* ---- GDAL's chunk list, learnt by letting it run while WarpRegion only takes notes ---- */

CPLErr on_warp_region(void *operation, int x, int y, int width, int height, int source_x,
                      int source_y, int source_width, int source_height, double extra_x,
                      double extra_y, double progress_base, double progress_scale)
{
    const CallFrame *frame = call_find(CALL_CHUNK_LIST, NULL);
    if (!frame || frame->subject != operation)
        return stock_warp_region(operation, x, y, width, height, source_x, source_y, source_width,
                                 source_height, extra_x, extra_y, progress_base, progress_scale);
    const Window destination = {x, y, width, height};
    const Chunk chunk = {destination,
                         {source_x, source_y, source_width, source_height},
                         extra_x,
                         extra_y,
                         destination};
    return chunk_list_add(frame->state, &chunk) ? CE_None : CE_Failure;
}

static int CPL_STDCALL note_progress(double complete, const char *message, void *final)
{
    (void)message;
    *(double *) final = complete;
    return TRUE;
}

static void list_chunks(DatasetWarp *warp)
{
    GDALWarpOptions *options = operation_options(warp->operation);
    const GDALProgressFunc progress = options->pfnProgress;
    void *const progress_arg = options->pProgressArg;
    const Window area = warp->area;
    CallFrame frame;
    call_enter(&frame, CALL_CHUNK_LIST, warp->operation, &warp->list);
    warp->list.count = 0;
    warp->final_progress = 1;
    options->pfnProgress = note_progress;
    options->pProgressArg = &warp->final_progress;
    warp->is_listed = stock_chunk_and_warp_image(warp->operation, area.x, area.y, area.width,
                                                 area.height) == CE_None;
    options->pfnProgress = progress;
    options->pProgressArg = progress_arg;
    call_leave(&frame);
}

static GDALRasterBandH *destination_bands(const WarpSetup *setup)
{
    GDALRasterBandH *bands = malloc((size_t)(setup->args.bands + 1) * sizeof *bands);
    for (int i = 0; bands && i < setup->args.bands; i++)
        bands[i] = gdal.GDALGetRasterBand(setup->options->hDstDS, setup->options->panDstBands[i]);
    if (bands)
        bands[setup->args.bands] = setup->destination_alpha.band;
    return bands;
}

static bool survive_working_type(const WarpSetup *setup, const GDALRasterBandH *bands)
{
    for (int i = 0; i < setup->args.bands; i++) {
        const GDALDataType type = gdal.GDALGetRasterDataType(bands[i]);
        const bool rounds = type == GDT_Int64 || type == GDT_UInt64;
        if ((PixelType)type != setup->type &&
            (rounds ||
             (PixelType)gdal.GDALDataTypeUnion(type, (GDALDataType)setup->type) != setup->type))
            return false;
    }
    return true;
}

void dataset_warp_set_up(DatasetWarp *warp)
{
    if (warp->is_set_up)
        return;
    warp->is_set_up = true;
    warp->why = warp_setup_open(&warp->setup, warp->operation);
    if (!warp->why && !warp->setup.options->hDstDS)
        warp->why = "there is no destination dataset";
    if (!warp->why && !(warp->bands = destination_bands(&warp->setup)))
        warp->why = OUT_OF_HOST_MEMORY;
}

void dataset_warp_open(DatasetWarp *warp)
{
    dataset_warp_set_up(warp);
    if (warp->is_open || warp->why)
        return;
    warp->is_open = true;
    if (!warp->is_listed)
        list_chunks(warp);
    warp->writer = writer_for(&warp->setup, warp->list.chunks, warp->list.count, warp->sources);
    if (!warp->is_listed)
        warp->why = "the chunk list could not be recorded";
    else if (warp->writer == WRITER_STOCK_ALONE)
        warp->why = "the output's pixels depend on when its blocks leave GDAL's cache";
}

static bool list_on_lane(void *warps, Lane *lane, int index)
{
    (void)lane;
    DatasetWarp *warp = ((DatasetWarp **)warps)[index];
    if (!warp->why)
        list_chunks(warp);
    return true;
}

/* GDAL searches all of the output for each source's chunks, which takes milliseconds. */
void dataset_warps_open(Job *job, DatasetWarp **warps, int count)
{
    ErrorLog messages = ERROR_LOG_INITIALIZER;
    ErrorTrap trap;
    error_trap_begin(&trap, &messages);
    pipeline_run(job, &(Plan){count, (void *)warps, .compute = list_on_lane});
    for (int i = 0; i < count; i++)
        dataset_warp_open(warps[i]);
    error_trap_end(&trap);
    error_log_replay_late(&messages);
}

void dataset_warp_close(DatasetWarp *warp)
{
    if (warp->is_set_up)
        warp_setup_close(&warp->setup);
    free(warp->list.chunks);
    free((void *)warp->bands);
}

WarpTask dataset_warp_task(DatasetWarp *warp)
{
    return (WarpTask){&warp->setup,
                      warp->list.chunks,
                      warp->list.count,
                      .starts_fresh = warp->setup.initial != NULL,
                      .may_rewrite = survive_working_type(&warp->setup, warp->bands),
                      .empty_keeps_alpha = gdal_has(WARP_SKIPS_EMPTY_CHUNKS),
                      .makes_buffers = true};
}

static bool describe(Offer *offer, Graph *graph)
{
    DatasetWarp *warp = offer->call;
    dataset_warp_open(warp);
    if (warp->is_listed) {
        offer->pixels = chunk_pixels(warp->list.chunks, warp->list.count);
        offer->method = warp_method_name(warp->setup.args.method);
        /* With WRITER_GDAL, each chunk is offered. */
        offer->is_silent = warp->list.count == 0 || warp->writer == WRITER_GDAL;
    }
    if (warp->why || offer->is_silent)
        return graph_refuse(graph, warp->why ? warp->why : "");
    WarpTask task = dataset_warp_task(warp);
    task.feeds_sink = task.leaves_chunks = true;
    Warp *node = warp_node(graph, &task, node_of_bands);
    warp->node = node;
    const Afterwards afterwards = warp->sources.count > 1 ? THEN_MORE_SOURCES
                                  : warp->sources.count   ? THEN_FLUSH
                                                          : THEN_UNKNOWN;
    return node && graph_add_output(
                       graph, (Output){&node->node, .destination = {.bands = warp->bands,
                                                                    .band_count = node->node.bands,
                                                                    .afterwards = afterwards}});
}

/* ---- What is left for stock ---- */

/* Whether a unit that meets the window is in the state `is_done`. */
static bool meets_unit(const Output *output, Window window, bool is_done)
{
    for (int unit = 0; output->done && unit < output->units.count; unit++)
        if (output->done[unit] == is_done && windows_meet(output->units.windows[unit], window))
            return true;
    return !output->done && !is_done;
}

/* Stock would blend a second time into the pieces that are written already, so they are put back
 * after it. */
static CPLErr finish_blended_chunk(const DatasetWarp *warp, const Output *output,
                                   const Chunk *chunk, ProgressRange progress)
{
    const WindowList *blended = &warp->node->blended;
    HostBuffer saved =
        host_buffer_packed(NULL, chunk->destination, canvas_bands(&warp->setup), warp->setup.type);
    saved.data = malloc(host_buffer_bytes(&saved));
    if (!saved.data)
        gdal.CPLError(CE_Failure, CPLE_OutOfMemory, "Cannot allocate %zu bytes for a warp chunk",
                      host_buffer_bytes(&saved));
    bool succeeded = saved.data && band_io(GF_Read, warp->bands, &saved) &&
                     stock_warp_chunk(warp->operation, chunk, progress) == CE_None;
    for (int i = 0; succeeded && i < blended->count; i++) {
        const HostBuffer piece =
            host_buffer_part(&saved, window_intersection(blended->windows[i], saved.area));
        succeeded = window_is_empty(piece.area) || !meets_unit(output, piece.area, true) ||
                    band_io(GF_Write, warp->bands, &piece);
    }
    free(saved.data);
    return succeeded ? CE_None : CE_Failure;
}

/* `written` is NULL, or says by chunk which need nothing more. */
static CPLErr replay_chunks(const DatasetWarp *warp, const Output *output, const bool *written,
                            double progress_reached)
{
    const Chunk *chunks = warp->list.chunks;
    double all = 0;
    for (int i = 0; i < warp->list.count; i++)
        all += written && written[i] ? 0 : (double)window_pixels(chunks[i].destination);
    const double left = 1 - progress_reached;
    double done = 0;
    CPLErr result = CE_None;
    for (int i = 0; i < warp->list.count && result == CE_None; i++) {
        if (written && written[i])
            continue;
        const double pixels = (double)window_pixels(chunks[i].destination);
        const ProgressRange progress = {progress_reached + left * (done / all),
                                        left * (pixels / all)};
        result = output && !warp->setup.initial && meets_unit(output, chunks[i].destination, true)
                     ? finish_blended_chunk(warp, output, &chunks[i], progress)
                     : stock_warp_chunk(warp->operation, &chunks[i], progress);
        done += pixels;
    }
    const GDALWarpOptions *options = warp->setup.options;
    if (result == CE_None && options->pfnProgress)
        options->pfnProgress(warp->final_progress, "", options->pProgressArg);
    return result;
}

static CPLErr by_stock(Offer *offer, GDALProgressFunc progress, void *arg)
{
    (void)progress, (void)arg;
    const DatasetWarp *warp = offer->call;
    const Window area = warp->area;
    if (warp->is_listed && warp->writer == WRITER_GDAL)
        return warp->stock(warp->operation, area.x, area.y, area.width, area.height);
    /* Stock's threads need its own call; otherwise the list is replayed, and not computed twice. */
    if (warp->is_listed && (warp->stock == stock_chunk_and_warp_image || warp->list.count == 0))
        return replay_chunks(warp, NULL, NULL, 0);
    Bypass bypass;
    bypass_begin(&bypass, warp->operation);
    const CPLErr result = warp->stock(warp->operation, area.x, area.y, area.width, area.height);
    bypass_end(&bypass);
    return result;
}

static CPLErr complete(Offer *offer, const Graph *graph, bool is_done)
{
    const DatasetWarp *warp = offer->call;
    const Output *output = graph->outputs[0];
    ReportLine *line = &offer->job->line;
    /* ChunkAndWarpMulti goes on past a chunk that fails, in a way of its own. */
    if (!is_done && warp->stock != stock_chunk_and_warp_image && warp->setup.initial) {
        line->stock_pixels = offer->pixels;
        return by_stock(offer, NULL, NULL);
    }
    bool *written = array_zeroed((size_t)warp->list.count, sizeof *written);
    for (int i = 0; i < warp->list.count; i++) {
        const Window window = warp->list.chunks[i].destination;
        const bool is_written = written && !warp->node->states[i].refused &&
                                (is_done || !meets_unit(output, window, false));
        if (!is_written) {
            line->stock_pixels += window_pixels(window);
            continue;
        }
        written[i] = true;
        line->pixels += window_pixels(window);
        if (!is_done)
            warp_warn(warp->node, i);
    }
    const CPLErr result = replay_chunks(warp, output, written, offer->progress.reached);
    free(written);
    return result;
}

CPLErr dataset_warp_run(DatasetWarp *warp, double repeats)
{
    const GDALWarpOptions *options = operation_options(warp->operation);
    return offer_run(&(Offer){OP_WARP,
                              options->hSrcDS ? gdal.GDALGetDescription(options->hSrcDS) : NULL,
                              NULL,
                              window_pixels(warp->area),
                              {.function = options->pfnProgress, .arg = options->pProgressArg},
                              warp,
                              describe,
                              by_stock,
                              .complete = complete,
                              .cancelled = error_cancelled,
                              .repeats = repeats});
}
