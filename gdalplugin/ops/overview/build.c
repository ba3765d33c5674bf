#include "gdalplugin/ops/overview/build.h"

#include <stdlib.h>

#include "gdalplugin/engine/kept.h"
#include "gdalplugin/gdal/release.h"
#include "gdalplugin/io/created_files.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/io/read_rule.h"
#include "gdalplugin/io/tiff/flush.h"
#include "gdalplugin/io/tiff/hidden_options.h"
#include "gdalplugin/io/tiff/traits.h"
#include "gdalplugin/ops/overview/chunks.h"
#include "gdalplugin/ops/overview/self_test.h"
#include "gdalplugin/ops/resample/node.h"
#include "gdalplugin/ops/tiles/tables.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/support/system.h"

typedef struct {
    Graph *graph;
    const Levels *levels;
    Node *previous; /* the level before, if it is kept */
    size_t kept_bytes;
} LevelBuilder;

uint64_t levels_pixels(const Levels *levels)
{
    uint64_t pixels = 0;
    for (int i = 0; i < levels->step_count; i++)
        pixels += window_pixels(levels->steps[i].area);
    return pixels;
}

static Estimate levels_estimate(const Job *job, const Levels *levels)
{
    const OverviewCall *call = levels->call;
    const double bands = call->band_count;
    const bool suits_cpu = resampling_suits_cpu(
        job, call->sources[0], band_type(level_band(call, 0, 0)), (double)levels_pixels(levels));
    Estimate estimate = {0};
    for (const LevelStep *step = levels->steps; step < levels->steps + levels->step_count; step++) {
        const Grid *grid = step->layout.grids;
        const Workload work = {
            .method = levels->method,
            .masked = uses_mask(levels->method, level_band(call, 0, step->nodata_from)),
            .x_ratio = grid->x.spans[0].ratio,
            .y_ratio = grid->y.spans[0].ratio,
            .output_samples = (double)window_pixels(step->area) * bands};
        Estimate level = workload_estimate(&work);
        if (suits_cpu)
            workload_allow_cpu(&work, &level);
        estimate_add(&estimate, &level, 1);
    }
    /* Stock's threads share the arithmetic only, and never keep more than a few cores busy. */
    estimate_share_stock(&estimate, clamp_int(requested_threads(NULL), 1, 6));
    return estimate;
}

/* What stock finds when it reads a level that it has just written. */
typedef enum {
    READS_AS_WRITTEN,
    READS_AS_STORED, /* perhaps after a lossy codec */
    /* The file is lossy, but the GeoTIFF driver still holds the level's only block unencoded. */
    READS_FROM_BUFFER,
} ReadBack;

static ReadBack read_back_of(GDALRasterBandH level)
{
    GDALDatasetH dataset = gdal.GDALGetBandDataset(level);
    if (!dataset || band_nbits(level) != 0 ||
        !(object_is(dataset, "GTiffDataset") || object_is(dataset, "MEMDataset")))
        return READS_AS_STORED;
    if (!tiff_may_lose(dataset))
        return tiff_may_garble(dataset) ? READS_AS_STORED : READS_AS_WRITTEN;
    const Window extent = band_extent(level);
    const bool buffered = gdal.GDALGetRasterCount(dataset) > 1 && interleaves_pixels(dataset);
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

/* Stock then damages the file too, but only when it flushes, which the plugin does earlier. */
static bool directory_moves_at_each_flush(GDALDatasetH dataset, GDALRasterBandH level)
{
    double nodata = 0;
    return !gdal_has(REWRITE_REOPENS_OTHER_IMAGES) && object_is(dataset, "GTiffDataset") &&
           pixel_is_wide_integer(band_type(level)) && band_nodata(level, &nodata);
}

static bool blanks_vary(const Levels *levels, int index)
{
    bool vary = false;
    for (int band = 0; !vary && band < levels->call->band_count; band++)
        vary = tiff_band_blanks_vary(level_band(levels->call, band, levels->steps[index].level));
    return vary;
}

static bool has_planes_of_ycbcr(GDALDatasetH dataset)
{
    return tiff_may_lose(dataset) && strstr(tiff_compression(dataset), "YCbCr") &&
           !interleaves_pixels(dataset);
}

/* An internal level is encoded by the threads of its full resolution. */
static bool threads_garble(const Levels *levels, GDALDatasetH level)
{
    return tiff_may_garble(level) && !is_temporary(level) &&
           tiff_may_write_in_threads(gdal.GDALGetBandDataset(levels->call->sources[0]));
}

static const char *levels_unsupported(const Levels *levels)
{
    for (int i = 0; i < levels->step_count; i++) {
        GDALRasterBandH level = step_target(levels, i);
        GDALDatasetH dataset = gdal.GDALGetBandDataset(level);
        if (tiff_band_is_read_only(level))
            return "GDAL cannot write a level that it converts to RGBA or splits";
        if (feeds_next_step(levels, i) && blanks_vary(levels, i))
            return "with this nodata value, a blank block reads back as GDAL's cache has it";
        if (dataset && directory_moves_at_each_flush(dataset, level))
            return "this release may lose overviews that have a 64-bit nodata value";
        if (dataset && (has_planes_of_ycbcr(dataset) || threads_garble(levels, dataset)))
            return "GDAL garbles such a level, by the order in which it is written";
        if (dataset && tiff_padding_is_uncertain(dataset))
            return UNCERTAIN_PADDING;
        if (read_back_of(level) != READS_FROM_BUFFER)
            continue;
        if (!makes_whole_level(levels, i) && feeds_next_step(levels, i))
            return "part of a lossy level of one block is refreshed";
        const char *codec = gdal.GDALGetMetadataItem(dataset, "COMPRESSION", "IMAGE_STRUCTURE");
        if (codec && STARTS_WITH_CI(codec, "LERC"))
            return "a lossy LERC level of one block depends on when GDAL encodes it";
    }
    return NULL;
}

/* GDALRegenerateOverviewsEx makes all levels that do not cascade from one pass over the source. */
static bool rereads_source(const Levels *levels)
{
    int passes = 0;
    for (int i = 0; i < levels->step_count; i++)
        passes += levels->steps[i].from == BASE;
    return !levels->call->multiband && passes > 1;
}

/* Whether the next step takes this one's level from the back end, not from the file. */
static bool is_kept(const LevelBuilder *builder, int index, size_t bytes)
{
    const Levels *levels = builder->levels;
    if (!feeds_next_step(levels, index) || !makes_whole_level(levels, index))
        return false;
    const ReadBack found = read_back_of(step_target(levels, index));
    const bool fits = builder->kept_bytes + bytes <= builder->graph->job->kept_bytes;
    return found == READS_FROM_BUFFER || (found == READS_AS_WRITTEN && fits);
}

static void describe_channels(const Levels *levels, const LevelStep *step, Channel *channels)
{
    const OverviewCall *call = levels->call;
    const ResampleMethod method = levels->method;
    const PixelType type = band_type(call->sources[0]);
    const bool masked = uses_mask(method, level_band(call, 0, step->nodata_from));
    const bool propagates =
        gdal.CPLTestBoolean(gdal.CPLGetConfigOption("GDAL_OVR_PROPAGATE_NODATA", "NO"));
    for (int i = 0; i < call->band_count; i++) {
        GDALRasterBandH source = level_band(call, i, step->from);
        channels[i] =
            (Channel){.band = source,
                      .mask = !masked                       ? NULL
                              : gdal.GDALIsMaskBand(source) ? source
                                                            : gdal.GDALGetMaskBand(source),
                      .layout = &step->layout,
                      .facts = {.method = method,
                                .source = type,
                                .result = type,
                                .nodata_from = level_band(call, i, step->nodata_from),
                                .nbits_from = level_band(call, i, step->level),
                                .palette = step->palette,
                                .propagates_nodata = propagates}};
    }
}

static bool flush_level(const Destination *level)
{
    bool flushed = true;
    for (int i = 0; i < level->band_count; i++)
        flushed &= gdal.GDALFlushRasterCache(level->bands[i]) == CE_None;
    GDALRasterBandH first = level->bands[0];
    return flushed && (read_back_of(first) == READS_FROM_BUFFER ||
                       tiff_secure_directory(gdal.GDALGetBandDataset(first)));
}

static Node *step_node(Graph *graph, const Levels *levels, const LevelStep *step, ResampleTask task,
                       NodeOfBands node_of_bands)
{
    Channel *channels = graph_alloc(graph, (size_t)levels->call->band_count, sizeof *channels);
    if (!channels)
        return NULL;
    describe_channels(levels, step, channels);
    task.channels = channels;
    task.count = levels->call->band_count;
    task.area = step->area;
    task.passes_self_test = overviews_pass_self_test;
    return resample_node(graph, &task, node_of_bands);
}

static bool describe_step(LevelBuilder *builder, int index, NodeOfBands node_of_bands)
{
    Graph *graph = builder->graph;
    const OverviewCall *call = builder->levels->call;
    const LevelStep *step = &builder->levels->steps[index];
    GDALRasterBandH *targets = graph_alloc(graph, (size_t)call->band_count, sizeof *targets);
    if (!targets)
        return false;
    for (int i = 0; i < call->band_count; i++)
        targets[i] = level_band(call, i, step->level);
    Output output = {
        step_node(graph, builder->levels, step,
                  (ResampleTask){.feeds_sink = true, .pixels = builder->previous}, node_of_bands),
        {step->area, targets, call->band_count, .afterwards = THEN_NEXT_STEP},
        .creation_options = call->options,
        .own_level =
            step->from == BASE ? NULL : gdal.GDALGetBandDataset(level_band(call, 0, step->from)),
        .flush = flush_level};
    if (!output.node)
        return false;
    if (builder->previous)
        job_count(graph->job, "levels_from_device", 1);
    const size_t bytes = window_pixels(step->area) * (size_t)node_pixel_bytes(output.node);
    const bool keeps = is_kept(builder, index, bytes);
    builder->previous = output.kept = keeps ? kept_node(graph, output.node, NULL) : NULL;
    builder->kept_bytes += keeps ? bytes : 0;
    return (output.kept || !keeps) && graph_add_output(graph, output);
}

static bool admit(Graph *graph, const Levels *levels)
{
    const char *why = levels_unsupported(levels);
    if (why)
        return graph_refuse(graph, why);
    const Estimate estimate = levels_estimate(graph->job, levels);
    estimate_add(&graph->totals.estimate, &estimate, 1);
    return true;
}

bool levels_describe(Graph *graph, const Levels *levels, NodeOfBands node_of_bands)
{
    if (!admit(graph, levels))
        return false;
    LevelBuilder builder = {graph, .levels = levels};
    for (int i = 0; i < levels->step_count; i++)
        if (!describe_step(&builder, i, node_of_bands))
            return false;
    if (graph->totals.reads_virtual && rereads_source(levels))
        return graph_refuse(graph, "each level would read a VRT again, which may then differ");
    if (graph->job->options.mode == MODE_AUTO && graph->totals.keeps_order &&
        rereads_source(levels))
        return graph_refuse(graph, "each level would read a slow source again");
    return true;
}

bool levels_admit_unwritten(Graph *graph, const Levels *levels)
{
    for (int i = 0; i < levels->step_count; i++) {
        GDALRasterBandH level = step_target(levels, i);
        if (levels->steps[i].level != i || !makes_whole_level(levels, i) ||
            read_back_of(level) != READS_AS_WRITTEN || blanks_vary(levels, i))
            return graph_refuse(graph, "a level would change on its way through GDAL's file");
    }
    return admit(graph, levels);
}

Node *level_node(Graph *graph, const Levels *levels, int step, NodeOfBands node_of_bands)
{
    Node *node = step_node(graph, levels, &levels->steps[step], (ResampleTask){0}, node_of_bands);
    if (node) {
        node->operation = OP_OVERVIEW;
        node->method = levels->call->resampling;
        node->source = band_dataset_name(levels->call->sources[0]);
    }
    return node;
}

/* Otherwise stock may encode a tile that is half done, and again later. */
static bool tiles_are_made_whole(const Levels *levels, int index)
{
    const LevelStep *step = &levels->steps[index];
    const Window block = block_extent(step_target(levels, index));
    const Grid *grid = step->layout.grids;
    const double pixel = (double)levels->call->band_count;
    const double cache = (double)gdal.GDALGetCacheMax64() / 2;
    const double source_pixels = (double)window_pixels(layout_source(&step->layout));
    const Window chunk = window_of(grid->x.spans[0].output, grid->y.spans[0].output);
    const bool keeps_blocks = (grid->x.count == 1 || chunk.width % block.width == 0) &&
                              (grid->y.count == 1 || chunk.height % block.height == 0);
    const double share =
        keeps_blocks ? (double)window_pixels(chunk) / (double)window_pixels(step->area) : 1;
    return makes_whole_level(levels, index) &&
           ((double)window_pixels(step->area) + source_pixels) * share * pixel < cache;
}

bool levels_admit_tables(Graph *graph, const Levels *levels)
{
    for (int i = 0; i < levels->step_count; i++)
        if (!tiles_are_made_whole(levels, i))
            return graph_refuse(graph, TILES_DEPEND_ON_CACHE);
    return true;
}

static TileTable *table_of_level(Graph *graph, const OverviewCall *call, int level)
{
    GDALRasterBandH bands[MOST_TILE_BANDS];
    for (int i = 0; i < min_int(call->band_count, MOST_TILE_BANDS); i++)
        bands[i] = level_band(call, i, level);
    return table_of_bands(graph, bands, call->band_count, false);
}

bool levels_describe_tables(Graph *graph, const Levels *levels, NodeOfBands node_of_bands)
{
    const OverviewCall *call = levels->call;
    const TileTable *base = admit(graph, levels) ? table_of_level(graph, call, BASE) : NULL;
    if (!base || !table_stand_in(graph, base))
        return false;
    for (int i = 0; i < levels->step_count; i++) {
        for (int earlier = 0; earlier < i; earlier++)
            if (step_target(levels, earlier) == step_target(levels, i))
                return graph_refuse(graph, "a level is listed twice");
        const TileTable *table = table_of_level(graph, call, levels->steps[i].level);
        if (!table || !table_add_level(graph, table, level_node(graph, levels, i, node_of_bands)) ||
            (feeds_next_step(levels, i) && !table_stand_in(graph, table)))
            return false;
    }
    return true;
}
