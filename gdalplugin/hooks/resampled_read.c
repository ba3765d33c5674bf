/* GDAL's two RasterIOResampled functions. */
#include "gdalplugin/engine/offer.h"
#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/gdal/release.h"
#include "gdalplugin/hooks/copy.h"
#include "gdalplugin/vrt/bands.h"
#include "gdalplugin/vrt/dry_run.h"

/* The arguments of either function. */
typedef struct {
    void *object;
    GDALRWFlag direction;
    Window window;
    HostBuffer buffer;
    const int *band_map; /* NULL for a band */
    GDALRasterIOExtraArg *extra;
    const Reads *reads;
} ResampledRead;

static CPLErr call_stock(const ResampledRead *call)
{
    const Window from = call->window;
    const HostBuffer *to = &call->buffer;
    if (!call->band_map)
        return stock_resampled_band_read(call->object, call->direction, from.x, from.y, from.width,
                                         from.height, to->data, to->area.width, to->area.height,
                                         (GDALDataType)to->type, to->pixel_space, to->line_space,
                                         call->extra);
    return stock_resampled_dataset_read(
        call->object, call->direction, from.x, from.y, from.width, from.height, to->data,
        to->area.width, to->area.height, (GDALDataType)to->type, to->bands, call->band_map,
        to->pixel_space, to->line_space, to->band_space, call->extra);
}

static CPLErr by_stock(Offer *offer, GDALProgressFunc progress, void *arg)
{
    const ResampledRead *call = offer->call;
    call->extra->pfnProgress = progress;
    call->extra->pProgressData = arg;
    const CPLErr result = call_stock(call);
    call->extra->pfnProgress = offer->progress.function;
    call->extra->pProgressData = offer->progress.arg;
    return result;
}

static bool describe(Offer *offer, Graph *graph)
{
    const ResampledRead *call = offer->call;
    /* GDAL warps complex values here, in ways that no other caller does. */
    offer->was_judged = pixel_is_complex(band_type(call->reads->members[0].band));
    const double pixels = (double)(window_pixels(call->window) + offer->pixels);
    if (job_is_tiny(graph->job, pixels * call->buffer.bands))
        return graph_refuse(graph, TOO_SMALL);
    return graph_add_output(graph, (Output){reads_node(graph, call->reads, true, node_of_bands),
                                            .destination = {.buffer = &call->buffer}});
}

static bool rounds_to_buffer_type(const ResampledRead *call)
{
    return gdal_has(READS_RESAMPLE_IN_BUFFER_TYPE) ? extra_operates_in_buffer_type(call->extra)
                                                   : call->band_map != NULL;
}

static CPLErr handle(ResampledRead *call, const Member *members)
{
    const HostBuffer *buffer = &call->buffer;
    const Placement placement = {
        geometry_of(call->window, buffer->area.width, buffer->area.height, call->extra), 0, 0};
    const Reads reads = {method_of_algorithm(call->extra->eResampleAlg),
                         rounds_to_buffer_type(call) ? buffer->type : band_type(members[0].band),
                         members,
                         buffer->bands,
                         &placement,
                         .placement_count = 1};
    DryRun *dry_run = call_state(CALL_DRY_RUN);
    if (dry_run)
        return dry_run->resample && dry_run->resample(dry_run, &reads, buffer) ? CE_None
                                                                               : CE_Failure;
    call->reads = &reads;
    /* Stock ends a cancelled read without a message. */
    return offer_run(&(Offer){
        OP_RESAMPLE,
        band_dataset_name(members[0].band),
        method_name(reads.method),
        window_pixels(buffer->area),
        {.function = call->extra->pfnProgress, .arg = call->extra->pProgressData},
        call,
        describe,
        by_stock,
        .repeats = samples_being_copied() / (double)window_pixels(buffer->area) / buffer->bands});
}

CPLErr on_resampled_band_read(GDALRasterBandH band, GDALRWFlag direction, int x, int y, int width,
                              int height, void *data, int columns, int rows, GDALDataType type,
                              GSpacing pixel_space, GSpacing line_space,
                              GDALRasterIOExtraArg *extra)
{
    const HostBuffer buffer = {
        data, {0, 0, columns, rows}, 1, (PixelType)type, pixel_space, line_space, 0};
    return handle(
        &(ResampledRead){band, direction, {x, y, width, height}, buffer, NULL, extra, NULL},
        &(Member){band, false});
}

CPLErr on_resampled_dataset_read(GDALDatasetH dataset, GDALRWFlag direction, int x, int y,
                                 int width, int height, void *data, int columns, int rows,
                                 GDALDataType type, int bands, const int *band_map,
                                 GSpacing pixel_space, GSpacing line_space, GSpacing band_space,
                                 GDALRasterIOExtraArg *extra)
{
    const HostBuffer buffer = {
        data, {0, 0, columns, rows}, bands, (PixelType)type, pixel_space, line_space, band_space};
    ResampledRead call = {dataset, direction, {x, y, width, height}, buffer, band_map, extra, NULL};
    Member *members = calloc((size_t)bands, sizeof *members);
    if (!members)
        return call_stock(&call);
    for (int i = 0; i < bands; i++)
        members[i] = (Member){gdal.GDALGetRasterBand(dataset, band_map[i]), true};
    const CPLErr result = handle(&call, members);
    free(members);
    return result;
}
