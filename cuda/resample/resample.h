/* The kernels behind resampled reads and overviews.
 *
 * Each launch computes one band of a piece: a rectangle of the output, with a table that says
 * which source pixels each column and each row takes. GDAL works chunk by chunk, and a pixel can
 * depend on its place in its chunk, so the tables say that too.
 */
#pragma once

#include "cuda/pixel.h"

typedef enum {
    RESAMPLE_NEAREST,
    RESAMPLE_BILINEAR,
    RESAMPLE_CUBIC,
    RESAMPLE_CUBICSPLINE,
    RESAMPLE_LANCZOS,
    RESAMPLE_AVERAGE,
    RESAMPLE_RMS,
    RESAMPLE_MODE,
    RESAMPLE_GAUSS,
    RESAMPLE_METHOD_COUNT
} ResampleMethod;

MATH_FN bool is_convolution(ResampleMethod method)
{
    return method >= RESAMPLE_BILINEAR && method <= RESAMPLE_LANCZOS;
}

/* The source pixels of one output column or row. */
typedef struct {
    int first, count;
    int chunk;             /* counted along this axis, within the piece */
    int offset;            /* convolution rows: the first Line; gauss: how many taps were cut off */
    int place, chunk_size; /* in output pixels: where it lies in its chunk, and how long that is */
    bool paired;           /* average and rms: fit for the 2x2 shortcut */
    bool short_kernel;     /* convolution: it reaches less than four source pixels to either side */
    double head, tail;     /* average and rms: the weights of the first and last tap */
    double total; /* the sum of the weights; for convolution, the factor that normalises them */
} Taps;

/* A source row of one chunk, to be filtered horizontally. */
typedef struct {
    int row, chunk;
    bool alone; /* stock filters rows three at a time, and this one is left over */
} Line;

typedef struct {
    int first, count;
} Extent;

typedef struct {
    int16_t red, green, blue;
    bool opaque;
} PaletteEntry;

/* How one band is resampled. The uint64_t fields hold the bytes of a sample of the output. */
typedef struct {
    ResampleMethod method;
    PixelType work; /* the type in which stock holds the source */

    bool guards_overflow; /* floats are scaled down before they are summed */
    bool drops_nan;       /* under a mask, convolution leaves NaN out */
    bool nans_are_equal;  /* for the mode */
    bool rms_overflows;   /* the rounding test for UInt16 wraps at 32 bits */
    bool uneven_rounding; /* stock's SIMD code rounds to the output type unlike its scalar code */
    bool rounds_to_float_max; /* a double just above it does not become infinite */
    bool needs_whole_cell;    /* one invalid pixel voids an average */
    bool mode_ignores_mask;   /* it skips the pixels that equal `reserved` instead */
    bool clamps;              /* convolution results are first held to [lowest, highest] */

    double reserved; /* a valid result that equals it gives way to `replacement`; NaN for none */
    double lowest, highest;
    double ceiling; /* from NBITS; infinity for none */
    uint64_t replacement;
    uint64_t invalid; /* for a pixel without valid sources */
    uint64_t blank;   /* for a chunk without any */
} BandRules;

/* What a read learns of a chunk's mask, so as to take stock's shortcuts. */
enum { MASK_HAS_VALID = 1, MASK_VARIES = 2 };

/* A place in a hash table of a cell's values. Zero is empty. */
typedef struct {
    uint32_t first_seen, count;
} ValueCount;

/* In each Raster, `samples` points at the band in question. */
typedef struct {
    BandRules rules;
    Raster source, output;
    Raster mask;                 /* PIXEL_U8; without samples if all is valid */
    const unsigned *chunk_masks; /* NULL: use the mask in every chunk */
    int chunks_across;

    Window piece;
    const Taps *columns, *rows;

    /* Convolution. Tap k of column x weighs column_weights[k * piece.width + x]; rows likewise. */
    const double *column_weights, *row_weights;
    const Line *lines;
    double *filtered; /* piece.width values for each line */
    uint8_t *filtered_valid;
    unsigned *undecided; /* set if a result depends on columns outside the piece */

    int gauss_size;
    const PaletteEntry *palette;
    int palette_size;
    ValueCount *tallies; /* `tally_count`, a power of two, for each pixel of the piece */
    unsigned tally_count;
} ResampleArgs;

typedef struct {
    Raster source, mask;
    double nodata;
} NodataMaskArgs;

enum { INSPECTED_ROWS = 16 };

/* Each chunk gets `widest` by `strips` items, and each item INSPECTED_ROWS pixels of a column. */
typedef struct {
    Raster mask;
    const Extent *across, *down;
    int chunks_across, widest, strips;
    unsigned *chunk_masks;
} InspectArgs;

DECLARE_KERNEL(resample_nodata_mask)
DECLARE_KERNEL(resample_inspect_mask)
DECLARE_KERNEL(resample_filter_lines)
DECLARE_KERNEL(resample_filter_columns)
DECLARE_KERNEL(resample_cells)
