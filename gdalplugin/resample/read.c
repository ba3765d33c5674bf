/* The hooks for resampled reads. */
#include <stdlib.h>

#include "gdalplugin/copy/copy.h"
#include "gdalplugin/gdal/feature.h"
#include "gdalplugin/gdal/raster_io.h"
#include "gdalplugin/gdal/release.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/resample/session.h"
#include "gdalplugin/resample/source_window.h"
#include "gdalplugin/resample/whole_copy.h"
#include "gdalplugin/support/system.h"

/* The arguments of either function. */
typedef struct {
    void *object;
    GDALRWFlag direction;
    Window window;
    HostBuffer buffer;
    const int *band_map; /* NULL for a band */
    GDALRasterIOExtraArg *extra;
} Call;

static BandIo *stock_band_read;
static DatasetIo *stock_dataset_read;

static CPLErr call_stock(const void *argument)
{
    const Call *call = argument;
    const Window from = call->window;
    const HostBuffer *to = &call->buffer;
    if (!call->band_map)
        return stock_band_read(call->object, call->direction, from.x, from.y, from.width,
                               from.height, to->data, to->area.width, to->area.height,
                               (GDALDataType)to->type, to->pixel_space, to->line_space,
                               call->extra);
    return stock_dataset_read(call->object, call->direction, from.x, from.y, from.width,
                              from.height, to->data, to->area.width, to->area.height,
                              (GDALDataType)to->type, to->bands, call->band_map, to->pixel_space,
                              to->line_space, to->band_space, call->extra);
}

/* Version 3 of GDALRasterIOExtraArg ends with these, which older headers lack. */
typedef struct {
    int use_only_this_scale, operate_in_buffer_type;
} LaterExtraFields;

static bool rounds_to_buffer_type(const Call *call)
{
    if (!gdal_has(READS_RESAMPLE_IN_BUFFER_TYPE))
        return call->band_map != NULL;
    const size_t offset = offsetof(GDALRasterIOExtraArg, dfYSize) + sizeof(double);
    return call->extra->nVersion < 3 ||
           ((const LaterExtraFields *)((const char *)call->extra + offset))->operate_in_buffer_type;
}

static CPLErr handle(const Call *call, const Member *members)
{
    const Placement placement = {
        geometry_of(call->window, call->buffer.area.width, call->buffer.area.height, call->extra),
        0, 0};
    const PixelType own_type = band_type(members[0].band);
    const Reads reads = {.method = method_of_algorithm(call->extra->eResampleAlg),
                         .result = rounds_to_buffer_type(call) ? call->buffer.type : own_type,
                         .members = members,
                         .member_count = call->buffer.bands,
                         .placements = &placement,
                         .placement_count = 1};
    return session_handle(&(Request){reads, call->buffer, call->extra, call_stock, call});
}

static CPLErr on_band_read(GDALRasterBandH band, GDALRWFlag direction, int x, int y, int width,
                           int height, void *data, int columns, int rows, GDALDataType type,
                           GSpacing pixel_space, GSpacing line_space, GDALRasterIOExtraArg *extra)
{
    const HostBuffer buffer = {
        data, {0, 0, columns, rows}, 1, (PixelType)type, pixel_space, line_space, 0};
    return handle(&(Call){band, direction, {x, y, width, height}, buffer, NULL, extra},
                  &(Member){band, false});
}

static CPLErr on_dataset_read(GDALDatasetH dataset, GDALRWFlag direction, int x, int y, int width,
                              int height, void *data, int columns, int rows, GDALDataType type,
                              int bands, const int *band_map, GSpacing pixel_space,
                              GSpacing line_space, GSpacing band_space, GDALRasterIOExtraArg *extra)
{
    const HostBuffer buffer = {
        data, {0, 0, columns, rows}, bands, (PixelType)type, pixel_space, line_space, band_space};
    const Call call = {dataset, direction, {x, y, width, height}, buffer, band_map, extra};
    Member *members = calloc((size_t)bands, sizeof *members);
    if (!members)
        return call_stock(&call);
    for (int i = 0; i < bands; i++)
        members[i] = (Member){gdal.GDALGetRasterBand(dataset, band_map[i]), true};
    const CPLErr result = handle(&call, members);
    free(members);
    return result;
}

static GDALDatasetH copy_in_session(const CreateCopy *call)
{
    Session session;
    session_begin(&session, call->source);
    GDALDatasetH created = create_copy_proceed(call);
    session_end(&session);
    return created;
}

static void registered(bool hooked)
{
    if (!hooked)
        return;
    source_window_listen();
    copy_add_wrapper(copy_in_session);
    copy_add_taker(take_resampled_copy);
}

static Hook hooks[] = {
    HOOK("_ZN14GDALRasterBand17RasterIOResampledE*", on_band_read, stock_band_read),
    HOOK("_ZN11GDALDataset17RasterIOResampledE*", on_dataset_read, stock_dataset_read),
};

const Feature resample_feature = {"resampled reads", hooks, COUNT_OF(hooks), registered};
