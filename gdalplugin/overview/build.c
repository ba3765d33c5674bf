#include "gdalplugin/overview/build.h"

#include <stdlib.h>

#include "gdalplugin/overview/chunks.h"
#include "gdalplugin/io/virtual_bands.h"
#include "gdalplugin/support/system.h"

/* What a sample of a virtual source is taken to cost, when it is read once more than by stock. */
#define VIRTUAL_SAMPLE_SECONDS 10e-9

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
            .type = (PixelType)gdal.GDALGetRasterDataType(call->sources[0]),
            .masked = uses_mask(levels->method, level_band(call, 0, step->nodata_from)),
            .x_ratio = grid->x.spans[0].ratio,
            .y_ratio = grid->y.spans[0].ratio,
            .output_samples = (double)window_pixels(step->area) * bands};
        estimate_add(&estimate, &work);
        if (step > levels->steps && step->from == BASE && band_is_virtual(call->sources[0]))
            estimate.extra_seconds +=
                work.output_samples * work.x_ratio * work.y_ratio * VIRTUAL_SAMPLE_SECONDS;
    }
    /* Stock's threads share the arithmetic only, and never keep more than a few cores busy. */
    estimate.stock_seconds /= clamp_int(requested_threads(NULL), 1, 6);
    return estimate;
}

/* Whether a level reads back as it was written. */
static bool is_lossless(GDALRasterBandH target)
{
    static const char *const codecs[] = {"NONE", "LZW", "DEFLATE", "ZSTD", "LZMA", "PACKBITS"};

    GDALDatasetH dataset = gdal.GDALGetBandDataset(target);
    if (!dataset || band_nbits(target) != 0 ||
        !(object_is(dataset, "GTiffDataset") || object_is(dataset, "MEMDataset")))
        return false;
    const char *codec = gdal.GDALGetMetadataItem(dataset, "COMPRESSION", "IMAGE_STRUCTURE");
    return is_among(codec ? codec : "NONE", codecs, COUNT_OF(codecs));
}

/* Whether the next step can take this one's level from the back end, not from the file. */
static bool is_worth_keeping(const Builder *builder, int index, const Raster *raster)
{
    const Levels *levels = builder->levels;
    const Step *step = &levels->steps[index];
    return index + 1 < levels->step_count && step[1].from == step->level &&
           window_equal(step->area, band_extent(builder->targets[0])) &&
           builder->kept_bytes + raster_bytes(raster) <= builder->job->kept_bytes &&
           is_lossless(builder->targets[0]);
}

static void describe_channels(Builder *builder, const Step *step)
{
    const OverviewCall *call = builder->levels->call;
    const ResampleMethod method = builder->levels->method;
    const PixelType type = (PixelType)gdal.GDALGetRasterDataType(call->sources[0]);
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
                      .ingredients = {.method = method,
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
    Raster output = {NULL, step->area, bands, builder->channels[0].ingredients.result};
    const Task task = {.channels = builder->channels,
                       .count = bands,
                       .area = step->area,
                       .resident = builder->previous.samples ? &builder->previous : NULL,
                       .kept = is_worth_keeping(builder, index, &output) ? &output : NULL,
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
        job_decline(job, "out of host memory");
        result = RUN_ABANDONED;
    }
    for (int i = 0; i < levels->step_count && result == RUN_DONE; i++)
        result = build_step(&builder, i);
    free(builder.channels);
    free(builder.targets);
    return result;
}
