#include "gdalplugin/ops/overview/build.h"

#include <stdlib.h>

#include "gdalplugin/io/inspect.h"
#include "gdalplugin/io/read_rule.h"
#include "gdalplugin/io/tiff/availability.h"
#include "gdalplugin/io/tiff/image.h"
#include "gdalplugin/ops/overview/chunks.h"
#include "gdalplugin/ops/resample/input.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/support/system.h"

typedef struct {
    Job *job;
    const Levels *levels;
    Progress *progress;
    Channel *channels;
    GDALRasterBandH *targets;
    Raster previous; /* the level before, if it has samples */
    size_t kept_bytes;
    uint64_t pixels_done;
} Builder;

uint64_t levels_pixels(const Levels *levels)
{
    uint64_t pixels = 0;
    for (int i = 0; i < levels->step_count; i++)
        pixels += window_pixels(levels->steps[i].area);
    return pixels;
}

/* GDAL makes the overviews of a dataset's bands in a call for each. */
static int calls_to_come(const OverviewCall *call)
{
    GDALDatasetH dataset = gdal.GDALGetBandDataset(call->sources[0]);
    const int number = gdal.GDALGetBandNumber(call->sources[0]);
    if (call->multiband || !dataset || number < 1)
        return 1;
    return max_int(1, gdal.GDALGetRasterCount(dataset) - number + 1);
}

Estimate levels_estimate(const Levels *levels)
{
    const OverviewCall *call = levels->call;
    const double bands = (double)call->band_count * calls_to_come(call);
    Estimate estimate = {0};
    for (const Step *step = levels->steps; step < levels->steps + levels->step_count; step++) {
        const Grid *grid = step->layout.grids;
        const Workload work = {
            .method = levels->method,
            .type = band_type(call->sources[0]),
            .masked = uses_mask(levels->method, level_band(call, 0, step->nodata_from)),
            .x_ratio = grid->x.spans[0].ratio,
            .y_ratio = grid->y.spans[0].ratio,
            .output_samples = (double)window_pixels(step->area) * bands};
        estimate_add(&estimate, &work);
    }
    /* Stock's threads share the arithmetic only, and never keep more than a few cores busy. */
    estimate.stock_seconds /= clamp_int(requested_threads(NULL), 1, 6);
    return estimate;
}

/* What stock finds when it reads a level that it has just written. */
typedef enum {
    READS_AS_WRITTEN,
    READS_AS_STORED, /* perhaps after a lossy codec */
    /* The file is lossy, but the GeoTIFF driver still holds the level's only block unencoded. */
    READS_FROM_BUFFER,
} ReadBack;

/* With the floating-point predictor, some releases of libtiff garble a big-endian file. */
static bool may_be_garbled(GDALRasterBandH level)
{
    const char *predictor =
        gdal.GDALGetMetadataItem(gdal.GDALGetBandDataset(level), "PREDICTOR", "IMAGE_STRUCTURE");
    TiffImage image;
    return predictor && strcmp(predictor, "3") == 0 &&
           !(block_reader_is_available() && tiff_image_of(level, &image));
}

static ReadBack read_back_of(GDALRasterBandH level)
{
    GDALDatasetH dataset = gdal.GDALGetBandDataset(level);
    if (!dataset || band_nbits(level) != 0 ||
        !(object_is(dataset, "GTiffDataset") || object_is(dataset, "MEMDataset")))
        return READS_AS_STORED;
    if (!tiff_may_lose(dataset))
        return may_be_garbled(level) ? READS_AS_STORED : READS_AS_WRITTEN;
    const char *interleave = gdal.GDALGetMetadataItem(dataset, "INTERLEAVE", "IMAGE_STRUCTURE");
    const Window extent = band_extent(level);
    const bool buffered =
        gdal.GDALGetRasterCount(dataset) > 1 && interleave && EQUAL(interleave, "PIXEL");
    return buffered && window_holds(block_extent(level), extent) ? READS_FROM_BUFFER
                                                                 : READS_AS_STORED;
}

static bool feeds_next_step(const Levels *levels, int index)
{
    return index + 1 < levels->step_count &&
           levels->steps[index + 1].from == levels->steps[index].level;
}

static GDALRasterBandH step_target(const Levels *levels, int index)
{
    return level_band(levels->call, 0, levels->steps[index].level);
}

static bool makes_whole_level(const Levels *levels, int index)
{
    return window_equal(levels->steps[index].area, band_extent(step_target(levels, index)));
}

const char *levels_unsupported(const Levels *levels)
{
    for (int i = 0; i < levels->step_count; i++) {
        GDALRasterBandH level = step_target(levels, i);
        GDALDatasetH dataset = gdal.GDALGetBandDataset(level);
        if (dataset && tiff_blanks_vary(dataset) && feeds_next_step(levels, i))
            return "with a 64-bit nodata value, a blank block reads back as GDAL's cache has it";
        if (read_back_of(level) != READS_FROM_BUFFER)
            continue;
        if (!makes_whole_level(levels, i) && feeds_next_step(levels, i))
            return "part of a lossy level of one block is refreshed";
        const char *codec = gdal.GDALGetMetadataItem(dataset, "COMPRESSION", "IMAGE_STRUCTURE");
        if (codec && STARTS_WITH_CI(codec, "LERC"))
            return "a lossy LERC level of one block depends on when GDAL encodes it";
    }
    return input_unsupported(levels->call->sources[0], levels->method);
}

/* GDALRegenerateOverviewsEx makes all levels that do not cascade from one pass over the source. */
bool levels_reread_costly_source(const Levels *levels)
{
    int passes = 0;
    for (int i = 0; i < levels->step_count; i++)
        passes += levels->steps[i].from == BASE;
    GDALRasterBandH band = levels->call->sources[0];
    return !levels->call->multiband && passes > 1 &&
           read_rule(band, band_type(band)).freedom != READ_FREELY;
}

/* Whether the next step takes this one's level from the back end, not from the file. */
static bool is_kept(const Builder *builder, int index, const Raster *raster)
{
    const Levels *levels = builder->levels;
    if (!feeds_next_step(levels, index) || !makes_whole_level(levels, index))
        return false;
    const ReadBack found = read_back_of(step_target(levels, index));
    const bool fits = builder->kept_bytes + raster_bytes(raster) <= builder->job->kept_bytes;
    return found == READS_FROM_BUFFER || (found == READS_AS_WRITTEN && fits);
}

static void describe_channels(Builder *builder, const Step *step)
{
    const OverviewCall *call = builder->levels->call;
    const ResampleMethod method = builder->levels->method;
    const PixelType type = band_type(call->sources[0]);
    const bool masked = uses_mask(method, level_band(call, 0, step->nodata_from));
    const bool propagates =
        gdal.CPLTestBoolean(gdal.CPLGetConfigOption("GDAL_OVR_PROPAGATE_NODATA", "NO"));
    for (int i = 0; i < call->band_count; i++) {
        GDALRasterBandH source = level_band(call, i, step->from);
        builder->targets[i] = level_band(call, i, step->level);
        builder->channels[i] =
            (Channel){.band = source,
                      .mask = !masked                       ? NULL
                              : gdal.GDALIsMaskBand(source) ? source
                                                            : gdal.GDALGetMaskBand(source),
                      .layout = &step->layout,
                      .facts = {.method = method,
                                .source = type,
                                .result = type,
                                .nodata_from = level_band(call, i, step->nodata_from),
                                .nbits_from = builder->targets[i],
                                .palette = step->palette,
                                .propagates_nodata = propagates}};
    }
}

static RunResult build_step(Builder *builder, int index)
{
    const Levels *levels = builder->levels;
    const Step *step = &levels->steps[index];
    const int bands = levels->call->band_count;
    const double total = (double)levels_pixels(levels);
    describe_channels(builder, step);
    builder->job->own_level =
        step->from == BASE ? NULL : gdal.GDALGetBandDataset(builder->channels[0].band);
    Raster output = {NULL, step->area, bands, builder->channels[0].facts.result};
    const Task task = {.channels = builder->channels,
                       .count = bands,
                       .area = step->area,
                       .resident = builder->previous.samples ? &builder->previous : NULL,
                       .kept = is_kept(builder, index, &output) ? &output : NULL,
                       .progress = builder->progress,
                       .progress_base = (double)builder->pixels_done / total,
                       .progress_scale = (double)window_pixels(step->area) / total};
    RunResult result = task_run_to_bands(builder->job, &task, builder->targets);
    for (int i = 0; i < bands; i++)
        if (gdal.GDALFlushRasterCache(builder->targets[i]) != CE_None && result == RUN_DONE)
            result = RUN_WRITE_FAILED;

    job_count(builder->job, "levels_from_device", task.resident != NULL);
    builder->previous = output;
    builder->kept_bytes += output.samples ? raster_bytes(&output) : 0;
    builder->pixels_done += window_pixels(step->area);
    return result;
}

RunResult levels_build(Job *job, const Levels *levels, Progress *progress)
{
    const size_t bands = (size_t)levels->call->band_count;
    Builder builder = {.job = job,
                       .levels = levels,
                       .progress = progress,
                       .channels = calloc(bands, sizeof(Channel)),
                       .targets = calloc(bands, sizeof(GDALRasterBandH))};
    RunResult result = rising_progress(0, NULL, progress) ? RUN_DONE : RUN_CANCELLED;
    if (!builder.channels || !builder.targets) {
        job_decline(job, OUT_OF_HOST_MEMORY);
        result = RUN_ABANDONED;
    }
    for (int i = 0; i < levels->step_count && result == RUN_DONE; i++)
        result = build_step(&builder, i);
    free(builder.channels);
    free(builder.targets);
    return result;
}
