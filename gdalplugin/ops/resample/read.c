#include "gdalplugin/ops/resample/read.h"

#include <stdlib.h>

#include "gdalplugin/copy/copy.h"
#include "gdalplugin/gdal/call_stack.h"
#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/gdal/release.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/ops/resample/session.h"
#include "gdalplugin/ops/resample/whole_copy.h"

/* The arguments of either function. */
typedef struct {
    void *object;
    GDALRWFlag direction;
    Window window;
    HostBuffer buffer;
    const int *band_map; /* NULL for a band */
    GDALRasterIOExtraArg *extra;
} Call;

static CPLErr call_stock(const void *argument)
{
    const Call *call = argument;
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

static bool rounds_to_buffer_type(const Call *call)
{
    if (!gdal_has(READS_RESAMPLE_IN_BUFFER_TYPE))
        return call->band_map != NULL;
    return call->extra->nVersion < 3 || extra_operates_in_buffer_type(call->extra);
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
    /* GDALRasterBand::RasterIOResampled warps complex values, in ways that no other caller does. */
    CallFrame frame;
    call_enter(&frame, CALL_STOCK, NULL, NULL);
    if (!pixel_is_complex(own_type))
        call_leave(&frame);
    const CPLErr result =
        session_handle(&(Request){reads, call->buffer, call->extra, call_stock, call});
    call_leave(&frame);
    return result;
}

CPLErr on_resampled_band_read(GDALRasterBandH band, GDALRWFlag direction, int x, int y, int width,
                              int height, void *data, int columns, int rows, GDALDataType type,
                              GSpacing pixel_space, GSpacing line_space,
                              GDALRasterIOExtraArg *extra)
{
    const HostBuffer buffer = {
        data, {0, 0, columns, rows}, 1, (PixelType)type, pixel_space, line_space, 0};
    return handle(&(Call){band, direction, {x, y, width, height}, buffer, NULL, extra},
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

void resample_register(void)
{
    if (hooks_inactive(HOOKS_RESAMPLED_READS))
        return;
    copy_add_wrapper(copy_in_session);
    copy_add_taker(take_resampled_copy);
}
