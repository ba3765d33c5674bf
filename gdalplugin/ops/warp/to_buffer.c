#include "gdalplugin/ops/warp/to_buffer.h"

#include <stdlib.h>

#include "gdalplugin/gdal/errors.h"
#include "gdalplugin/io/band_io.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/support/system.h"
#include "gdalplugin/ops/warp/run.h"
#include "gdalplugin/ops/warp/scope.h"

#define MOST_BYTES_AHEAD host_allowance(128 * MIB)

typedef struct {
    Job job;
    WarpSetup setup;
    Chunk asked;
    HostBuffer buffer;
    ProgressRange progress;
} Request;

typedef enum { COMPUTED, FOR_STOCK, FAILED } Outcome;

static HostBuffer planar_buffer(const GDALWarpOptions *options, void *data, Window area)
{
    return host_buffer_planar(data, area, options->nBandCount,
                              (PixelType)options->eWorkingDataType);
}

/* Some of the buffer's bands and pixels. */
static HostBuffer part_of(const HostBuffer *buffer, Window area, int first_band, int bands)
{
    HostBuffer part = *buffer;
    part.data = host_buffer_at(buffer, area.x, area.y, first_band);
    part.area = area;
    part.bands = bands;
    return part;
}

/* Memory of the plugin's own for the data bands and alpha. The data is NULL if there is none. */
static HostBuffer new_canvas(const WarpSetup *setup, Window area)
{
    const Raster shape = {NULL, area, canvas_bands(setup), setup->type};
    return host_buffer_packed(bytes_unset(raster_bytes(&shape)), area, shape.bands, shape.type);
}

static bool holds_initial_pixels(const Request *request)
{
    const HostBuffer *buffer = &request->buffer;
    const char *initial = request->setup.initial;
    const size_t sample = (size_t)buffer->pixel_space;
    for (int band = 0; initial && band < buffer->bands; band++) {
        const char *plane = (const char *)buffer->data + band * buffer->band_space;
        if (memcmp(plane, initial + (size_t)band * sample, sample) != 0 ||
            memcmp(plane, plane + sample, (size_t)buffer->band_space - sample) != 0)
            return false;
    }
    return initial != NULL;
}

/* How many times this much work the whole request is. */
static double repeats_of(const Request *request, Window area, const ReadScope *scope)
{
    GDALDatasetH destination = request->setup.options->hDstDS;
    if (!destination)
        return 1;
    const double all = (double)window_pixels(dataset_extent(destination));
    const double wanted =
        fmax(pixels_being_copied(), scope ? (double)window_pixels(scope->window) : 0);
    return fmax(1, fmin(wanted, all) / (double)window_pixels(area));
}

/* Finds the source window quietly: stock repeats any complaint when it gets the chunk. */
static bool find_source(void *operation, Chunk *chunk)
{
    if (chunk->source.width != 0 || chunk->source.height != 0)
        return true;
    ErrorLog log = ERROR_LOG_INITIALIZER;
    ErrorTrap trap;
    error_trap_begin(&trap, &log);
    const bool found = operation_find_source(operation, chunk) == CE_None;
    error_trap_end(&trap);
    error_log_replay(&log, found ? CE_Failure : CE_None);
    return found;
}

static Outcome run_into(Request *request, const Chunk *chunks, int count, const HostBuffer *target,
                        bool fresh)
{
    WarpRun run = {.job = &request->job,
                   .setup = &request->setup,
                   .chunks = chunks,
                   .chunk_count = count,
                   .starts_fresh = fresh,
                   .may_rewrite = true,
                   .progress = request->progress};
    run.sink = target->data ? sink_open_buffer(run.job, target, run.setup->type) : NULL;
    const RunResult result = warp_run(&run);
    sink_close(run.sink);
    bool complete = true;
    for (int chunk = 0; chunk < count; chunk++)
        complete = complete && chunk_is_written(&run, chunk);
    for (int chunk = 0; complete && !run.job->options.verify && chunk < count; chunk++)
        warn_of_avoided_nodata(&run, chunk);
    warp_run_close(&run);
    return result == RUN_CANCELLED ? FAILED : complete ? COMPUTED : FOR_STOCK;
}

static bool alpha_io(GDALRWFlag direction, GDALRasterBandH band, const HostBuffer *canvas,
                     Window area)
{
    const HostBuffer alpha = part_of(canvas, area, canvas->bands - 1, 1);
    return !band || band_io(direction, &band, &alpha);
}

/* Hands the buffer's part of a canvas to the caller. */
static CPLErr deliver(const GDALWarpOptions *options, const HostBuffer *canvas,
                      const HostBuffer *buffer)
{
    const HostBuffer data = part_of(canvas, buffer->area, 0, buffer->bands);
    host_buffer_copy(buffer, &data);
    GDALRasterBandH alpha = options->nDstAlphaBand > 0
                                ? gdal.GDALGetRasterBand(options->hDstDS, options->nDstAlphaBand)
                                : NULL;
    return alpha_io(GF_Write, alpha, canvas, buffer->area) ? CE_None : CE_Failure;
}

static CPLErr ask_stock(Request *request, const Chunk *chunk)
{
    request->job.stock_pixels = window_pixels(chunk->destination);
    return stock_warp_to_buffer(request->setup.operation, chunk, request->buffer.data,
                                request->progress);
}

static void compare_with_stock(Request *request, const HostBuffer *ours)
{
    const WarpSetup *setup = &request->setup;
    const HostBuffer stock = new_canvas(setup, ours->area);
    if (!stock.data)
        return;
    const HostBuffer data = part_of(&stock, stock.area, 0, setup->args.bands);
    host_buffer_copy(&data, &request->buffer);
    if (alpha_io(GF_Read, setup->destination_alpha.band, &stock, stock.area))
        job_verified(&request->job, window_pixels(stock.area) * (uint64_t)stock.bands,
                     host_buffer_differences(ours, &stock));
    free(stock.data);
}

/* Without alpha, a buffer that can be restored is written in place. */
static CPLErr compute_in_place(Request *request, const Chunk *chunk)
{
    const Outcome outcome = run_into(request, chunk, 1, &request->buffer, true);
    request->job.pixels = outcome == COMPUTED ? window_pixels(chunk->destination) : 0;
    if (outcome != FOR_STOCK)
        return outcome == COMPUTED ? CE_None : CE_Failure;
    const HostBuffer *buffer = &request->buffer;
    for (int band = 0; band < buffer->bands; band++)
        gdal.GDALCopyWords64(
            (char *)request->setup.initial + band * buffer->pixel_space, (GDALDataType)buffer->type,
            0, (char *)buffer->data + band * buffer->band_space, (GDALDataType)buffer->type,
            (int)buffer->pixel_space, (GPtrDiff_t)window_pixels(buffer->area));
    return ask_stock(request, chunk);
}

static CPLErr compute_aside(Request *request, const Chunk *chunk, bool fresh)
{
    const WarpSetup *setup = &request->setup;
    const Window area = chunk->destination;
    const HostBuffer canvas = new_canvas(setup, area);
    if (canvas.data && !fresh) {
        const HostBuffer data = part_of(&canvas, area, 0, setup->args.bands);
        host_buffer_copy(&data, &request->buffer);
        if (!setup->alpha_starts_clear &&
            !alpha_io(GF_Read, setup->destination_alpha.band, &canvas, area)) {
            free(canvas.data);
            return CE_Failure;
        }
    }
    const Outcome outcome = run_into(request, chunk, 1, &canvas, fresh);
    CPLErr result = CE_Failure;
    if (outcome == COMPUTED && request->job.options.verify) {
        const ProgressRange ended = {request->progress.base + request->progress.scale, 0};
        result = stock_warp_to_buffer(setup->operation, chunk, request->buffer.data, ended);
        if (result == CE_None)
            compare_with_stock(request, &canvas);
    } else if (outcome != FAILED) {
        result = outcome == COMPUTED ? deliver(setup->options, &canvas, &request->buffer)
                                     : ask_stock(request, chunk);
    }
    request->job.pixels = outcome == COMPUTED ? window_pixels(area) : 0;
    free(canvas.data);
    return result;
}

static CPLErr compute_chunk(Request *request)
{
    Chunk chunk = request->asked;
    if (!find_source(request->setup.operation, &chunk)) {
        request->job.silent = true; /* there is nothing to resample */
        return ask_stock(request, &request->asked);
    }
    const Choice choice = warp_choose(&request->job, &request->setup, &chunk, 1,
                                      (Share){1, repeats_of(request, chunk.destination, NULL)});
    if (choice != CHOICE_PLUGIN)
        return choice == CHOICE_STOCK ? ask_stock(request, &chunk) : CE_Failure;
    const bool fresh = holds_initial_pixels(request);
    if (fresh && !request->setup.destination_alpha.band && !request->job.options.verify)
        return compute_in_place(request, &chunk);
    return compute_aside(request, &chunk, fresh);
}

/* The blocks that the scope's read will still ask for, from this one's row down, as far as memory
 * allows. The count is 0 if the request is not for a block. */
static Tiling blocks_ahead(const Request *request, const ReadScope *scope)
{
    const Window block = request->asked.destination;
    const Window size = block_extent(gdal.GDALGetRasterBand(scope->dataset, 1));
    const Tiling all = tiling_make(dataset_extent(scope->dataset), size.width, size.height);
    if (!window_equal(tiling_tile(&all, tiling_index(&all, block.x, block.y)), block))
        return (Tiling){0};
    const Window read = scope->window;
    const Window first = tiling_tile(&all, tiling_index(&all, read.x, block.y));
    const Window last =
        tiling_tile(&all, tiling_index(&all, read.x + read.width - 1, read.y + read.height - 1));
    Window area = window_union(first, last);
    const size_t row_bytes = raster_bytes(&(Raster){
        NULL, {0, 0, area.width, size.height}, canvas_bands(&request->setup), request->setup.type});
    area.height =
        (int)fmin(area.height, floor((double)MOST_BYTES_AHEAD / (double)row_bytes) * size.height);
    return tiling_make(area, size.width, size.height);
}

/* A warped VRT leaves a block blank if its source window cannot be found. */
static Chunk block_chunk(void *operation, Window block)
{
    Chunk chunk = {.destination = block};
    return find_source(operation, &chunk) ? chunk : (Chunk){.destination = block};
}

/* Judges all the blocks by one that has a source, so that declining costs next to nothing. */
static Choice choose_for_blocks(Request *request, const ReadScope *scope, const Tiling *blocks)
{
    void *operation = request->setup.operation;
    const Window asked = request->asked.destination;
    Chunk sample = request->asked = block_chunk(operation, asked);
    for (int i = tiling_index(blocks, asked.x, asked.y) + 1;
         window_is_empty(sample.source) && i < tiling_count(blocks); i++)
        sample = block_chunk(operation, tiling_tile(blocks, i));
    const double in_job =
        (double)window_pixels(blocks->area) / (double)window_pixels(sample.destination);
    return warp_choose(&request->job, &request->setup, &sample, 1,
                       (Share){in_job, repeats_of(request, blocks->area, scope)});
}

static Outcome compute_blocks(Request *request, const Tiling *blocks, HostBuffer *pixels)
{
    Chunk *chunks = malloc((size_t)tiling_count(blocks) * sizeof *chunks);
    if (!chunks)
        return FOR_STOCK;
    for (int i = 0; i < tiling_count(blocks); i++)
        chunks[i] = block_chunk(request->setup.operation, tiling_tile(blocks, i));
    *pixels = new_canvas(&request->setup, blocks->area);
    const Outcome outcome = run_into(request, chunks, tiling_count(blocks), pixels, true);
    free(chunks);
    return outcome;
}

/* Computes many blocks as one job, or leaves them all to stock. */
static Outcome compute_ahead(Request *request, ReadScope *scope, const Tiling *blocks)
{
    BlocksAhead *ahead = &scope->ahead;
    free(ahead->pixels.data);
    *ahead = (BlocksAhead){request->setup.operation, {.area = blocks->area}, true};
    const Choice choice = choose_for_blocks(request, scope, blocks);
    const Outcome outcome = choice == CHOICE_PLUGIN
                                ? compute_blocks(request, blocks, &ahead->pixels)
                            : choice == CHOICE_STOCK ? FOR_STOCK
                                                     : FAILED;
    ahead->declined = outcome != COMPUTED;
    *(ahead->declined ? &request->job.stock_pixels : &request->job.pixels) =
        window_pixels(blocks->area);
    return outcome;
}

static CPLErr serve_from_ahead(void *operation, const BlocksAhead *ahead, const Chunk *chunk,
                               void *data, ProgressRange progress)
{
    const GDALWarpOptions *options = operation_options(operation);
    const HostBuffer buffer = planar_buffer(options, data, chunk->destination);
    return ahead->declined ? stock_warp_to_buffer(operation, chunk, data, progress)
                           : deliver(options, &ahead->pixels, &buffer);
}

static CPLErr compute_request(Request *request, ReadScope *scope)
{
    const GDALWarpOptions *options = request->setup.options;
    const bool may_look_ahead =
        scope && request->setup.initial && !request->job.options.verify &&
        !list_flag(options->papszWarpOptions, "ERROR_OUT_IF_EMPTY_SOURCE_WINDOW", true);
    const Tiling blocks = may_look_ahead ? blocks_ahead(request, scope) : (Tiling){0};
    if (tiling_count(&blocks) <= 1)
        return compute_chunk(request);
    if (compute_ahead(request, scope, &blocks) == FAILED)
        return CE_Failure;
    return serve_from_ahead(request->setup.operation, &scope->ahead, &request->asked,
                            request->buffer.data, request->progress);
}

CPLErr warp_to_buffer(void *operation, const Chunk *chunk, void *buffer, ProgressRange progress)
{
    const GDALWarpOptions *options = operation_options(operation);
    const Window area = chunk->destination;
    const bool maybe_block = chunk->source.width == 0 && chunk->source.height == 0;
    ReadScope *scope = maybe_block && options->hDstDS ? read_scope_of(options->hDstDS, area) : NULL;
    if (scope && scope->ahead.operation == operation &&
        window_holds(scope->ahead.pixels.area, area))
        return serve_from_ahead(operation, &scope->ahead, chunk, buffer, progress);

    Request request = {.setup = {.operation = operation},
                       .asked = *chunk,
                       .buffer = planar_buffer(options, buffer, area),
                       .progress = progress};
    job_begin(&request.job, OP_WARP);
    const char *why = request.job.options.mode == MODE_OFF
                          ? SWITCHED_OFF
                          : warp_setup_open(&request.setup, operation);
    if (why)
        job_decline(&request.job, "%s", why);
    const CPLErr result = why ? ask_stock(&request, chunk)
                              : job_result_of_stock(&request.job, compute_request(&request, scope));
    warp_setup_close(&request.setup);
    job_end(&request.job);
    return result;
}
