#include "gdalplugin/ops/warp/to_dataset.h"

#include <stdlib.h>

#include "gdalplugin/gdal/release.h"
#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/io/band_io.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/ops/warp/run.h"
#include "gdalplugin/ops/warp/scope.h"
#include "gdalplugin/ops/warp/writer.h"

/* GDAL's chunk list, learnt by letting it run while WarpRegion only takes notes. */
typedef struct {
    const void *operation;
    Chunk *chunks;
    int count, capacity;
    bool incomplete;
    double final_progress;
} Recording;

static _Thread_local Recording *recording;

bool record_chunk(const void *operation, const Chunk *chunk)
{
    if (!recording || recording->operation != operation)
        return false;
    Chunk *chunks = array_with_room(recording->chunks, sizeof *chunks, &recording->capacity,
                                    recording->count + 1);
    recording->incomplete = recording->incomplete || !chunks;
    if (!chunks)
        return true;
    recording->chunks = chunks;
    recording->chunks[recording->count++] = *chunk;
    return true;
}

static int CPL_STDCALL note_progress(double complete, const char *message, void *context)
{
    (void)message;
    ((Recording *)context)->final_progress = complete;
    return TRUE;
}

static void record_chunks(void *operation, Window area, Recording *notes)
{
    GDALWarpOptions *options = operation_options(operation);
    const GDALProgressFunc progress = options->pfnProgress;
    void *const progress_arg = options->pProgressArg;
    Recording *outer = recording;
    *notes = (Recording){.operation = operation, .final_progress = 1};
    recording = notes;
    options->pfnProgress = note_progress;
    options->pProgressArg = notes;
    notes->incomplete |=
        stock_chunk_and_warp_image(operation, area.x, area.y, area.width, area.height) != CE_None;
    options->pfnProgress = progress;
    options->pProgressArg = progress_arg;
    recording = outer;
}

/* The data bands, then the alpha band. */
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

/* Stock would blend a second time into the pieces that are written already, so they are put back
 * after it. */
static CPLErr finish_blended_chunk(const WarpRun *run, const GDALRasterBandH *bands, int chunk,
                                   ProgressRange progress)
{
    const WarpSetup *setup = run->setup;
    const Window window = run->chunks[chunk].destination;
    const Raster shape = {NULL, window, canvas_bands(setup), setup->type};
    const HostBuffer saved =
        host_buffer_packed(malloc(raster_bytes(&shape)), window, shape.bands, shape.type);
    if (!saved.data)
        gdal.CPLError(CE_Failure, CPLE_OutOfMemory, "Cannot allocate %zu bytes for a warp chunk",
                      raster_bytes(&shape));
    bool succeeded = saved.data && band_io(GF_Read, bands, &saved) &&
                     stock_warp_chunk(setup->operation, &run->chunks[chunk], progress) == CE_None;
    for (int i = 0; succeeded && i < run->piece_count; i++) {
        const Piece *piece = &run->pieces[i];
        if (piece->chunk != chunk || !piece_is_written(run, piece))
            continue;
        HostBuffer part = saved;
        part.area = piece->window;
        part.data = (char *)saved.data +
                    raster_index(&shape, part.area.x, part.area.y) * (size_t)pixel_size(shape.type);
        succeeded = band_io(GF_Write, bands, &part);
    }
    free(saved.data);
    return succeeded ? CE_None : CE_Failure;
}

static bool is_partly_blended(const WarpRun *run, int chunk)
{
    for (int i = 0; run->has_run && !run->starts_fresh && i < run->piece_count; i++)
        if (run->pieces[i].chunk == chunk && piece_is_written(run, &run->pieces[i]))
            return true;
    return false;
}

/* Gives stock the chunks that the run, if there was one, did not complete. */
static CPLErr finish_by_stock(const WarpRun *run, const GDALRasterBandH *bands)
{
    Job *job = run->job;
    for (int chunk = 0; chunk < run->chunk_count; chunk++) {
        const bool written = chunk_is_written(run, chunk);
        *(written ? &job->pixels : &job->stock_pixels) +=
            window_pixels(run->chunks[chunk].destination);
        if (written) {
            operation_repeat_complaints(run->setup->operation);
            warn_of_avoided_nodata(run, chunk);
        }
    }
    const double left = 1 - run->progress_reached;
    double pixels_done = 0;
    CPLErr result = CE_None;
    for (int chunk = 0; chunk < run->chunk_count && result == CE_None; chunk++) {
        if (chunk_is_written(run, chunk))
            continue;
        const double pixels = (double)window_pixels(run->chunks[chunk].destination);
        const ProgressRange progress = {run->progress_reached +
                                            left * (pixels_done / (double)job->stock_pixels),
                                        left * (pixels / (double)job->stock_pixels)};
        result = is_partly_blended(run, chunk)
                     ? finish_blended_chunk(run, bands, chunk, progress)
                     : stock_warp_chunk(run->setup->operation, &run->chunks[chunk], progress);
        pixels_done += pixels;
    }
    return result;
}

/* As GDALWarpOperation::WarpRegion, for which even a warning is a failure here. */
static CPLErr flush_output(GDALDatasetH dataset)
{
    const GUInt32 errors = gdal.CPLGetErrorCounter();
    gdal.GDALFlushCache(dataset);
    return gdal.CPLGetErrorCounter() == errors ? CE_None : CE_Failure;
}

static CPLErr run_into_dataset(WarpRun *run, const GDALRasterBandH *bands)
{
    const WarpSetup *setup = run->setup;
    Window area = {0, 0, 0, 0};
    for (int i = 0; i < run->chunk_count; i++)
        area = window_union(area, run->chunks[i].destination);
    run->starts_fresh = setup->initial != NULL;
    run->may_rewrite = survive_working_type(setup, bands);
    run->empty_keeps_alpha = gdal_has(WARP_SKIPS_EMPTY_CHUNKS);
    run->progress = (ProgressRange){0, 1};
    const int sources = mosaic_sources();
    run->sink = sink_open(run->job, bands, canvas_bands(setup), setup->type, area,
                          sources > 1 ? THEN_MORE_SOURCES
                          : sources   ? THEN_FLUSH
                                      : THEN_UNKNOWN);
    const RunResult outcome = warp_run(run);
    sink_close(run->sink);
    CPLErr result = CE_Failure;
    if (outcome == RUN_DONE || outcome == RUN_ABANDONED)
        result = job_result_of_stock(run->job, finish_by_stock(run, bands));
    for (int i = 0; result != CE_None && !run->job->stock_pixels && i < run->piece_count; i++)
        run->job->pixels +=
            piece_is_written(run, &run->pieces[i]) ? window_pixels(run->pieces[i].window) : 0;
    warp_run_close(run);
    if (result == CE_None && list_flag(setup->options->papszWarpOptions, "WRITE_FLUSH", false))
        result = flush_output(setup->options->hDstDS);
    return result;
}

static CPLErr leave_to_stock(Job *job, void *operation, Window area, WarpImageMethod stock)
{
    Bypass bypass;
    job->stock_pixels = window_pixels(area);
    bypass_begin(&bypass, operation);
    const CPLErr result = stock(operation, area.x, area.y, area.width, area.height);
    bypass_end(&bypass);
    return result;
}

static CPLErr warp_recorded(Job *job, WarpSetup *setup, Window area, WarpImageMethod stock)
{
    Recording notes;
    record_chunks(setup->operation, area, &notes);
    GDALRasterBandH *bands = destination_bands(setup);
    WarpRun run = {.job = job, .setup = setup, .chunks = notes.chunks, .chunk_count = notes.count};
    const Writer writer = writer_for(setup, notes.chunks, notes.count);
    if (writer == WRITER_GDAL) {
        free((void *)bands);
        free(notes.chunks);
        job->silent = true; /* each chunk is a job */
        return stock(setup->operation, area.x, area.y, area.width, area.height);
    }
    const Choice choice =
        notes.incomplete || !bands ? job_decline(job, "the chunk list could not be recorded")
        : notes.count == 0         ? CHOICE_STOCK
        : writer == WRITER_STOCK_ALONE
            ? job_decline(job,
                          "the output's pixels depend on GDAL's cache, which is too small for it")
            : warp_choose(job, setup, notes.chunks, notes.count, (Share){1, mosaic_sources_left()});
    /* Stock's threads need its own call; otherwise the list is replayed, and not computed twice. */
    const bool replays =
        !notes.incomplete && bands && (stock == stock_chunk_and_warp_image || notes.count == 0);
    CPLErr result = CE_Failure;
    if (choice == CHOICE_STOCK && !replays) {
        result = leave_to_stock(job, setup->operation, area, stock);
    } else if (choice != CHOICE_ERROR) {
        result =
            choice == CHOICE_PLUGIN ? run_into_dataset(&run, bands) : finish_by_stock(&run, bands);
        if (result == CE_None && setup->options->pfnProgress)
            setup->options->pfnProgress(notes.final_progress, "", setup->options->pProgressArg);
    }
    job->silent = notes.count == 0 && !notes.incomplete;
    free((void *)bands);
    free(notes.chunks);
    return result;
}

CPLErr warp_to_dataset(void *operation, Window area, WarpImageMethod stock)
{
    Job job;
    job_begin(&job, OP_WARP);
    /* Verification is done chunk by chunk, as stock comes to each. */
    if (job.options.verify && job.options.mode != MODE_OFF)
        return stock(operation, area.x, area.y, area.width, area.height);
    WarpSetup setup = {0};
    const char *why =
        job.options.mode == MODE_OFF ? SWITCHED_OFF : warp_setup_open(&setup, operation);
    if (!why && !setup.options->hDstDS)
        why = "there is no destination dataset";
    if (why)
        job_decline(&job, "%s", why);
    const CPLErr result = why ? leave_to_stock(&job, operation, area, stock)
                              : warp_recorded(&job, &setup, area, stock);
    warp_setup_close(&setup);
    job_end(&job);
    mosaic_source_done();
    return result;
}
