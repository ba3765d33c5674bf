/* Pixels in host memory, and copies between their layouts. */
#pragma once

#include "gdalplugin/gdal/api.h"
#include "gdalplugin/support/window.h"

/* Laid out as RasterIO's arguments describe it. */
typedef struct {
    void *data; /* band 0 of the area's first pixel */
    Window area;
    int bands;
    PixelType type;
    GSpacing pixel_space, line_space, band_space;
} HostBuffer;

/* Packed, pixel-interleaved pixels in host memory. */
HostBuffer host_buffer_packed(void *data, Window area, int bands, PixelType type);

/* One band after the other. */
HostBuffer host_buffer_planar(void *data, Window area, int bands, PixelType type);
size_t host_buffer_planar_bytes(const HostBuffer *buffer);

/* The address of a sample, given in the coordinates of the whole image. */
char *host_buffer_at(const HostBuffer *buffer, int x, int y, int band);

/* One band of a buffer, as a buffer. */
HostBuffer host_buffer_band(const HostBuffer *buffer, int band);

/* A window of a buffer, as a buffer. */
HostBuffer host_buffer_part(const HostBuffer *buffer, Window window);

/* These three are for packed buffers, and for windows that are not empty. */
size_t host_buffer_bytes(const HostBuffer *buffer);
void host_buffer_fill(const HostBuffer *buffer, Window window, const void *pixel);
bool host_buffer_is_all(const HostBuffer *buffer, Window window, const void *pixel);

/* Whether no sample is NaN or infinite. For real types. */
bool host_buffer_is_finite(const HostBuffer *buffer);

/* Whether it holds one of the few floats that GDAL turns into a `type` by their place in memory,
 * which is not the same in the plugin's buffers as in stock's. */
bool host_buffer_has_uneven_floats(const HostBuffer *buffer, PixelType type);

/* Copies the pixels that both areas hold, converting as RasterIO does. The bands must agree. */
void host_buffer_copy(const HostBuffer *to, const HostBuffer *from);

/* How many samples of two buffers of one area, band count and type differ. NaN equals NaN. */
uint64_t host_buffer_differences(const HostBuffer *a, const HostBuffer *b);
