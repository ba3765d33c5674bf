#include "gdalplugin/hooks/cog_copy.h"

#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/gdal/setting.h"
#include "gdalplugin/job/paths.h"
#include "gdalplugin/job/self_test.h"
#include "gdalplugin/ops/paste.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/vrt/bands.h"
#include "gdalplugin/vrt/dry_run.h"

typedef struct {
    DryRun dry_run;
    const CreateCopy *call;
    const KeptSource *kept;
    GDALDatasetH overviews, mask_overviews; /* what the COG driver has made; each may be NULL */
    Node *full_resolution;
    bool has_mask;

    GDALDatasetH destination; /* from when GDAL has made it */
    GDALDatasetH result;
    ErrorLog
        messages;     /* raised only if the file is kept, since otherwise stock raises them again */
    CogLevel *levels; /* from the first read on */
    int level_count;
    bool is_possible;
    char *blank;
    int reads;
    const void *filled; /* GDAL's buffer, while it is known to be blank */
} CogCopy;

/* ---- Where the pixels come from ---- */

static GDALDatasetH open_named(char **options, const char *key)
{
    const char *name = gdal.CSLFetchNameValueDef(options, key, "");
    return name[0] ? gdal.GDALOpenEx(name, GDAL_OF_RASTER | GDAL_OF_INTERNAL, NULL, NULL, NULL)
                   : NULL;
}

/* Level 0 is the full resolution. */
static GDALRasterBandH band_at(GDALDatasetH dataset, int number, int level)
{
    GDALRasterBandH band = gdal.GDALGetRasterBand(dataset, number);
    return band && level > 0 ? gdal.GDALGetOverview(band, level - 1) : band;
}

static GDALRasterBandH source_band(const CogCopy *copy, int number, int level)
{
    return level > 0 && copy->overviews ? band_at(copy->overviews, number, level - 1)
                                        : band_at(copy->call->source, number, level);
}

static Node *kept_node_for(const CogCopy *copy, Graph *graph, const BandSet *set, PixelType type)
{
    const KeptSource *kept = copy->kept;
    if (!kept->graph || kept->node->bands != set->count || kept->node->type != type ||
        !window_equal(kept->node->area, band_extent(set->bands[0])) ||
        memcmp((const void *)kept->bands, (const void *)set->bands,
               (size_t)set->count * sizeof *set->bands) != 0)
        return NULL;
    graph->backend = kept->graph->backend;
    graph->totals.computes = true;
    return kept->node;
}

/* As GTiffDataset::CopyImageryAndMask reads a level, with the mask as one more band. */
static Node *level_node(const CogCopy *copy, Graph *graph, int level)
{
    const int count = gdal.GDALGetRasterCount(copy->call->source);
    GDALRasterBandH *bands = graph_alloc(graph, (size_t)count + 1, sizeof *bands);
    for (int i = 0; bands && i < count; i++)
        if (!(bands[i] = source_band(copy, i + 1, level)) ||
            !window_equal(band_extent(bands[i]), band_extent(bands[0])))
            return graph_refuse(graph, "the bands' overviews differ");
    if (!bands)
        return NULL;
    const bool is_made = level > 0 && copy->mask_overviews;
    GDALRasterBandH mask = bands[count] = !copy->has_mask ? NULL
                                          : is_made ? band_at(copy->mask_overviews, 1, level - 1)
                                                    : gdal.GDALGetMaskBand(bands[0]);
    if (copy->has_mask && (!mask || !window_equal(band_extent(mask), band_extent(bands[0]))))
        return graph_refuse(graph, "the mask's overviews differ from the bands'");
    const int side = (int)list_number(copy->call->options, "BLOCKXSIZE", 0);
    const Tiling blocks = tiling_make(band_extent(bands[0]), side, side);
    const PixelType type = band_type(source_band(copy, 1, 0));
    BandReads reads = {{bands, count + 1, NULL, false}, type, .area = blocks.area};
    if (bands_are_read_with_mask(bands[0], mask)) {
        Node *both = kept_node_for(copy, graph, &reads.set, type);
        if (both || (both = node_of_bands(graph, &reads)))
            return both;
    }
    reads.set.count = count;
    reads.windows = &blocks;
    Node *pixels = kept_node_for(copy, graph, &reads.set, type);
    if (!pixels)
        pixels = node_of_bands(graph, &reads);
    if (!pixels || !mask)
        return pixels;
    const BandReads of_mask = {{&bands[count], 1, is_made ? NULL : bands[0], true},
                               PIXEL_U8,
                               blocks.area,
                               .windows = &blocks};
    return joined_node(graph, selection_node(graph, pixels, NULL, count, type),
                       node_of_bands(graph, &of_mask));
}

/* Only where a failed attempt can be deleted. From a JPEG, GDAL copies without decoding. */
static const char *why_impossible(const CreateCopy *call, const Options *options)
{
    if (list_flag(call->options, "@SUPPRESS_ASAP", false) ||
        (STARTS_WITH(call->name, "/vsi") && !STARTS_WITH(call->name, "/vsimem/")))
        return "the COG is not a local file";
    if (strcmp(driver_name(call->source), "JPEG") == 0)
        return "GDAL may copy a JPEG without decoding it";
    if (!EQUAL(gdal.CSLFetchNameValueDef(call->options, "INTERLEAVE", "PIXEL"), "PIXEL") ||
        gdal.CSLFetchNameValue(call->options, "NBITS") ||
        !(list_number(call->options, "BLOCKXSIZE", 0) >= 16 &&
          list_number(call->options, "BLOCKXSIZE", 0) <= 1 << 14))
        return "the COG's blocks are not whole pixels of a plain type";
    return options->verify ? "GDAL_CUDA_VERIFY compares each read of the last step" : NULL;
}

static bool describe(Offer *offer, Graph *graph)
{
    CogCopy *copy = offer->call;
    const CreateCopy *call = copy->call;
    const char *why = why_impossible(call, &graph->job->options);
    if (why)
        return graph_refuse(graph, why);
    copy->has_mask = gdal.GDALGetMaskFlags(source_band(copy, 1, 0)) == GMF_PER_DATASET;
    Node *node = copy->full_resolution = level_node(copy, graph, 0);
    if (!node)
        return false;
    name_copy_after_nodes(offer, graph, node);
    /* The overviews add a third. */
    const Encoding encoding = {gdal.CSLFetchNameValue(call->options, "COMPRESS"), offer->most_lanes,
                               true};
    const Estimate writing = writing_estimate(
        encoding, (double)offer->pixels * node_pixel_bytes(node) * 4 / 3, graph->totals.density);
    estimate_add(&graph->totals.estimate, &writing, 1);
    return true;
}

/* ---- The dry run ---- */

static bool suits(const TiffImage *image)
{
    return image->tiled && image->planes == 1 && block_format_can_encode(&image->format);
}

static bool plan_level(const CogCopy *copy, int index, CogLevel *level)
{
    GDALRasterBandH target = band_at(copy->destination, 1, index);
    level->skips_blanks = list_flag(copy->call->options, "SPARSE_OK", false);
    level->has_mask = gdal.GDALGetMaskFlags(target) == GMF_PER_DATASET;
    if (!tiff_image_of(target, &level->pixels) || !suits(&level->pixels) ||
        level->has_mask != copy->has_mask)
        return false;
    if (level->has_mask)
        return tiff_image_of_bit_mask(gdal.GDALGetMaskBand(target), &level->mask) &&
               level->mask.bands == 1 && suits(&level->mask) &&
               window_equal(tiling_largest(&level->mask.blocks),
                            tiling_largest(&level->pixels.blocks));
    /* GDAL copies any other kind of mask afterwards, and will not get that far. */
    bool has_stored_mask = false;
    for (int i = 0; index == 0 && i < level->pixels.bands; i++)
        has_stored_mask |=
            (gdal.GDALGetMaskFlags(source_band(copy, i + 1, 0)) & ~GMF_PER_DATASET) == 0;
    return !has_stored_mask;
}

static bool plan_levels(CogCopy *copy)
{
    const int count = 1 + gdal.GDALGetOverviewCount(gdal.GDALGetRasterBand(copy->destination, 1));
    copy->levels = calloc((size_t)count, sizeof *copy->levels);
    copy->level_count = copy->levels ? count : 0;
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    bool possible = copy->levels != NULL;
    for (int i = 0; possible && i < count; i++)
        possible = plan_level(copy, i, &copy->levels[i]);
    copy->blank = possible ? tiff_image_blank_pixel(&copy->levels[0].pixels) : NULL;
    error_trap_end(&trap);
    return copy->blank != NULL;
}

static bool answer_pixels(CogCopy *copy, const HostBuffer *buffer)
{
    CallFrame frame;
    call_enter(&frame, CALL_DRY_RUN, NULL, NULL);
    if (copy->reads++ == 0)
        copy->is_possible = plan_levels(copy);
    /* As for a nodata value that the type cannot hold, GDAL may not take the block for blank. */
    else if (copy->reads == 2 && copy->is_possible)
        copy->is_possible = !tiff_image_has_block(&copy->levels[copy->level_count - 1].pixels, 0);
    call_leave(&frame);
    const TiffImage *image = copy->is_possible ? &copy->levels[0].pixels : NULL;
    if (!image || buffer->bands != image->bands || buffer->type != image->type ||
        buffer->pixel_space != image->bands * pixel_size(image->type))
        return false;
    /* GDAL clears its buffer before a block that reaches past the edge, and may then take another.
     */
    const bool is_whole =
        buffer->area.width == image->format.width && buffer->area.height == image->format.height;
    if (!is_whole || copy->filled != buffer->data || buffer->area.x == 0)
        host_buffer_fill(buffer, buffer->area, copy->blank);
    copy->filled = is_whole ? buffer->data : NULL;
    return true;
}

/* A mask's blocks are neither read nor written. Any other read of a band is not foreseen. */
static bool answer_with_blank(DryRun *run, GDALDatasetH dataset, const HostBuffer *buffer,
                              CPLErr *result)
{
    CogCopy *copy = (CogCopy *)run;
    if (!copy->destination)
        return false;
    copy->is_possible = dataset ? answer_pixels(copy, buffer) : copy->is_possible && copy->has_mask;
    *result = copy->is_possible ? CE_None : CE_Failure;
    return true;
}

static CogCopy *copy_in_dry_run(void)
{
    DryRun *run = call_state(CALL_DRY_RUN);
    return run && run->read == answer_with_blank ? (CogCopy *)run : NULL;
}

CPLErr on_clone_info(GDALDatasetH dataset, GDALDatasetH source, int flags)
{
    CogCopy *copy = copy_in_dry_run();
    if (copy && copy->call->source == source && object_is(dataset, "GTiffDataset"))
        copy->destination = dataset;
    return stock_clone_info(dataset, source, flags);
}

CPLErr on_write_block(GDALRasterBandH band, int column, int row, void *data)
{
    const CogCopy *copy = copy_in_dry_run();
    return copy && copy->is_possible ? CE_None : stock_write_block(band, column, row, data);
}

static bool is_empty(const CogCopy *copy)
{
    for (const CogLevel *level = copy->levels; level < copy->levels + copy->level_count; level++)
        if (tiff_image_has_any_block(&level->pixels, level->pixels.blocks.area, 0) ||
            (level->has_mask && tiff_image_has_any_block(&level->mask, level->mask.blocks.area, 0)))
            return false;
    return true;
}

static bool make_empty_file(CogCopy *copy)
{
    CreateCopy dry = *copy->call;
    dry.options = gdal.CSLSetNameValue(gdal.CSLDuplicate(dry.options), "SPARSE_OK", "YES");
    dry.progress = NULL;
    Setting deletes = setting_begin("GTIFF_DELETE_ON_ERROR", "YES");
    CallFrame frame;
    ErrorTrap trap;
    error_trap_begin(&trap, &copy->messages);
    call_enter(&frame, CALL_DRY_RUN, NULL, &copy->dry_run);
    copy->result = create_copy_by_stock(&dry);
    call_leave(&frame);
    error_trap_end(&trap);
    setting_end(&deletes);
    gdal.CSLDestroy(dry.options);
    return copy->result && copy->result == copy->destination && copy->is_possible && is_empty(copy);
}

/* ---- The job ---- */

/* GDAL holds the last blank block of each image, and writes an image's tables when it is flushed.
 */
static bool flush_level(const Destination *destination)
{
    const CogLevel *level = destination->level;
    const GUInt32 errors = gdal.CPLGetErrorCounter();
    gdal.GDALFlushCache(level->pixels.dataset);
    if (level->has_mask)
        gdal.GDALFlushCache(level->mask.dataset);
    return !failure_raised_since(errors);
}

static bool begin(Offer *offer, Graph *graph)
{
    CogCopy *copy = offer->call;
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    gdal.CPLErrorReset();
    copy->overviews = open_named(copy->call->options, "@OVERVIEW_DATASET");
    copy->mask_overviews = open_named(copy->call->options, "@MASK_OVERVIEW_DATASET");
    const bool opened = gdal.CPLGetLastErrorType() < CE_Failure;
    error_trap_end(&trap);
    if (!opened || !make_empty_file(copy))
        return graph_refuse(graph, "GDAL lays this COG out in a way that the plugin cannot fill");
    for (int i = copy->level_count - 1; i >= 0; i--) {
        const Window area = copy->levels[i].pixels.blocks.area;
        Node *node = i ? level_node(copy, graph, i) : copy->full_resolution;
        if (node && !window_equal(node->area, area))
            return graph_refuse(graph, "a level of the COG differs in size from its source");
        if (!graph_add_output(
                graph, (Output){node, {area, .level = &copy->levels[i]}, .flush = flush_level}))
            return false;
    }
    return true;
}

static void drop_file(CogCopy *copy, bool deletes)
{
    if (!copy->result)
        return;
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    gdal.GDALClose(copy->result);
    error_trap_end(&trap);
    copy->result = NULL;
    if (deletes)
        gdal.VSIUnlink(copy->call->name);
}

static CPLErr by_stock(Offer *offer, GDALProgressFunc progress, void *arg)
{
    CogCopy *copy = offer->call;
    CreateCopy call = *copy->call;
    call.progress = progress;
    call.progress_arg = arg;
    error_log_replay(&copy->messages, CE_None);
    drop_file(copy, true);
    copy->result = create_copy_by_stock(&call);
    return copy->result ? CE_None : CE_Failure;
}

GDALDatasetH cog_copy_run(const CreateCopy *call, const KeptSource *kept)
{
    CogCopy copy = {{.read = answer_with_blank}, call, kept, .messages = ERROR_LOG_INITIALIZER};
    Offer offer = {OP_COPY,
                   gdal.GDALGetDescription(call->source),
                   NULL,
                   window_pixels(dataset_extent(call->source)),
                   {.function = call->progress, .arg = call->progress_arg},
                   &copy,
                   describe,
                   by_stock,
                   begin,
                   .most_lanes =
                       requested_threads(gdal.CSLFetchNameValue(call->options, "NUM_THREADS"))};
    if (offer_run(&offer) != CE_None)
        drop_file(&copy,
                  gdal.CPLTestBoolean(gdal.CPLGetConfigOption("GTIFF_DELETE_ON_ERROR", "YES")));
    error_log_replay(&copy.messages, CE_Failure);
    if (offer.was_done) {
        self_test_note_work(path_key(PATH_COG_LAST_STEP));
        gdal.CPLDebug("CUDA", "The blocks of %s were encoded in parallel", call->name);
    }
    free(copy.levels);
    free(copy.blank);
    if (copy.overviews)
        gdal.GDALClose(copy.overviews);
    if (copy.mask_overviews)
        gdal.GDALClose(copy.mask_overviews);
    return copy.result;
}
