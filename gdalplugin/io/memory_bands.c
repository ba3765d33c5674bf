#include "gdalplugin/io/memory_bands.h"

#include <stdlib.h>

#include "gdalplugin/io/inspect.h"
#include "gdalplugin/support/system.h"

/* A band's block is one row. These only copy it, while the public calls also lock the dataset. */
typedef CPLErr (*RowCopy)(GDALRasterBandH band, int column, int row, void *data);

static RowCopy read_row, write_row;

static void find_functions(void)
{
    read_row = (RowCopy)gdal_symbol("_ZN13MEMRasterBand10IReadBlockEiiPv");
    write_row = (RowCopy)gdal_symbol("_ZN13MEMRasterBand11IWriteBlockEiiPv");
}

bool memory_bands_prepare(const GDALRasterBandH *bands, int count)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_functions);
    bool usable = read_row && write_row;
    for (int i = 0; usable && i < count; i++)
        usable =
            object_is(bands[i], "MEMRasterBand") && gdal.GDALFlushRasterCache(bands[i]) == CE_None;
    return usable;
}

static bool may_move_rows(GDALRWFlag direction, const GDALRasterBandH *bands,
                          const HostBuffer *buffer)
{
    const int width = gdal.GDALGetRasterBandXSize(bands[0]);
    if (direction == GF_Read)
        return buffer->area.width > width / 4;
    return buffer->area.width == width && gdal.GDALGetRasterAccess(bands[0]) == GA_Update;
}

bool memory_bands_io(GDALRWFlag direction, const GDALRasterBandH *bands, const HostBuffer *buffer)
{
    const int width = gdal.GDALGetRasterBandXSize(bands[0]);
    void *samples = may_move_rows(direction, bands, buffer)
                        ? malloc((size_t)width * (size_t)pixel_size(PIXEL_CF64))
                        : NULL;
    if (!samples)
        return false;
    for (int y = buffer->area.y; y < buffer->area.y + buffer->area.height; y++) {
        for (int i = 0; i < buffer->bands; i++) {
            const HostBuffer plane = host_buffer_band(buffer, i);
            const HostBuffer row =
                host_buffer_packed(samples, (Window){0, y, width, 1}, 1, band_type(bands[i]));
            if (direction == GF_Read) {
                read_row(bands[i], 0, y, samples);
                host_buffer_copy(&plane, &row);
            } else {
                host_buffer_copy(&row, &plane);
                write_row(bands[i], 0, y, samples);
            }
        }
    }
    free(samples);
    return true;
}
