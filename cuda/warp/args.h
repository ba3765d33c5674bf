/* What the warp kernels are given. A launch computes one piece of one of GDAL's chunks. */
#pragma once

#include "cuda/pixel.h"
#include "cuda/warp/coordinates.h"

/* Numbered as GDALResampleAlg is. */
typedef enum {
    WARP_NEAREST,
    WARP_BILINEAR,
    WARP_CUBIC,
    WARP_SPLINE,
    WARP_LANCZOS,
    WARP_AVERAGE,
    WARP_MODE,
    WARP_MAX = 8,
    WARP_MIN,
    WARP_MEDIAN,
    WARP_Q1,
    WARP_Q3,
    WARP_SUM,
    WARP_RMS,
    WARP_METHOD_COUNT,
} WarpMethod;

typedef enum { TIES_FIRST = 1, TIES_MIN, TIES_MAX } ModeTies;

/* How GDAL releases and builds differ. */
typedef struct {
    bool float_cubic;          /* unmasked multi-band cubic is computed in single precision ... */
    bool float_cubic_adjacent; /* ... adds neighbouring columns first ... */
    bool float_cubic_rounding; /* ... and rounds in single precision too */
    bool filter_reciprocal;    /* the unmasked filter multiplies by 1 / weight */
    bool lanczos_byte_order;   /* unmasked Byte rows have their own order of summation */
    bool lanczos_needs_half;   /* at least half the taps must be valid */
    bool avoids_everywhere;    /* floats and opaque nearest pixels also avoid nodata */
    bool avoids_jointly;       /* ... but only if all bands hit it */
    bool float_overlay;        /* destination density is updated in single precision */
    bool area_skips_outside;   /* a box that misses the window gives nothing */
    bool running_mean;
    bool mode_weighted;
    bool mode_native;         /* wide types are not compared as floats */
    bool sum_cuts_only_jumps; /* only a wide source pixel can count as cut by a discontinuity */
} WarpRules;

/* The first two are in the form that matches_nodata() takes. */
typedef struct {
    double source, destination;
    double avoided; /* the destination's nodata as it was given */
} BandNodata;

/* The source pixels that a piece needs, and the masks that GDAL would have built for its chunk. */
typedef struct {
    Window window; /* the chunk's; taps beyond it do not exist */
    Raster raster; /* its window is relative to the chunk's, as are the planes below */
    const uint8_t *valid;
    const float *density;
    const uint8_t *on_edge; /* rejected pixels that a valid neighbour may stand in for */
    bool taps_check_valid;  /* false where a band's own check implies it */
    bool taps_check_nodata;
    bool masked; /* the chunk has any source mask */
} WarpSource;

typedef struct {
    Raster raster;  /* holds the piece, and may hold more pixels and an alpha band */
    float *density; /* for the piece; NULL without destination alpha */
    bool has_nodata;
} WarpDestination;

typedef struct {
    double scale;
    int radius;
    double step_sine[2], step_cosine[2]; /* lanczos: of pi * scale, and of a third of that */
    const double *centred_weights;       /* lanczos that ignores the phase: -radius to radius */
} FilterAxis;

/* Sine and cosine for x, then for y. */
typedef struct {
    double values[4];
} LanczosSines;

/* How much of the box one value covers, for `mode`. */
typedef struct {
    uint64_t key;
    float weight;
    int first; /* one more than the source pixel in which the value was first seen; 0 if unused */
} Tally;

/* One row of a filter's taps, weighted across. */
typedef struct {
    double value, density, total;
} RowSum;

enum {
    LOCAL_TAPS = 32, /* per axis; longer filters keep their weights in `scratch` */
    LOCAL_TALLIES = 32,
    WEIGHT_TOTALS = 2, /* follow a pixel's weights in `scratch`, if its rows have a thread each */
};

enum {
    STATUS_AVOIDED_BAND = 1, /* shifted by the band's number, up to 15 */
    STATUS_AVOIDED_JOINTLY = 1 << 16,
    STATUS_NAN_IN_SORT = 1 << 17,
    STATUS_TALLIES_FULL = 1 << 18,
};

typedef struct {
    Window piece;
    int bands;
    WarpMethod method;
    WarpRules rules;
    const BandNodata *nodata;
    WarpSource source;
    WarpDestination destination;
    Coordinates coordinates;
    FilterAxis axes[2];

    bool unmasked_path; /* GDAL's loops for jobs without masks */
    bool typed_nearest; /* its nearest loop that copies samples of the working type */
    bool shifts_vertically;
    double value_factor, shift_factor;

    void *scratch; /* scratch_items for each pixel of the piece, or NULL */
    int scratch_items;
    RowSum *row_sums; /* by pixel, then row, then channel */
    int row_capacity;
    const LanczosSines *sines; /* from the host's libm for each pixel, or NULL */

    Coordinates far_corners; /* area methods: bottom right; `coordinates` has top left */
    const uint8_t *wraps;    /* pixels whose box crosses the source's seam, or NULL */
    ModeTies ties;

    unsigned *status; /* may be NULL if no one asks */
} WarpArgs;

MATH_FN size_t piece_index(const WarpArgs *args, int x, int y)
{
    return (size_t)y * (size_t)args->piece.width + (size_t)x;
}
