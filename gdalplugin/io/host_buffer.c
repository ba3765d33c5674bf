#include "gdalplugin/io/host_buffer.h"

#include <limits.h>
#include <stdlib.h>

#include "gdalplugin/gdal/conversions.h"

HostBuffer host_buffer_packed(void *data, Window area, int bands, PixelType type)
{
    const GSpacing sample = pixel_size(type);
    return (HostBuffer){data,  area, bands, type, sample * bands, sample * bands * area.width,
                        sample};
}

HostBuffer host_buffer_planar(void *data, Window area, int bands, PixelType type)
{
    const GSpacing sample = pixel_size(type);
    return (HostBuffer){data,
                        area,
                        bands,
                        type,
                        sample,
                        sample * area.width,
                        sample * (GSpacing)window_pixels(area)};
}

size_t host_buffer_planar_bytes(const HostBuffer *buffer)
{
    return (size_t)buffer->band_space * (size_t)buffer->bands;
}

char *host_buffer_at(const HostBuffer *buffer, int x, int y, int band)
{
    return (char *)buffer->data + (x - buffer->area.x) * buffer->pixel_space +
           (y - buffer->area.y) * buffer->line_space + band * buffer->band_space;
}

HostBuffer host_buffer_band(const HostBuffer *buffer, int band)
{
    HostBuffer one = *buffer;
    one.data = host_buffer_at(buffer, buffer->area.x, buffer->area.y, band);
    one.bands = 1;
    return one;
}

HostBuffer host_buffer_part(const HostBuffer *buffer, Window window)
{
    HostBuffer part = *buffer;
    part.area = window;
    if (!window_is_empty(window))
        part.data = host_buffer_at(buffer, window.x, window.y, 0);
    return part;
}

size_t host_buffer_bytes(const HostBuffer *buffer)
{
    return (size_t)buffer->line_space * (size_t)buffer->area.height;
}

void host_buffer_fill(const HostBuffer *buffer, Window window, const void *pixel)
{
    const size_t size = (size_t)buffer->pixel_space;
    const size_t row = size * (size_t)window.width;
    char *first = host_buffer_at(buffer, window.x, window.y, 0);
    memcpy(first, pixel, size);
    for (size_t done = size; done < row; done *= 2)
        memcpy(first + done, first, done < row - done ? done : row - done);
    for (int y = 1; y < window.height; y++)
        memcpy(first + y * buffer->line_space, first, row);
}

bool host_buffer_is_all(const HostBuffer *buffer, Window window, const void *pixel)
{
    const size_t size = (size_t)buffer->pixel_space;
    const size_t row = size * (size_t)window.width;
    const char *first = host_buffer_at(buffer, window.x, window.y, 0);
    bool same = memcmp(first, pixel, size) == 0 && memcmp(first, first + size, row - size) == 0;
    for (int y = 1; same && y < window.height; y++)
        same = memcmp(first, first + y * buffer->line_space, row) == 0;
    return same;
}

static bool has_packed_rows(const HostBuffer *buffer)
{
    const GSpacing sample = pixel_size(buffer->type);
    return buffer->pixel_space == sample * buffer->bands &&
           (buffer->bands == 1 || buffer->band_space == sample);
}

static void copy_samples(char *to, PixelType to_type, GSpacing to_step, const char *from,
                         PixelType from_type, GSpacing from_step, GPtrDiff_t count)
{
    /* GDAL takes the steps as ints. */
    const GPtrDiff_t run = llabs(to_step) <= INT_MAX && llabs(from_step) <= INT_MAX ? count : 1;
    for (GPtrDiff_t i = 0; i < count; i += run)
        gdal.GDALCopyWords64(from + i * from_step, (GDALDataType)from_type, (int)from_step,
                             to + i * to_step, (GDALDataType)to_type, (int)to_step, run);
}

void host_buffer_copy(const HostBuffer *to, const HostBuffer *from)
{
    const Window both = window_intersection(to->area, from->area);
    if (window_is_empty(both))
        return;
    const bool packed = has_packed_rows(to) && has_packed_rows(from);
    const int passes = packed ? 1 : to->bands;
    const GPtrDiff_t count = (GPtrDiff_t)both.width * (packed ? to->bands : 1);
    const GSpacing to_step = packed ? pixel_size(to->type) : to->pixel_space;
    const GSpacing from_step = packed ? pixel_size(from->type) : from->pixel_space;
    for (int y = both.y; y < both.y + both.height; y++)
        for (int band = 0; band < passes; band++)
            copy_samples(host_buffer_at(to, both.x, y, band), to->type, to_step,
                         host_buffer_at(from, both.x, y, band), from->type, from_step, count);
}

static bool samples_differ(PixelType type, const char *a, const char *b)
{
    const size_t size = (size_t)pixel_size(type);
    if (memcmp(a, b, size) == 0)
        return false;
    if (!pixel_is_float(type))
        return true;
    /* A caller's buffer need not be aligned. */
    double aligned[2][2];
    memcpy(aligned[0], a, size);
    memcpy(aligned[1], b, size);
    for (size_t part = 0; part < (pixel_is_complex(type) ? 2U : 1U); part++) {
        const double one = load_sample(pixel_component(type), aligned[0], part);
        const double other = load_sample(pixel_component(type), aligned[1], part);
        if (!same_value(one, other))
            return true;
    }
    return false;
}

uint64_t host_buffer_differences(const HostBuffer *a, const HostBuffer *b)
{
    const Window area = a->area;
    uint64_t different = 0;
    for (int y = area.y; y < area.y + area.height; y++)
        for (int x = area.x; x < area.x + area.width; x++)
            for (int band = 0; band < a->bands; band++)
                different += samples_differ(a->type, host_buffer_at(a, x, y, band),
                                            host_buffer_at(b, x, y, band));
    return different;
}

static inline bool has_sample(const HostBuffer *buffer, bool (*is_sought)(double value))
{
    const Window area = buffer->area;
    for (int y = area.y; y < area.y + area.height; y++) {
        for (int band = 0; band < buffer->bands; band++) {
            const char *row = host_buffer_at(buffer, area.x, y, band);
            for (int i = 0; i < area.width; i++)
                if (is_sought(load_sample(buffer->type, row + i * buffer->pixel_space, 0)))
                    return true;
        }
    }
    return false;
}

static bool is_not_finite(double value)
{
    return !isfinite(value);
}

bool host_buffer_is_finite(const HostBuffer *buffer)
{
    return !has_sample(buffer, is_not_finite);
}

/* GDALCopy4Words makes -32768 and 0 of these, and GDALCopyWord 0 and 1. */
static bool is_uneven_float(double value)
{
    return isnan(value) || value == 0x1.fffffep-2;
}

bool host_buffer_has_uneven_floats(const HostBuffer *buffer, PixelType type)
{
    return few_floats_are_uneven(buffer->type, type) && has_sample(buffer, is_uneven_float);
}
