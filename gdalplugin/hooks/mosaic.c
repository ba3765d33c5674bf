#include "gdalplugin/hooks/mosaic.h"

#include "gdalplugin/engine/offer.h"
#include "gdalplugin/engine/stand_ins.h"
#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/io/tiff/flush.h"
#include "gdalplugin/io/tiff/hidden_options.h"
#include "gdalplugin/io/tiff/traits.h"
#include "gdalplugin/ops/warp/mosaic.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/vrt/bands.h"

/* A warp on a copy of gdalwarp's operation, which outlives the original. */
typedef struct HeldWarp {
    DatasetWarp warp;
    GDALDatasetH source;
    TransformerHeader *transformer;
    void (*clean_up)(void *transformer); /* set once gdalwarp is kept from calling it */
} HeldWarp;

/* ---- Holding a warp back ---- */

static void clean_up_later(void *transformer)
{
    (void)transformer;
}

/* Others may hold much memory each, or be the caller's own. */
static bool transformer_can_wait(const WarpSetup *setup)
{
    const TransformerHeader *header = setup->options->pTransformerArg;
    const ImageToImageLayout *parts =
        as_image_to_image(setup->transformer.function, setup->transformer.argument);
    return parts && !parts->destination.argument &&
           (!parts->source.argument || has_class(parts->source.argument, "GDALGCPTransformer")) &&
           (IS_GDAL_FUNCTION(header->clean_up, GDALDestroyApproxTransformer) ||
            IS_GDAL_FUNCTION(header->clean_up, GDALDestroyGenImgProjTransformer));
}

/* Between two sources, stock's pixels pass through the destination's bands. */
static bool can_wait(const DatasetWarp *warp)
{
    const WarpSetup *setup = &warp->setup;
    if (warp->why || warp->writer != WRITER_PLUGIN || tiff_writes_may_be_altered() ||
        canvas_bands(setup) != gdal.GDALGetRasterCount(setup->options->hDstDS))
        return false;
    for (int i = 0; i < canvas_bands(setup); i++)
        if (gdal.GDALGetBandNumber(warp->bands[i]) != i + 1 ||
            band_type(warp->bands[i]) != setup->type)
            return false;
    return transformer_can_wait(setup);
}

/* Later sources learn theirs together, on several threads. */
static bool chunks_can_wait(const Mosaic *mosaic, const GDALWarpOptions *options)
{
    for (int i = 0; i < mosaic->count; i++)
        if (mosaic->held[i]->source == options->hSrcDS)
            return false;
    return mosaic->count > 0 && plugin_writes_any_chunks(options->hDstDS);
}

static HeldWarp *copy_warp(const Mosaic *mosaic, void *operation, Window area,
                           WarpImageMethod stock)
{
    GDALWarpOptions *options = operation_options(operation);
    HeldWarp *held = gdal.CSLFetchNameValue(options->papszWarpOptions, "RESET_DEST_PIXELS")
                         ? NULL
                         : calloc(1, sizeof *held);
    ErrorTrap trap;
    error_trap_begin(&trap, NULL);
    void *copy = held ? gdal.GDALCreateWarpOperation(options) : NULL;
    error_trap_end(&trap);
    if (!copy) {
        free(held);
        return NULL;
    }
    *held = (HeldWarp){{copy, area, stock, .sources = mosaic->sources},
                       options->hSrcDS,
                       .transformer = options->pTransformerArg};
    gdal.GDALReferenceDataset(held->source);
    if (chunks_can_wait(mosaic, options)) {
        dataset_warp_set_up(&held->warp);
        held->warp.final_progress = mosaic->held[0]->warp.final_progress;
    } else {
        dataset_warp_open(&held->warp);
    }
    return held;
}

static void free_warp(HeldWarp *held)
{
    dataset_warp_close(&held->warp);
    gdal.GDALDestroyWarpOperation(held->warp.operation);
    if (held->clean_up) {
        held->transformer->clean_up = held->clean_up;
        held->clean_up(held->transformer);
    }
    gdal.GDALReleaseDataset(held->source);
    free(held);
}

/* gdalwarp goes on to its next source. False if its caller cancels: it then frees the transformer
 * itself. */
static bool let_gdalwarp_go_on(HeldWarp *held)
{
    GDALWarpOptions *options = operation_options(held->warp.operation);
    if (!options->pfnProgress(held->warp.final_progress, "", options->pProgressArg))
        return false;
    options->pfnProgress = gdal.GDALDummyProgress;
    held->clean_up = held->transformer->clean_up;
    held->transformer->clean_up = clean_up_later;
    return true;
}

/* What a new raster holds, for free(). NULL if that is not known. */
static void *blank_pixel(GDALDatasetH dataset)
{
    const TiffImage image = {dataset, .bands = gdal.GDALGetRasterCount(dataset),
                             .type = band_type(gdal.GDALGetRasterBand(dataset, 1))};
    if (object_is(dataset, "MEMDataset"))
        return calloc((size_t)image.bands, (size_t)pixel_size(image.type));
    return object_is(dataset, "GTiffDataset") && tiff_is_new(dataset)
               ? tiff_image_blank_pixel(&image)
               : NULL;
}

/* ---- The job ---- */

static void open_held(const Mosaic *mosaic, Job *job)
{
    DatasetWarp **warps =
        (DatasetWarp **)array_zeroed((size_t)mosaic->count, sizeof(DatasetWarp *));
    int count = 0;
    for (int i = 0; warps && i < mosaic->count; i++)
        if (!mosaic->held[i]->warp.is_open)
            warps[count++] = &mosaic->held[i]->warp;
    if (count > 0)
        dataset_warps_open(job, warps, count);
    free((void *)warps);
}

static Node *node_of_held(const Mosaic *mosaic, Graph *graph)
{
    WarpTask *tasks = graph_alloc(graph, (size_t)mosaic->count, sizeof *tasks);
    int count = 0;
    for (int i = 0; tasks && i < mosaic->count; i++) {
        DatasetWarp *warp = &mosaic->held[i]->warp;
        dataset_warp_open(warp);
        if (warp->why)
            return graph_refuse(graph, warp->why);
        if (warp->list.count > 0)
            tasks[count++] = dataset_warp_task(warp);
    }
    return count ? mosaic_node(graph, tasks, count, mosaic->blank, node_of_bands)
                 : graph_refuse(graph, "no source meets the output");
}

bool mosaic_stand_in(Mosaic *mosaic, Graph *graph)
{
    const DatasetWarp *first = &mosaic->held[0]->warp;
    GDALDatasetH destination = first->setup.options->hDstDS;
    if (tiff_blanks_vary(destination))
        return graph_refuse(graph, "a warp would change on its way through GDAL's file");
    open_held(mosaic, graph->job);
    Node *node = node_of_held(mosaic, graph);
    if (!node)
        return false;
    node->area = dataset_extent(destination); /* it is blank beyond the warps */
    return stand_in_for(graph, first->bands, cached_node(graph, node), true) != NULL;
}

static bool describe(Offer *offer, Graph *graph)
{
    const Mosaic *mosaic = offer->call;
    open_held(mosaic, graph->job);
    Window with_source = {0};
    for (int i = 0; i < mosaic->count; i++) {
        const DatasetWarp *warp = &mosaic->held[i]->warp;
        offer->pixels += chunk_pixels(warp->list.chunks, warp->list.count);
        for (const Chunk *chunk = warp->list.chunks; chunk < warp->list.chunks + warp->list.count;
             chunk++)
            with_source = window_is_empty(chunk->source)
                              ? with_source
                              : window_union(with_source, chunk->destination);
    }
    Node *node = node_of_held(mosaic, graph);
    offer->is_silent = !node; /* each source is offered */
    /* The first source may fill all of the raster, which the others do not repeat. */
    const Destination destination = {offer->only_judges ? with_source : (Window){0},
                                     mosaic->held[0]->warp.bands, node ? node->bands : 0,
                                     .afterwards = THEN_FLUSH};
    return graph_add_output(graph, (Output){node, .destination = destination});
}

static CPLErr one_by_one(Offer *offer, GDALProgressFunc progress, void *arg)
{
    (void)progress, (void)arg;
    const Mosaic *mosaic = offer->call;
    CPLErr result = CE_None;
    for (int i = 0; i < mosaic->count; i++)
        if (dataset_warp_run(&mosaic->held[i]->warp, mosaic->count - i) != CE_None)
            result = CE_Failure;
    return result;
}

/* Stock starts over, and would blend a second time into what is written. */
static bool blank_written_units(const Mosaic *mosaic, const Output *output)
{
    bool blanked = true;
    for (int unit = 0; blanked && output->done && unit < output->units.count; unit++) {
        if (!output->done[unit])
            continue;
        HostBuffer pixels = host_buffer_packed(NULL, output->units.windows[unit],
                                               output->node->bands, output->node->type);
        pixels.data = malloc(host_buffer_bytes(&pixels));
        if (pixels.data)
            host_buffer_fill(&pixels, pixels.area, mosaic->blank);
        else
            gdal.CPLError(CE_Failure, CPLE_OutOfMemory, "Cannot allocate %zu bytes for a mosaic",
                          host_buffer_bytes(&pixels));
        blanked = pixels.data && band_io(GF_Write, output->destination.bands, &pixels);
        free(pixels.data);
    }
    return blanked;
}

static CPLErr complete(Offer *offer, const Graph *graph, bool is_done)
{
    ReportLine *line = &offer->job->line;
    line->pixels = is_done ? offer->pixels : 0;
    line->stock_pixels = offer->pixels - line->pixels;
    if (is_done)
        return CE_None;
    return blank_written_units(offer->call, graph->outputs[0]) ? one_by_one(offer, NULL, NULL)
                                                               : CE_Failure;
}

/* The last source's share of the progress is all that is left. */
static Offer offer_of(Mosaic *mosaic)
{
    const WarpSetup *first = &mosaic->held[0]->warp.setup;
    const GDALWarpOptions *last = mosaic->held[mosaic->count - 1]->warp.setup.options;
    return (Offer){OP_WARP,
                   gdal.GDALGetDescription(first->options->hSrcDS),
                   warp_method_name(first->args.method),
                   0,
                   {.function = last->pfnProgress, .arg = last->pProgressArg},
                   mosaic,
                   describe,
                   one_by_one,
                   .complete = complete,
                   .cancelled = error_cancelled};
}

CPLErr mosaic_run(Mosaic *mosaic)
{
    mosaic->may_hold_back = false;
    if (mosaic->count == 0)
        return CE_None;
    Offer offer = offer_of(mosaic);
    /* A warp that arises inside this one is not one of gdalwarp's. */
    CallFrame frame;
    call_enter(&frame, CALL_WARP, NULL, NULL);
    const CPLErr result =
        mosaic->count > 1 ? offer_run(&offer) : dataset_warp_run(&mosaic->held[0]->warp, 1);
    call_leave(&frame);
    mosaic_close(mosaic);
    return result;
}

/* CUDA then starts while gdalwarp prepares the other sources. */
static bool first_source_promises_gain(Mosaic *mosaic)
{
    Offer offer = offer_of(mosaic);
    offer.repeats = mosaic->sources_left;
    offer.only_judges = true;
    return options_read().mode != MODE_AUTO || offer_run(&offer) == CE_None;
}

static bool add_held(Mosaic *mosaic, HeldWarp *held)
{
    if (!can_wait(&held->warp) ||
        (!mosaic->blank && !(mosaic->blank = blank_pixel(held->warp.setup.options->hDstDS))))
        return false;
    HeldWarp **all = (HeldWarp **)array_with_room((void *)mosaic->held, sizeof(HeldWarp *),
                                                  &mosaic->capacity, mosaic->count + 1);
    if (!all)
        return false;
    mosaic->held = all;
    all[mosaic->count++] = held;
    if (mosaic->count > 1 || held->warp.list.count == 0 || first_source_promises_gain(mosaic))
        return true;
    mosaic->count--;
    return false;
}

CPLErr mosaic_warp(Mosaic *mosaic, void *operation, Window area, WarpImageMethod stock)
{
    const bool has_reason = mosaic->sources.count > 1 || mosaic->may_stay_held;
    HeldWarp *held =
        mosaic->may_hold_back && has_reason ? copy_warp(mosaic, operation, area, stock) : NULL;
    const bool waits = held && add_held(mosaic, held);
    const int sources_left = max_int(mosaic->sources_left--, 1);
    if (waits && (sources_left > 1 || mosaic->may_stay_held)) {
        if (let_gdalwarp_go_on(held))
            return CE_None;
        mosaic_close(mosaic);
        return error_cancelled();
    }
    const CPLErr earlier = mosaic_run(mosaic);
    if (waits)
        return earlier;
    DatasetWarp own = {operation, area, stock, .sources = mosaic->sources};
    const CPLErr result = dataset_warp_run(held ? &held->warp : &own, sources_left);
    dataset_warp_close(&own);
    if (held)
        free_warp(held);
    return earlier == CE_None ? result : earlier;
}

bool mosaic_is_held_for(const Mosaic *mosaic, GDALDatasetH dataset)
{
    return mosaic && mosaic->count > 0 && mosaic->held[0]->warp.setup.options->hDstDS == dataset;
}

void mosaic_close(Mosaic *mosaic)
{
    while (mosaic->count > 0)
        free_warp(mosaic->held[--mosaic->count]);
    free((void *)mosaic->held);
    free(mosaic->blank);
    *mosaic = (Mosaic){mosaic->sources, .sources_left = mosaic->sources_left};
}
