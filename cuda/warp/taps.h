/* Source samples with their masks applied. Positions are relative to the chunk's source window. */
#pragma once

#include "cuda/warp/args.h"

#define LEAST_TAP_DENSITY 1e-9
#define LEAST_BAND_DENSITY 1e-10

typedef struct {
    double value, density;
} Sample;

/* One real component of one band. `type` is a constant in the specialised kernels. */
typedef struct {
    PixelType type;
    int band, part, parts;
    int stride;
    double nodata;
} SourceChannel;

MATH_FN bool is_small_integer(PixelType type)
{
    return type == PIXEL_U8 || type == PIXEL_I8 || type == PIXEL_U16 || type == PIXEL_I16;
}

MATH_FN int load_small_integer(PixelType type, const void *samples, int index)
{
    return type == PIXEL_U8    ? ((const uint8_t *)samples)[index]
           : type == PIXEL_I8  ? ((const int8_t *)samples)[index]
           : type == PIXEL_U16 ? ((const uint16_t *)samples)[index]
                               : ((const int16_t *)samples)[index];
}

/* A GPU adds doubles four times as fast as it converts to them, so this places the integer in the
 * low bits of 2^52 and subtracts. */
MATH_FN double widened(PixelType type, int value)
{
#ifdef __CUDACC__
    const int bias = type == PIXEL_U8 || type == PIXEL_U16 ? 0 : 1 << 15;
    return __hiloint2double(0x43300000, value + bias) - (0x1p52 + bias);
#else
    (void)type;
    return value;
#endif
}

/* The warper compares only small integers exactly. */
MATH_FN bool matches_nodata(PixelType type, double value, double nodata)
{
    return is_small_integer(type) ? value == nodata : nearly_equals(type, value, nodata);
}

MATH_FN int parts_of(PixelType type)
{
    return pixel_is_complex(type) ? 2 : 1;
}

/* Whether band `band` at sample index `at` of `raster` is nodata; the real part decides. */
MATH_FN bool raster_has_nodata(const Raster *raster, size_t at, int band, double nodata)
{
    const PixelType type = raster->type;
    const size_t index = (at + (size_t)band) * (size_t)parts_of(type);
    return matches_nodata(type, load_sample(pixel_component(type), raster->samples, index), nodata);
}

/* Channels are numbered band by band, the real part before the imaginary one. */
MATH_FN SourceChannel channel_of(const WarpArgs *args, PixelType type, int number)
{
    const int parts = parts_of(type);
    const int band = number / parts;
    const SourceChannel channel = {type,
                                   band,
                                   number % parts,
                                   parts,
                                   args->source.raster.bands * parts,
                                   args->source.taps_check_nodata ? args->nodata[band].source : 0};
    return channel;
}

MATH_FN int source_pixel(const WarpSource *source, int i, int j)
{
    const Window *held = &source->raster.window;
    return (j - held->y) * held->width + (i - held->x);
}

MATH_FN double tap_value(const WarpSource *source, const SourceChannel *channel, int pixel)
{
    const int index = pixel * channel->stride + channel->band * channel->parts + channel->part;
    if (is_small_integer(channel->type))
        return widened(channel->type,
                       load_small_integer(channel->type, source->raster.samples, index));
    return load_sample(pixel_component(channel->type), source->raster.samples, (size_t)index);
}

/* A tap that a mask rejects has density 0. */
MATH_FN Sample masked_tap(const WarpSource *source, const SourceChannel *channel, int pixel)
{
    Sample tap = {tap_value(source, channel, pixel), 1};
    if (!source->masked)
        return tap;
    if (source->density)
        tap.density = source->density[pixel];
    if (source->taps_check_valid && source->valid && !source->valid[pixel])
        tap.density = 0;
    if (source->taps_check_nodata) {
        SourceChannel real = *channel;
        real.part = 0;
        if (matches_nodata(channel->type,
                           channel->part ? tap_value(source, &real, pixel) : tap.value,
                           channel->nodata))
            tap.density = 0;
    }
    return tap;
}

MATH_FN bool usable(Sample tap)
{
    return tap.density > LEAST_TAP_DENSITY;
}

/* Where an output pixel falls in the source. */
typedef struct {
    double u, v, z;
    int centre; /* as source_pixel() counts */
    double density;
} Site;

MATH_FN bool passes(const WarpSource *source, int pixel, bool by_density)
{
    return by_density ? !(source->density[pixel] < LEAST_TAP_DENSITY) : source->valid[pixel] != 0;
}

/* Whether (*i, *j) passes the mask. At the edge of the globe it may move to a neighbour that
 * does: right, below, left or above. */
MATH_FN bool find_passing(const WarpSource *source, int *i, int *j, bool by_density, bool may_move)
{
    const int pixel = source_pixel(source, *i, *j);
    if (passes(source, pixel, by_density))
        return true;
    for (int side = 0; may_move && source->on_edge && source->on_edge[pixel] && side < 4; side++) {
        const int x = *i + (side == 0) - (side == 2);
        const int y = *j + (side == 1) - (side == 3);
        if (x >= 0 && y >= 0 && x < source->window.width && y < source->window.height &&
            passes(source, source_pixel(source, x, y), by_density)) {
            *i = x;
            *j = y;
            return true;
        }
    }
    return false;
}

MATH_FN bool inside_window(const Window *window, Point point)
{
    return point.x >= window->x && point.y >= window->y &&
           point.x + 1e-10 <= window->x + window->width &&
           point.y + 1e-10 <= window->y + window->height;
}

/* False if nothing is to be written at (x, y) of the piece. */
MATH_FN bool locate(const WarpArgs *args, int x, int y, Site *site)
{
    const WarpSource *source = &args->source;
    const Window *window = &source->window;
    const Point point = point_at(&args->coordinates, args->piece.x + x, args->piece.y + y);
    if (!inside_window(window, point))
        return false;
    int i = min_int((int)(point.x + 1e-10) - window->x, window->width - 1);
    int j = min_int((int)(point.y + 1e-10) - window->y, window->height - 1);
    site->u = point.x - window->x;
    site->v = point.y - window->y;
    site->z = point.z;
    site->density = 1;

    /* GDAL's loops apply the two masks in different orders, which shows once a pixel moves. */
    const bool valid_first = args->typed_nearest;
    if (source->valid && valid_first && !find_passing(source, &i, &j, false, true))
        return false;
    if (source->density) {
        if (!find_passing(source, &i, &j, true, !valid_first))
            return false;
        site->density = source->density[source_pixel(source, i, j)];
    }
    if (source->valid && !valid_first && !find_passing(source, &i, &j, false, true))
        return false;
    site->centre = source_pixel(source, i, j);
    return true;
}
