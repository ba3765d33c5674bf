#include "gdalplugin/hooks/cog_copy.h"

#include "gdalplugin/hooks/cog_store.h"
#include "gdalplugin/job/paths.h"
#include "gdalplugin/job/self_test.h"

/* Of the progress, if the blocks wait until all are encoded. */
#define ENCODING_SHARE 0.8

typedef struct {
    const CreateCopy *call;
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
    const double side = list_number(copy->call->options, "BLOCKXSIZE", 0);
    const char *why = side >= 16 && side <= 1 << 14 ? why_gdal_writes_cog(copy->call)
                                                    : "the COG's blocks have an unusual size";
    if (why)
        return graph_refuse(graph, why);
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
    const ImageSource source = cog_image_source(&copy->levels, graph, level, kind);
    if (source.node && !window_equal(source.node->area, blocks->area))
        return graph_refuse(graph, "a level of the COG differs in size from its source");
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
    if (!cog_file_make(&copy->file, copy->levels.has_mask))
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

GDALDatasetH cog_copy_run(const CreateCopy *call, const PutOffSteps *steps, bool *must_restart)
{
    CogCopy copy = {
        call, {call, .steps = steps}, .file = {.call = call, .messages = ERROR_LOG_INITIALIZER}};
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
