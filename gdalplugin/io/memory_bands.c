#include "gdalplugin/io/memory_bands.h"

#include <stdlib.h>

#include "gdalplugin/io/inspect.h"
#include "gdalplugin/job/paths.h"

/* A band's block is one row. These only copy it, while the public calls also lock the dataset. */
bool memory_rows_are_available(void)
{
    return (internals.read_memory_row && internals.write_memory_row) ||
           path_turn_off(PATH_MEMORY_ROWS, "this libgdal does not export MEMRasterBand");
}

bool memory_bands_prepare(const GDALRasterBandH *bands, int count)
{
    bool usable = true;
    for (int i = 0; usable && i < count; i++)
        usable = object_is(bands[i], "MEMRasterBand") && memory_rows_are_available() &&
                 gdal.GDALFlushRasterCache(bands[i]) == CE_None;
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
                internals.read_memory_row(bands[i], 0, y, samples);
                host_buffer_copy(&plane, &row);
            } else {
                host_buffer_copy(&row, &plane);
                internals.write_memory_row(bands[i], 0, y, samples);
            }
        }
    }
    free(samples);
    return true;
}
