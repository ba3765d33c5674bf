/* Plain RasterIO on a list of bands, and copies between layouts in host memory. */
#pragma once

#include "gdalplugin/io/sink.h"

static inline bool window_holds(Window outer, Window inner)
{
    return window_equal(window_intersection(outer, inner), inner);
}

/* Packed, pixel-interleaved pixels in host memory. */
HostBuffer host_buffer_packed(void *data, Window area, int bands, PixelType type);

/* The address of a sample, given in the coordinates of the whole image. */
char *host_buffer_at(const HostBuffer *buffer, int x, int y, int band);

/* One band of a buffer, as a buffer. */
HostBuffer host_buffer_band(const HostBuffer *buffer, int band);

/* These three are for packed buffers, and for windows that are not empty. */
size_t host_buffer_bytes(const HostBuffer *buffer);
void host_buffer_fill(const HostBuffer *buffer, Window window, const void *pixel);
bool host_buffer_is_all(const HostBuffer *buffer, Window window, const void *pixel);

/* Copies the pixels that both areas hold, converting as RasterIO does. The bands must agree. */
void host_buffer_copy(const HostBuffer *to, const HostBuffer *from);

/* How many samples of two buffers of one area, band count and type differ. NaN equals NaN. */
uint64_t host_buffer_differences(const HostBuffer *a, const HostBuffer *b);

/* Reads or writes the buffer's area: in one call if the bands belong to one dataset. */
bool band_io(GDALRWFlag direction, const GDALRasterBandH *bands, const HostBuffer *buffer);

/* The same from a lane: by lane_on_caller() or lane_write_in_order(). */
bool band_io_on_caller(Lane *lane, GDALRWFlag direction, const GDALRasterBandH *bands,
                       const HostBuffer *buffer);

/* For free(). NULL if out of memory. */
GDALRasterBandH *band_list_copy(const GDALRasterBandH *bands, int count);
