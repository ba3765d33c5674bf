/* A warp into memory, as for a block of a warped VRT, and the larger reads that ask for blocks. */
#include "gdalplugin/engine/look_ahead.h"
#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/hooks/copy.h"
#include "gdalplugin/ops/warp/warp.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/support/system.h"
#include "gdalplugin/vrt/bands.h"
#include "gdalplugin/vrt/dry_run.h"
#include "gdalplugin/vrt/warped.h"

/* A read that skips more rows than this may skip whole blocks. */
enum { SPARSEST_READ = 32 };

/* ---- Reads that GDAL serves block by block. The source cannot change while one lasts. ---- */

typedef struct {
    CallFrame frame;
    Window window;
    LookAhead ahead;
} BlockRead;

static void enter_read(BlockRead *read, GDALDatasetH dataset, GDALRWFlag direction, Window window,
                       int buffer_width, int buffer_height)
{
    const bool dense = direction == GF_Read && window.width / SPARSEST_READ <= buffer_width &&
                       window.height / SPARSEST_READ <= buffer_height;
    *read = (BlockRead){.window = window};
    call_enter(&read->frame, CALL_BLOCK_READ, dense ? dataset : NULL, read);
}

static void leave_read(BlockRead *read)
{
    call_leave(&read->frame);
    look_ahead_drop(&read->ahead);
}

CPLErr on_generic_dataset_io(void *dataset, GDALRWFlag direction, int x, int y, int width,
                             int height, void *data, int buffer_width, int buffer_height,
                             GDALDataType type, int bands, const int *band_map,
                             GSpacing pixel_space, GSpacing line_space, GSpacing band_space,
                             GDALRasterIOExtraArg *extra)
{
    BlockRead read;
    enter_read(&read, dataset, direction, (Window){x, y, width, height}, buffer_width,
               buffer_height);
    const CPLErr result = stock_generic_dataset_io(
        dataset, direction, x, y, width, height, data, buffer_width, buffer_height, type, bands,
        band_map, pixel_space, line_space, band_space, extra);
    leave_read(&read);
    return result;
}

CPLErr on_generic_band_io(void *band, GDALRWFlag direction, int x, int y, int width, int height,
                          void *data, int buffer_width, int buffer_height, GDALDataType type,
                          GSpacing pixel_space, GSpacing line_space, GDALRasterIOExtraArg *extra)
{
    BlockRead read;
    enter_read(&read, gdal.GDALGetBandDataset(band), direction, (Window){x, y, width, height},
               buffer_width, buffer_height);
    const CPLErr result =
        stock_generic_band_io(band, direction, x, y, width, height, data, buffer_width,
                              buffer_height, type, pixel_space, line_space, extra);
    leave_read(&read);
    return result;
}

/* That of the outermost such read that the window is a block of, or NULL. */
static LookAhead *look_ahead_for(GDALDatasetH dataset, Window window)
{
    BlockRead *found = NULL;
    for (const CallFrame *frame = NULL; dataset && (frame = call_find(CALL_BLOCK_READ, frame));)
        if (frame->subject == dataset && windows_meet(((BlockRead *)frame->state)->window, window))
            found = frame->state;
    if (!found)
        return NULL;
    const Window block = block_extent(gdal.GDALGetRasterBand(dataset, 1));
    const Tiling blocks = tiling_make(dataset_extent(dataset), block.width, block.height);
    found->ahead.extent = blocks.area;
    found->ahead.most_bytes = LOOK_AHEAD_BYTES;
    found->ahead.expected = tiling_around(&blocks, found->window);
    return tiling_has_tile(&blocks, window) ? &found->ahead : NULL;
}

/* ---- The warp ---- */

typedef struct {
    void *operation;
    const GDALWarpOptions *options;
    Chunk asked;
    ProgressRange progress;
    HostBuffer buffer; /* the caller's */
    HostBuffer canvas; /* the data bands and alpha; or no data, if the buffer is written in place */
    WarpSetup setup;
    bool is_set_up, may_be_written, is_by_stock;
} BufferWarp;

static HostBuffer data_of(const BufferWarp *warp)
{
    HostBuffer data = warp->canvas;
    data.bands = warp->buffer.bands;
    return data;
}

static bool alpha_io(GDALRWFlag direction, const BufferWarp *warp)
{
    const GDALWarpOptions *options = warp->options;
    const HostBuffer alpha = host_buffer_band(&warp->canvas, warp->canvas.bands - 1);
    GDALRasterBandH band = options->nDstAlphaBand > 0
                               ? gdal.GDALGetRasterBand(options->hDstDS, options->nDstAlphaBand)
                               : NULL;
    return !band || band_io(direction, &band, &alpha);
}

static bool make_canvas(BufferWarp *warp)
{
    const HostBuffer *buffer = &warp->buffer;
    warp->canvas = host_buffer_packed(
        NULL, buffer->area, buffer->bands + (warp->options->nDstAlphaBand > 0), buffer->type);
    warp->canvas.data = bytes_unset(host_buffer_bytes(&warp->canvas));
    return warp->canvas.data != NULL;
}

static bool holds_initial_pixels(const BufferWarp *warp)
{
    const HostBuffer *buffer = &warp->buffer;
    const char *initial = warp->setup.initial;
    const size_t sample = (size_t)buffer->pixel_space;
    for (int band = 0; initial && band < buffer->bands; band++) {
        const char *plane = (const char *)buffer->data + band * buffer->band_space;
        if (memcmp(plane, initial + (size_t)band * sample, sample) != 0 ||
            memcmp(plane, plane + sample, (size_t)buffer->band_space - sample) != 0)
            return false;
    }
    return initial != NULL;
}

/* Without alpha, a buffer that can be restored is written in place. */
static const HostBuffer *choose_target(BufferWarp *warp, Graph *graph, bool is_fresh)
{
    warp->may_be_written = is_fresh && !warp->setup.destination_alpha.band;
    if (warp->may_be_written)
        return &warp->buffer;
    if (!make_canvas(warp))
        return graph_refuse(graph, OUT_OF_HOST_MEMORY);
    return &warp->canvas;
}

/* Reading the alpha can fail, so it waits until the job is taken. */
static bool copy_old_pixels(Offer *offer, Graph *graph)
{
    const BufferWarp *warp = offer->call;
    const HostBuffer data = data_of(warp);
    host_buffer_copy(&data, &warp->buffer);
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    const bool copied = warp->setup.alpha_starts_clear || alpha_io(GF_Read, warp);
    error_trap_end(&trap);
    return copied || graph_refuse(graph, "the destination's alpha cannot be read");
}

static bool describe_chunk(Offer *offer, Graph *graph)
{
    BufferWarp *warp = offer->call;
    Chunk *chunk = &warp->asked;
    warp->is_set_up = true;
    const char *why = warp_setup_open(&warp->setup, warp->operation);
    if (why)
        return graph_refuse(graph, why);
    offer->method = warp_method_name(warp->setup.args.method);
    Chunk found = *chunk;
    offer->is_silent = chunk->source.width == 0 && chunk->source.height == 0 &&
                       !operation_find_source(warp->operation, &found);
    if (offer->is_silent) /* there is nothing to resample */
        return false;
    *chunk = found;
    const bool is_fresh = holds_initial_pixels(warp);
    const WarpTask task = {
        &warp->setup, chunk, 1, .starts_fresh = is_fresh, .may_rewrite = true, .feeds_sink = true};
    Warp *node = warp_node(graph, &task, node_of_bands);
    const HostBuffer *target = node ? choose_target(warp, graph, is_fresh) : NULL;
    offer->begin = is_fresh ? NULL : copy_old_pixels;
    return target &&
           graph_add_output(graph, (Output){&node->node, .destination = {.buffer = target}});
}

static bool describe_blocks(Offer *offer, Graph *graph)
{
    BufferWarp *warp = offer->call;
    Node *node = warped_blocks_node(graph, warp->operation, offer->buffer->area, offer->repeats);
    warp->may_be_written = offer->buffer == &warp->buffer;
    offer->method = node ? node->method : warp_method_name((int)warp->options->eResampleAlg);
    return graph_add_output(graph, (Output){node, .destination = {.buffer = offer->buffer}});
}

static void restore_initial_pixels(const BufferWarp *warp)
{
    const HostBuffer *buffer = &warp->buffer;
    const size_t bytes = (size_t)buffer->bands * (size_t)buffer->pixel_space;
    char *initial = malloc(bytes);
    const bool is_known = initial && operation_initial_pixel(warp->operation, initial, bytes) > 0;
    for (int band = 0; is_known && band < buffer->bands; band++)
        gdal.GDALCopyWords64(initial + band * buffer->pixel_space, (GDALDataType)buffer->type, 0,
                             host_buffer_band(buffer, band).data, (GDALDataType)buffer->type,
                             (int)buffer->pixel_space, (GPtrDiff_t)window_pixels(buffer->area));
    free(initial);
}

static CPLErr by_stock(Offer *offer, GDALProgressFunc progress, void *arg)
{
    (void)progress, (void)arg;
    BufferWarp *warp = offer->call;
    const bool has_run = offer->job && offer->job->backend;
    if (has_run && warp->may_be_written)
        restore_initial_pixels(warp);
    warp->is_by_stock = true;
    const ProgressRange ended = {warp->progress.base + warp->progress.scale, 0};
    const CPLErr result = stock_warp_to_buffer(warp->operation, &warp->asked, warp->buffer.data,
                                               offer->was_done ? ended : warp->progress);
    if (!offer->was_done || !warp->canvas.data || result != CE_None)
        return result;
    /* For the comparison. */
    const HostBuffer data = data_of(warp);
    host_buffer_copy(&data, &warp->buffer);
    return alpha_io(GF_Read, warp) ? CE_None : CE_Failure;
}

static CPLErr offer_warp(BufferWarp *warp)
{
    const GDALWarpOptions *options = warp->options;
    const Window area = warp->buffer.area;
    const double all = options->hDstDS ? (double)window_pixels(dataset_extent(options->hDstDS)) : 0;
    Offer offer = {OP_WARP,
                   options->hSrcDS ? gdal.GDALGetDescription(options->hSrcDS) : NULL,
                   NULL,
                   window_pixels(area),
                   {options->pfnProgress, options->pProgressArg, warp->progress.base,
                    .scale = warp->progress.scale},
                   warp,
                   describe_chunk,
                   by_stock,
                   .cancelled = error_cancelled,
                   .repeats = fmin(pixels_being_copied(), all) / (double)window_pixels(area)};
    const bool may_be_block = warp->asked.source.width == 0 && warp->asked.source.height == 0;
    LookAhead *ahead = may_be_block ? look_ahead_for(options->hDstDS, area) : NULL;
    if (!ahead || tiling_count(&ahead->expected) == 1 ||
        (options->nDstAlphaBand > 0 && !make_canvas(warp)))
        return offer_run(&offer);
    offer.describe = describe_blocks;
    offer.buffer = warp->canvas.data ? &warp->canvas : &warp->buffer;
    return look_ahead_serve(ahead, &offer);
}

CPLErr on_warp_region_to_buffer(void *operation, int x, int y, int width, int height, void *buffer,
                                GDALDataType type, int source_x, int source_y, int source_width,
                                int source_height, double extra_x, double extra_y,
                                double progress_base, double progress_scale)
{
    const Window area = {x, y, width, height};
    DryRun *dry_run = call_state(CALL_DRY_RUN);
    if (dry_run) {
        dry_run->warp_operation = operation;
        return CE_Failure;
    }
    if (!operation_may_be_offered(operation, area))
        return stock_warp_region_to_buffer(operation, x, y, width, height, buffer, type, source_x,
                                           source_y, source_width, source_height, extra_x, extra_y,
                                           progress_base, progress_scale);
    const GDALWarpOptions *options = operation_options(operation);
    BufferWarp warp = {
        operation,
        options,
        {area, {source_x, source_y, source_width, source_height}, extra_x, extra_y, area},
        {progress_base, progress_scale},
        .buffer = host_buffer_planar(buffer, area, options->nBandCount,
                                     (PixelType)options->eWorkingDataType)};
    CPLErr result = offer_warp(&warp);
    if (result == CE_None && warp.canvas.data && !warp.is_by_stock) {
        const HostBuffer data = data_of(&warp);
        host_buffer_copy(&warp.buffer, &data);
        result = alpha_io(GF_Write, &warp) ? CE_None : CE_Failure;
    }
    if (warp.is_set_up)
        warp_setup_close(&warp.setup);
    free(warp.canvas.data);
    return result;
}
