#include "gdalplugin/io/tiles/driver_image.h"

#include <pthread.h>

#include "gdalplugin/gdal/hooks.h"
#include "gdalplugin/io/band_io.h"
#include "gdalplugin/io/inspect.h"
#include "gdalplugin/support/fork.h"
#include "gdalplugin/support/system.h"

void tile_settings_begin(TileSettings *settings)
{
    *settings =
        (TileSettings){.settings = {setting_begin("GDAL_PAM_ENABLED", "NO"),
                                    setting_begin("GDAL_DISABLE_READDIR_ON_OPEN", "EMPTY_DIR"),
                                    setting_begin("GDAL_OPEN_AFTER_COPY", "NO")}};
    call_enter(&settings->frame, CALL_STOCK, NULL, NULL);
}

void tile_settings_end(TileSettings *settings)
{
    call_leave(&settings->frame);
    for (int i = 0; i < COUNT_OF(settings->settings); i++)
        setting_end(&settings->settings[i]);
}

void tile_format_mark_band(const TileFormat *format, GDALRasterBandH band, int index)
{
    if (format->colours)
        gdal.GDALSetRasterColorInterpretation(band, format->colours[index]);
    if (format->nodata)
        gdal.GDALSetRasterNoDataValue(band, *format->nodata);
    if (format->palette && index == 0)
        gdal.GDALSetRasterColorTable(band, format->palette);
}

/* A new MEM band holds zeros. */
static bool fill_band(GDALRasterBandH band, int from, const HostBuffer *pixels, Window extent)
{
    if (from == BAND_OF_ZEROS)
        return true;
    uint8_t opaque = 255;
    if (from == BAND_OF_EXTENT) {
        const Window part = window_moved(window_intersection(extent, pixels->area), -pixels->area.x,
                                         -pixels->area.y);
        return gdal.GDALRasterIOEx(band, GF_Write, part.x, part.y, part.width, part.height, &opaque,
                                   1, 1, GDT_Byte, 0, 0, NULL) == CE_None;
    }
    HostBuffer plane = host_buffer_band(pixels, from);
    plane.area.x = plane.area.y = 0;
    return band_io(GF_Write, &band, &plane);
}

static bool fill_dataset(GDALDatasetH dataset, const TileFormat *format, const HostBuffer *pixels,
                         Window extent)
{
    for (int i = 0; i < format->bands; i++) {
        GDALRasterBandH band = gdal.GDALGetRasterBand(dataset, i + 1);
        if (!fill_band(band, format->from[i], pixels, extent))
            return false;
        tile_format_mark_band(format, band, i);
    }
    return true;
}

PROCESS_LOCK(lock)

/* Before 3.12, GDALJPGDriver::GetMetadataItem makes its list of options at first use with no lock,
 * and a second thread frees the list that the first is reading. */
static GDALDriverH prepared_driver(const char *name)
{
    GDALDriverH driver = gdal.GDALGetDriverByName(name);
    pthread_mutex_lock(&lock);
    gdal.GDALGetMetadataItem(driver, GDAL_DMD_CREATIONOPTIONLIST, NULL);
    pthread_mutex_unlock(&lock);
    return driver;
}

static Bytes copy_to_memory(const TileFormat *format, GDALDatasetH source)
{
    char name[64];
    (void)snprintf(name, sizeof name, "/vsimem/gdal_cuda_tile_%p", source);
    GDALDatasetH copy = stock_driver_create_copy(prepared_driver(format->driver), name, source,
                                                 FALSE, format->options, NULL, NULL);
    if (copy)
        gdal.GDALClose(copy);
    vsi_l_offset size = 0;
    GByte *file = gdal.VSIGetMemFileBuffer(name, &size, TRUE);
    Bytes image = {0};
    if (copy && file)
        bytes_append(&image, file, size);
    gdal.VSIFree(file);
    return image;
}

Bytes driver_image(const TileFormat *format, const HostBuffer *pixels, Window extent)
{
    TileSettings settings;
    ErrorTrap trap;
    tile_settings_begin(&settings);
    error_trap_begin(&trap, NULL);
    gdal.CPLErrorReset();
    GDALDatasetH source =
        gdal.GDALCreate(gdal.GDALGetDriverByName("MEM"), "", pixels->area.width,
                        pixels->area.height, format->bands, (GDALDataType)pixels->type, NULL);
    Bytes image = source && fill_dataset(source, format, pixels, extent)
                      ? copy_to_memory(format, source)
                      : (Bytes){0};
    if (gdal.CPLGetErrorCounter() > 0) {
        free(image.data);
        image = (Bytes){0};
    }
    if (source)
        gdal.GDALClose(source);
    error_trap_end(&trap);
    tile_settings_end(&settings);
    return image;
}

static void fill_plane(const HostBuffer *plane, unsigned char byte)
{
    uint64_t sample = 0;
    memset(&sample, byte, sizeof sample);
    const GDALDataType type = (GDALDataType)plane->type;
    for (int y = plane->area.y; y < plane->area.y + plane->area.height; y++)
        gdal.GDALCopyWords64(&sample, type, 0, host_buffer_at(plane, plane->area.x, y, 0), type,
                             (int)plane->pixel_space, plane->area.width);
}

bool driver_image_read(GDALDatasetH image, Window tile, const int *from, const HostBuffer *part)
{
    if (image && !window_equal(dataset_extent(image), window_moved(tile, -tile.x, -tile.y)))
        return false;
    GDALRasterBandH bands[MOST_TILE_BANDS];
    HostBuffer own = *part;
    own.area = window_moved(part->area, -tile.x, -tile.y);
    own.bands = 0;
    for (int band = 0; band < part->bands; band++) {
        const HostBuffer plane = host_buffer_band(part, band);
        if (from[band] >= 0)
            bands[own.bands++] = gdal.GDALGetRasterBand(image, from[band] + 1);
        else
            fill_plane(&plane, from[band] == BAND_OF_EXTENT ? 255 : 0);
    }
    return own.bands == 0 || band_io(GF_Read, bands, &own);
}
