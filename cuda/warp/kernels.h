/* The warp kernels. */
#pragma once

#include "cuda/warp/args.h"

/* A family has a kernel for each common type, and one that takes the type from its arguments. */
enum { TYPED_U8, TYPED_U16, TYPED_I16, TYPED_F32, TYPED_ANY, TYPED_COUNT };

#ifdef __CUDACC__
#define DECLARE_FAMILY(name)
#define DEFINE_FAMILY_TABLE(name)
#else
#define DECLARE_FAMILY(name) extern Kernel *const name[TYPED_COUNT];
#define DEFINE_FAMILY_TABLE(name)                                                                  \
    Kernel *const name[TYPED_COUNT] = {&name##_u8, &name##_u16, &name##_i16, &name##_f32,          \
                                       &name##_any};

static inline Kernel *typed_kernel(Kernel *const family[TYPED_COUNT], PixelType type)
{
    return family[type == PIXEL_U8    ? TYPED_U8
                  : type == PIXEL_U16 ? TYPED_U16
                  : type == PIXEL_I16 ? TYPED_I16
                  : type == PIXEL_F32 ? TYPED_F32
                                      : TYPED_ANY];
}
#endif

#define DEFINE_FAMILY(name, function)                                                              \
    DEFINE_KERNEL(name##_u8, WarpArgs, function(args, PIXEL_U8, x, y))                             \
    DEFINE_KERNEL(name##_u16, WarpArgs, function(args, PIXEL_U16, x, y))                           \
    DEFINE_KERNEL(name##_i16, WarpArgs, function(args, PIXEL_I16, x, y))                           \
    DEFINE_KERNEL(name##_f32, WarpArgs, function(args, PIXEL_F32, x, y))                           \
    DEFINE_KERNEL(name##_any, WarpArgs, function(args, args->source.raster.type, x, y))            \
    DEFINE_FAMILY_TABLE(name)

DECLARE_KERNEL(warp_nearest)
DECLARE_FAMILY(warp_bilinear)
DECLARE_FAMILY(warp_cubic)
DECLARE_FAMILY(warp_filter)
/* warp_filter in three steps. The second has an x for each row and channel, and a y for each pixel.
 */
DECLARE_KERNEL(warp_filter_weights)
DECLARE_FAMILY(warp_filter_rows)
DECLARE_KERNEL(warp_filter_columns)
DECLARE_FAMILY(warp_lanczos)
DECLARE_KERNEL(warp_area)
DECLARE_FAMILY(warp_mode)

/* For RGB and four-band scenes whose only mask is nodata. */
DECLARE_KERNEL(warp_cubic_3_u8)
DECLARE_KERNEL(warp_cubic_4_u16)

#ifndef __CUDACC__
static inline bool is_plain(const WarpArgs *args, PixelType type, int bands)
{
    const WarpSource *source = &args->source;
    return source->raster.type == type && args->bands == bands && source->raster.bands == bands &&
           args->destination.raster.bands == bands && !source->density && !source->on_edge &&
           !source->taps_check_valid && !args->shifts_vertically;
}

static inline Kernel *cubic_kernel(const WarpArgs *args)
{
    return is_plain(args, PIXEL_U8, 3)    ? &warp_cubic_3_u8
           : is_plain(args, PIXEL_U16, 4) ? &warp_cubic_4_u16
                                          : typed_kernel(warp_cubic, args->source.raster.type);
}
#endif

/* Alpha as a density: one band of a raster, over the value that means opaque. */
typedef struct {
    Raster raster;
    int band;
    float inverse_max;
} AlphaBand;

enum { FOUND_NODATA = 1, FOUND_TRANSLUCENT = 2, FOUND_NAN_ALPHA = 4 };

/* Looks through a raster for what makes GDAL keep a mask. */
typedef struct {
    Raster raster;
    int bands; /* 0 to pass over nodata */
    const BandNodata *nodata;
    bool is_destination;
    AlphaBand alpha; /* no samples to pass over alpha */
    unsigned *found;
} FindMaskedArgs;

DECLARE_KERNEL(warp_find_masked)

/* Builds the planes of a WarpSource. Either may be NULL. */
typedef struct {
    Raster raster;
    int bands;
    const BandNodata *nodata;
    uint8_t *valid;
    AlphaBand alpha;
    const float *cutline;
    float *density;
} PlanesArgs;

DECLARE_KERNEL(warp_planes)

/* Marks the pixels that a mask rejects although it passes a neighbour. */
typedef struct {
    WarpSource source;
    uint8_t *marks;
} EdgeArgs;

DECLARE_KERNEL(warp_mark_edges)

/* What comes before and after the resampling of a piece. */
typedef struct {
    Window piece;
    Raster raster;
    int bands;
    const void *initial; /* a sample for each band, or NULL to keep what is there */
    float *density;      /* NULL to leave alpha alone */
    AlphaBand alpha;
    bool starts_clear;
    float alpha_scale;
} CanvasArgs;

DECLARE_KERNEL(warp_prime_canvas)
DECLARE_KERNEL(warp_store_alpha)

/* Counts, and lists up to `capacity` of, the points whose x or y lies within `tolerance` of
 * `offset` plus a multiple of `period`. */
typedef struct {
    Coordinates coordinates;
    double offset, period, tolerance;
    bool curves_only;
    int capacity;
    int *found; /* the count, then indices into the window */
} BoundaryArgs;

DECLARE_KERNEL(warp_find_boundaries)

/* A source pixel as it lies in the output, relative to the chunk. */
typedef struct {
    double x[4], y[4];
    double area; /* 0 to take that of the corners */
    int i, j;
} Quad;

typedef struct {
    WarpArgs warp; /* its coordinates are the corners of a strip of source pixels */
    Window chunk;
    Window strip;
    bool upright;      /* the quads are rectangles along the axes */
    double *sums;      /* for each output pixel, sums_per_pixel() values */
    const Quad *quads; /* if set, these are spread instead of the strip */
    int capacity;
    int *cut; /* the count, then indices into the strip of pixels that a discontinuity cuts */
} SumArgs;

/* Weight and density for the pixel, then value, weight and density for each channel. */
MATH_FN size_t sums_per_pixel(int channels)
{
    return 2 + 3 * (size_t)channels;
}

DECLARE_KERNEL(warp_sum_spread)
DECLARE_KERNEL(warp_sum_store)
