/* How pixel-function kernels read and write. All arithmetic is in doubles. */
#pragma once

#include "cuda/convert.h"

/* One band of a raster. A sample within `tolerance` of `nodata` is read as `fill`; NaN equals
 * nothing. */
typedef struct {
    Raster raster;
    int band;
    double nodata, fill, tolerance;
} Operand;

/* One band of a raster. A NaN result is stored as `nodata`. */
typedef struct {
    Raster raster;
    int band;
    bool from_float; /* results pass through Float32, and are rounded in its arithmetic */
    double nodata;
} Target;

/* A plane is a raster of one band of doubles. */
MATH_FN const double *plane_at(const Raster *plane, int x, int y)
{
    return (const double *)plane->samples + raster_index(plane, x, y);
}

MATH_FN bool window_has_pixel(const Window *window, int x, int y)
{
    return x >= window->x && x - window->x < window->width && y >= window->y &&
           y - window->y < window->height;
}

MATH_FN void load_as(PixelType type, const Operand *from, size_t index, int count, double *values)
{
    for (int i = 0; i < count; i++) {
        const double value =
            load_sample(type, from->raster.samples, index + (size_t)i * (size_t)from->raster.bands);
        const bool is_near = pixel_is_float(type) && fabs(value - from->nodata) < from->tolerance;
        values[i] = value == from->nodata || is_near ? from->fill : value;
    }
}

/* Reads `count` pixels of a row. The common types get loops of their own. */
MATH_FN void load_span(const Operand *from, int x, int y, int count, double *values)
{
    const size_t index = raster_index(&from->raster, x, y) + (size_t)from->band;
    switch (from->raster.type) {
    case PIXEL_U8: load_as(PIXEL_U8, from, index, count, values); break;
    case PIXEL_U16: load_as(PIXEL_U16, from, index, count, values); break;
    case PIXEL_F32: load_as(PIXEL_F32, from, index, count, values); break;
    case PIXEL_F64: load_as(PIXEL_F64, from, index, count, values); break;
    default: load_as(from->raster.type, from, index, count, values);
    }
}

MATH_FN double load_operand(const Operand *from, int x, int y)
{
    double value = 0;
    load_as(from->raster.type, from, raster_index(&from->raster, x, y) + (size_t)from->band, 1,
            &value);
    return value;
}

MATH_FN void store_as(PixelType type, const Target *to, size_t index, int count,
                      const double *values)
{
    for (int i = 0; i < count; i++) {
        const double value = isnan(values[i]) ? to->nodata : values[i];
        store_sample(type, to->raster.samples, index + (size_t)i * (size_t)to->raster.bands,
                     to->from_float ? convert_sample((float)value, PIXEL_F32, type)
                                    : convert_sample(value, PIXEL_F64, type));
    }
}

MATH_FN void store_span(const Target *to, int x, int y, int count, const double *values)
{
    const size_t index = raster_index(&to->raster, x, y) + (size_t)to->band;
    switch (to->raster.type) {
    case PIXEL_U8: store_as(PIXEL_U8, to, index, count, values); break;
    case PIXEL_F32: store_as(PIXEL_F32, to, index, count, values); break;
    case PIXEL_F64: store_as(PIXEL_F64, to, index, count, values); break;
    default: store_as(to->raster.type, to, index, count, values);
    }
}

MATH_FN void store_target(const Target *to, int x, int y, double value)
{
    store_as(to->raster.type, to, raster_index(&to->raster, x, y) + (size_t)to->band, 1, &value);
}

/* A span kernel's function(args, x, y, count) computes up to SPAN pixels of a row, from (x, y) of
 * the window `args->corner`. The host needs such runs to vectorise; the device has its threads. */
#ifdef __CUDACC__

enum { SPAN = 1 };

#define DEFINE_SPAN_KERNEL(name, Args, corner, function)                                           \
    DEFINE_KERNEL(name, Args, function(args, args->corner.x + x, args->corner.y + y, 1))

#else

enum { SPAN = 64 };

#define DEFINE_SPAN_KERNEL(name, Args, corner, function)                                           \
    static void name##_on_host(const void *launch_args, Window items)                              \
    {                                                                                              \
        const Args args = *(const Args *)launch_args;                                              \
        for (int y = items.y; y < items.y + items.height; y++)                                     \
            for (int x = items.x; x < items.x + items.width; x += SPAN)                            \
                function(&args, args.corner.x + x, args.corner.y + y,                              \
                         min_int(SPAN, items.x + items.width - x));                                \
    }                                                                                              \
    DEFINE_HOST_KERNEL(name, name##_on_host, 32, 8)

#endif
