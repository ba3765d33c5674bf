/* The hooks on reads of VRT bands and datasets. */
#include <stdlib.h>

#include "gdalplugin/gdal/call_stack.h"
#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/hooks/function_reads.h"
#include "gdalplugin/vrt/functions/band_note.h"

/* What a request does not hold of the call. */
typedef struct {
    BandIo *band_io;
    GDALDatasetH dataset;
    const int *numbers;
    GDALRasterIOExtraArg *extra;
} StockCall;

static CPLErr read_by_stock(const FunctionRead *request)
{
    const StockCall *call = request->call;
    const HostBuffer *to = &request->buffer;
    const Window area = to->area;
    if (call->band_io)
        return call->band_io(request->bands[0], GF_Read, area.x, area.y, area.width, area.height,
                             to->data, area.width, area.height, (GDALDataType)to->type,
                             to->pixel_space, to->line_space, call->extra);
    return stock_vrt_dataset_io(call->dataset, GF_Read, area.x, area.y, area.width, area.height,
                                to->data, area.width, area.height, (GDALDataType)to->type,
                                to->bands, call->numbers, to->pixel_space, to->line_space,
                                to->band_space, call->extra);
}

static CPLErr read_bands(GDALRasterBandH *bands, HostBuffer buffer, StockCall call)
{
    return function_read_serve(&(FunctionRead){bands, buffer, call.extra, read_by_stock, &call});
}

static bool is_resampled(Window area, int buffer_width, int buffer_height,
                         const GDALRasterIOExtraArg *extra)
{
    return buffer_width != area.width || buffer_height != area.height ||
           (extra && extra->bFloatingPointWindowValidity &&
            (extra->dfXOff != area.x || extra->dfYOff != area.y || extra->dfXSize != area.width ||
             extra->dfYSize != area.height));
}

/* A virtual overview reads its own band at a smaller size, which must not lead to it again. */
int on_overview_count(GDALRasterBandH band)
{
    int reads = 0;
    for (const CallFrame *read = NULL; (read = call_find(CALL_RESAMPLED_READ, read));)
        reads += read->subject == band;
    return reads > 1 ? 0 : stock_overview_count(band);
}

/* GDAL keeps a band's cached blocks when its sources or its nodata value change. */
static void drop_stale_blocks(GDALRasterBandH band, BandNote *note)
{
    double nodata = NAN;
    band_nodata(band, &nodata);
    if (note->blocks_serial != note->serial || !same_value(nodata, note->blocks_nodata))
        gdal.GDALFlushRasterCache(band);
    note->blocks_serial = note->serial;
    note->blocks_nodata = nodata;
}

/* GDAL resamples the sources and then applies the function, which would change the size of a
 * filter's window. The base class resamples the band's own pixels instead. */
static BandIo *resampling_io(GDALRasterBandH band, BandNote *note, BandIo *stock)
{
    if (!note || note->kind != BAND_OWN)
        return stock;
    drop_stale_blocks(band, note);
    return stock_generic_band_io ? stock_generic_band_io : stock;
}

static CPLErr band_io_hook(BandIo *stock, GDALRasterBandH band, GDALRWFlag direction,
                           HostBuffer buffer, int buffer_width, int buffer_height,
                           GDALRasterIOExtraArg *extra)
{
    const Window area = buffer.area;
    BandNote *note = direction == GF_Read ? band_note(band) : NULL;
    if (note && !is_resampled(area, buffer_width, buffer_height, extra))
        return read_bands(&band, buffer, (StockCall){.band_io = stock, .extra = extra});
    BandIo *io = resampling_io(band, note, stock);
    CallFrame frame;
    call_enter(&frame, CALL_RESAMPLED_READ, io == stock ? NULL : band, NULL);
    const CPLErr error =
        io(band, direction, area.x, area.y, area.width, area.height, buffer.data, buffer_width,
           buffer_height, (GDALDataType)buffer.type, buffer.pixel_space, buffer.line_space, extra);
    call_leave(&frame);
    return error;
}

#define DEFINE_BAND_IO_HOOK(name, stock)                                                           \
    CPLErr name(GDALRasterBandH band, GDALRWFlag direction, int x, int y, int width, int height,   \
                void *data, int buffer_width, int buffer_height, GDALDataType type,                \
                GSpacing pixel_space, GSpacing line_space, GDALRasterIOExtraArg *extra)            \
    {                                                                                              \
        const HostBuffer buffer = {                                                                \
            data, {x, y, width, height}, 1, (PixelType)type, pixel_space, line_space, 0};          \
        return band_io_hook(stock, band, direction, buffer, buffer_width, buffer_height, extra);   \
    }

DEFINE_BAND_IO_HOOK(on_derived_band_io, stock_derived_band_io)
DEFINE_BAND_IO_HOOK(on_sourced_band_io, stock_sourced_band_io)

/* Bands that are read together share their sources and their common steps. */
CPLErr on_vrt_dataset_io(GDALDatasetH dataset, GDALRWFlag direction, int x, int y, int width,
                         int height, void *data, int buffer_width, int buffer_height,
                         GDALDataType type, int count, const int *numbers, GSpacing pixel_space,
                         GSpacing line_space, GSpacing band_space, GDALRasterIOExtraArg *extra)
{
    const Window area = {x, y, width, height};
    const bool of_interest = direction == GF_Read && count > 1 &&
                             !is_resampled(area, buffer_width, buffer_height, extra) &&
                             band_note(gdal.GDALGetRasterBand(dataset, numbers[0]));
    GDALRasterBandH *bands = of_interest ? calloc((size_t)count, sizeof *bands) : NULL;
    if (!bands)
        return stock_vrt_dataset_io(dataset, direction, x, y, width, height, data, buffer_width,
                                    buffer_height, type, count, numbers, pixel_space, line_space,
                                    band_space, extra);
    for (int i = 0; i < count; i++)
        bands[i] = gdal.GDALGetRasterBand(dataset, numbers[i]);
    const HostBuffer buffer = {data,        area,       count,     (PixelType)type,
                               pixel_space, line_space, band_space};
    const CPLErr error = read_bands(bands, buffer, (StockCall){NULL, dataset, numbers, extra});
    free(bands);
    return error;
}
