/* One tile through GDAL's own driver, on any thread. */
#pragma once

#include "gdalplugin/gdal/setting.h"
#include "gdalplugin/io/host_buffer.h"
#include "gdalplugin/io/tiles/tile_set.h"

/* Gives a band the colour, nodata value and palette of the one at that index. */
void tile_format_mark_band(const TileFormat *format, GDALRasterBandH band, int index);

/* No data if the driver raised an error or a warning, which stock then meets too. */
Bytes driver_image(const TileFormat *format, const HostBuffer *pixels, Window extent);

/* Reads part of the image that lies at `tile`. `from` has, for each band of the part, one of the
 * image's or, after those, a constant one. The image may be NULL if none of its own is listed. */
bool driver_image_read(GDALDatasetH image, Window tile, const int *from, const HostBuffer *part);

/* Until tile_settings_end(), drivers on this thread touch no file but the tile's own, and the hooks
 * leave them alone. It must not move. */
typedef struct {
    CallFrame frame;
    Setting settings[3];
} TileSettings;

void tile_settings_begin(TileSettings *settings);
void tile_settings_end(TileSettings *settings);
