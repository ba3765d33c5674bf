#include "gdalplugin/hooks/cog_copy.h"

#include "gdalplugin/gdal/release.h"
#include "gdalplugin/hooks/cog_store.h"
#include "gdalplugin/job/paths.h"
#include "gdalplugin/job/self_test.h"
#include "gdalplugin/support/system.h"

/* Of the progress, if the blocks wait until all are encoded. */
#define ENCODING_SHARE 0.8

typedef struct {
    const CreateCopy *call;
    const char *why; /* GDAL must write it */
    CogLevels levels;
    CogFile file;
    _Atomic uint64_t bytes_waiting;
    bool must_restart;
} CogCopy;

/* Only where a failed attempt can be deleted. From a JPEG, GDAL copies without decoding. */
const char *why_gdal_writes_cog(const CreateCopy *call)
{
    if (list_flag(call->options, "@SUPPRESS_ASAP", false) ||
        (STARTS_WITH(call->name, "/vsi") && !STARTS_WITH(call->name, "/vsimem/")))
        return "the COG is not a local file";
    if (strcmp(driver_name(call->source), "JPEG") == 0)
        return "GDAL may copy a JPEG without decoding it";
    if (gdal.CSLFetchNameValue(call->options, "NBITS"))
        return "only GDAL packs samples into NBITS";
    const char *codec = gdal.CSLFetchNameValueDef(call->options, "COMPRESS", "");
    if (STARTS_WITH_CI(codec, "LERC") || STARTS_WITH_CI(codec, "JXL"))
        return "only GDAL encodes LERC and JPEG XL";
    return options_read().verify ? "GDAL_CUDA_VERIFY compares each read of the last step" : NULL;
}

static void add_writing_cost(const CogCopy *copy, Graph *graph, double bytes)
{
    const Options *options = &graph->job->options;
    Estimate *sum = &graph->totals.estimate;
    const Encoding encoding = {gdal.CSLFetchNameValue(copy->call->options, "COMPRESS"),
                               encoder_settings(copy->call->options), true};
    /* The overviews add a third. Stock also writes its temporary files. */
    const Estimate writing =
        writing_estimate(encoding, options, bytes * 4 / 3, graph->totals.density);
    estimate_add(sum, &writing, 1);
    const PutOffSteps *steps = copy->levels.steps;
    const double temporary = (steps->warp ? bytes : 0) + (steps->overview_count ? bytes / 3 : 0);
    sum->stock_seconds += writing_estimate((Encoding){"LZW", encoding.settings, false}, options,
                                           temporary, graph->totals.density)
                              .stock_seconds;
}

static bool describe(Offer *offer, Graph *graph)
{
    CogCopy *copy = offer->call;
    if (copy->why)
        return graph_refuse(graph, copy->why);
    if (window_is_empty(copy_tile_size(copy->call)))
        return graph_refuse(graph, "the COG's blocks have an unusual size");
    if (!cog_levels_describe(&copy->levels, graph))
        return false;
    const Node *node = copy->levels.early[0][OF_PIXELS].node;
    name_copy_after_nodes(offer, graph, node);
    add_writing_cost(copy, graph, (double)offer->pixels * node_pixel_bytes(node));
    offer->progress.scale = copy->levels.spool ? ENCODING_SHARE : 1;
    return true;
}

static bool flush_image(const Destination *destination)
{
    return cog_image_flush(destination->cog);
}

static bool add_image(CogCopy *copy, Graph *graph, int level, int kind, bool with_level_0)
{
    CogImage *image = &copy->file.images[level][kind];
    const Tiling *blocks = &image->image.blocks;
    const bool is_early = level < copy->levels.early_count;
    if ((is_early && copy->levels.early[level][kind].reads_level_0) != with_level_0)
        return true;
    const ImageSource source = cog_image_source(
        &copy->levels, graph, level, kind, (Window){0, 0, blocks->tile_width, blocks->tile_height});
    if (source.node && (!window_equal(source.node->area, blocks->area) ||
                        source.node->bands != image->image.bands))
        return graph_refuse(graph, "a level of the COG differs in shape from its source");
    image->spool = copy->levels.spool;
    image->bytes_waiting = &copy->bytes_waiting;
    image->waiting = graph_alloc(graph, (size_t)tiling_count(blocks) * (size_t)image->image.planes,
                                 sizeof *image->waiting);
    const bool joins = image->spool && graph->output_count > 0 && with_level_0;
    return image->waiting &&
           graph_add_output(graph, (Output){source.node,
                                            {blocks->area, .cog = image},
                                            .kept = source.kept,
                                            .joins_previous = joins,
                                            .flush = image->spool ? NULL : flush_image});
}

static bool add_level(CogCopy *copy, Graph *graph, int level, bool with_level_0)
{
    return add_image(copy, graph, level, OF_PIXELS, with_level_0) &&
           (!copy->levels.has_mask || add_image(copy, graph, level, OF_MASK, with_level_0));
}

static bool flush_all(const CogFile *file)
{
    bool flushed = true;
    for (int level = file->level_count - 1; flushed && level >= 0; level--)
        for (int kind = 0; flushed && kind <= file->has_mask; kind++)
            flushed = cog_image_flush(&file->images[level][kind]);
    return flushed;
}

/* With a spool the largest level comes first, and without one the smallest, as in the file. */
static bool add_levels(CogCopy *copy, Graph *graph, bool with_level_0)
{
    const int count = copy->file.level_count;
    bool added = true;
    for (int i = 0; added && i < count; i++)
        added = add_level(copy, graph, copy->levels.spool ? i : count - 1 - i, with_level_0);
    return added;
}

static bool begin(Offer *offer, Graph *graph)
{
    CogCopy *copy = offer->call;
    /* An uncompressed copy inherits its source's planes. */
    if (!cog_file_make(&copy->file, copy->levels.has_mask) ||
        (copy->file.images[0]->image.planes > 1 && !copy_has_planes(copy->call)))
        return graph_refuse(graph, "GDAL lays this COG out in a way that the plugin cannot fill");
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    const bool flushed = flush_all(&copy->file);
    error_trap_end(&trap);
    if (!flushed)
        return graph_refuse(graph, "the COG's directories could not be written");
    /* With a spool, all that comes from the full resolution runs first, in one pass. */
    const bool is_first = copy->levels.spool != NULL;
    return add_levels(copy, graph, is_first) && add_levels(copy, graph, !is_first);
}

static CPLErr complete(Offer *offer, const Graph *graph, bool is_done)
{
    (void)graph;
    const CogCopy *copy = offer->call;
    if (!is_done) {
        offer->job->line.stock_pixels = offer->pixels;
        return offer_hand_back(offer);
    }
    offer->job->line.pixels = offer->pixels;
    return !copy->levels.spool || cog_store(&copy->file, offer->job, &offer->progress) ? CE_None
                                                                                       : CE_Failure;
}

static CPLErr by_stock(Offer *offer, GDALProgressFunc progress, void *arg)
{
    CogCopy *copy = offer->call;
    CreateCopy call = *copy->call;
    call.progress = progress;
    call.progress_arg = arg;
    error_log_replay(&copy->file.messages, CE_None);
    cog_file_undo(&copy->file);
    if (offer->job && offer->job->failure_passed) /* stock would not meet it again */
        return CE_Failure;
    copy->must_restart = steps_are_put_off(copy->levels.steps);
    if (copy->must_restart && offer->job) /* each step is offered again */
        offer->job->line.stock_pixels = 0;
    if (!copy->must_restart)
        copy->file.dataset = create_copy_by_stock(&call);
    return copy->file.dataset ? CE_None : CE_Failure;
}

static GDALDatasetH offer_copy(const CreateCopy *call, const char *why, const PutOffSteps *steps,
                               bool *must_restart)
{
    CogCopy copy = {call,
                    why ? why : why_gdal_writes_cog(call),
                    {call, .steps = steps},
                    .file = {.call = call, .messages = ERROR_LOG_INITIALIZER}};
    Offer offer = {OP_COPY,
                   gdal.GDALGetDescription(call->source),
                   NULL,
                   window_pixels(dataset_extent(call->source)),
                   {.function = call->progress, .arg = call->progress_arg},
                   &copy,
                   describe,
                   by_stock,
                   begin,
                   complete,
                   /* Stock's last step ends without a message, but not the others. */
                   steps_are_put_off(steps) ? error_cancelled : NULL,
                   .most_lanes =
                       requested_threads(gdal.CSLFetchNameValue(call->options, "NUM_THREADS"))};
    if (offer_run(&offer) != CE_None)
        cog_file_fail(&copy.file);
    error_log_replay(&copy.file.messages, CE_Failure);
    if (offer.was_done) {
        self_test_note_work(path_key(PATH_COG_LAST_STEP));
        gdal.CPLDebug("CUDA", "The blocks of %s were encoded in parallel", call->name);
    }
    cog_file_free(&copy.file);
    cog_levels_close(&copy.levels);
    *must_restart = copy.must_restart;
    return copy.file.dataset;
}

GDALDatasetH cog_copy_run(const CreateCopy *call, const PutOffSteps *steps, bool *must_restart)
{
    return offer_copy(call, NULL, steps, must_restart);
}

/* ---- The same step, asked of the GeoTIFF driver by the user ---- */

bool is_copy_of_cog_levels(const CreateCopy *call)
{
    return list_flag(call->options, "COPY_SRC_OVERVIEWS", false) &&
           list_flag(call->options, "TILED", false) && gdal.GDALGetRasterCount(call->source) > 0 &&
           (!copy_has_planes(call) || gdal_has(GTIFF_COPIES_PLANES_BY_BLOCKS));
}

/* Others may alter the pixels, as DISCARD_LSB does, or write into a file that must be kept. */
static bool cog_driver_could_give(const char *option)
{
    static const char *const keys[] = {
        "TILED=",        "BLOCKXSIZE=",  "BLOCKYSIZE=",      "COPY_SRC_OVERVIEWS=",
        "INTERLEAVE=",   "BIGTIFF=",     "SPARSE_OK=",       "COMPRESS=",
        "PREDICTOR=",    "ZLEVEL=",      "ZSTD_LEVEL=",      "LZMA_PRESET=",
        "JPEG_QUALITY=", "WEBP_LEVEL=",  "WEBP_LOSSLESS=",   "MAX_Z_ERROR=",
        "PHOTOMETRIC=",  "NUM_THREADS=", "GEOTIFF_VERSION=", "@QUIET_DELETE_ON_CREATE_COPY="};
    for (int i = 0; i < COUNT_OF(keys); i++)
        if (STARTS_WITH_CI(option, keys[i]))
            return true;
    return false;
}

static const char *why_unlike_cog_driver(const CreateCopy *call)
{
    for (char **option = call->options; *option; option++)
        if (!cog_driver_could_give(*option))
            return "COPY_SRC_OVERVIEWS comes with an option that a COG cannot have";
    const bool masks_are_internal = gdal.CPLTestBoolean(gdal.CPLGetConfigOption(
        "GDAL_TIFF_INTERNAL_MASK", gdal_has(GTIFF_MASKS_ARE_INTERNAL) ? "YES" : "NO"));
    const int flags = gdal.GDALGetMaskFlags(gdal.GDALGetRasterBand(call->source, 1));
    return flags == GMF_PER_DATASET && !masks_are_internal ? "the mask goes into a file of its own"
                                                           : NULL;
}

GDALDatasetH cog_copy_levels(const CreateCopy *call)
{
    bool must_restart = false;
    return offer_copy(call, why_unlike_cog_driver(call), &(PutOffSteps){0}, &must_restart);
}
