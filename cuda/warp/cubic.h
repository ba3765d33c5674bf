/* Cubic convolution over 4 x 4 samples, in the three forms that GDAL has. */
#pragma once

#include "cuda/warp/bilinear.h"

typedef struct {
    bool inside; /* the block lies in the window; otherwise the pixel is bilinear */
    int corner;  /* its first pixel */
    int i, j;
    double dy;
    double across[4], down[4];
} CubicBlock;

#define CUBIC_WEIGHTS(Real, t, weights)                                                            \
    do {                                                                                           \
        const Real half = (Real)0.5 * (t);                                                         \
        (weights)[0] = half * (-1 + (t) * (2 - (t)));                                              \
        (weights)[1] = 1 + half * (t) * (-5 + 3 * (t));                                            \
        (weights)[2] = half * (1 + (t) * (4 - 3 * (t)));                                           \
        (weights)[3] = half * (t) * (-1 + (t));                                                    \
    } while (0)

MATH_FN void cubic_block(const WarpSource *source, const Site *site, CubicBlock *block)
{
    block->i = (int)(site->u - 0.5);
    block->j = (int)(site->v - 0.5);
    block->inside = in_window(source, block->i - 1, block->j - 1) &&
                    in_window(source, block->i + 2, block->j + 2);
    block->corner = source_pixel(source, block->i - 1, block->j - 1);
    const double dx = site->u - 0.5 - block->i;
    block->dy = site->v - 0.5 - block->j;
    CUBIC_WEIGHTS(double, dx, block->across);
    CUBIC_WEIGHTS(double, block->dy, block->down);
}

MATH_FN double dot4(const double a[4], const double b[4])
{
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3];
}

/* Where the stride is a constant, a row's taps share one address. */
MATH_FN void load_integers(const WarpSource *source, const SourceChannel *channel, int corner,
                           int taps[16])
{
    UNROLL
    for (int l = 0; l < 4; l++) {
        const int first =
            (corner + l * source->raster.window.width) * channel->stride + channel->band;
        const char *row =
            (const char *)source->raster.samples + (ptrdiff_t)first * pixel_size(channel->type);
        UNROLL
        for (int k = 0; k < 4; k++)
            taps[4 * l + k] = load_small_integer(channel->type, row, k * channel->stride);
    }
}

/* Filters the block's rows. Returns whether any of the values is the channel's nodata. */
MATH_FN bool cubic_rows(const WarpSource *source, const SourceChannel *channel,
                        const CubicBlock *block, double rows[4])
{
    const bool small = is_small_integer(channel->type);
    const int small_nodata =
        isnan(channel->nodata) ? INT32_MIN : (int)(small ? channel->nodata : 0);
    int integers[16] = {0};
    bool found = false;
    if (small)
        load_integers(source, channel, block->corner, integers);
    UNROLL
    for (int l = 0; l < 4; l++) {
        double values[4];
        UNROLL
        for (int k = 0; k < 4; k++) {
            values[k] = small ? widened(channel->type, integers[4 * l + k])
                              : tap_value(source, channel,
                                          block->corner + l * source->raster.window.width + k);
            found |= small ? integers[4 * l + k] == small_nodata
                           : source->taps_check_nodata &&
                                 matches_nodata(channel->type, values[k], channel->nodata);
        }
        rows[l] = dot4(block->across, values);
    }
    return found && source->taps_check_nodata;
}

MATH_FN bool any_tap_is_rejected(const WarpSource *source, const SourceChannel *channel,
                                 const CubicBlock *block)
{
    bool rejected = false;
    for (int tap = 0; tap < 16 && !rejected; tap++)
        rejected = !usable(masked_tap(
            source, channel, block->corner + tap / 4 * source->raster.window.width + tap % 4));
    return rejected;
}

MATH_FN double cubic_density(const WarpSource *source, const CubicBlock *block)
{
    double rows[4];
    UNROLL
    for (int l = 0; l < 4; l++) {
        const float *row = source->density + (block->corner + l * source->raster.window.width);
        const double densities[4] = {row[0], row[1], row[2], row[3]};
        rows[l] = dot4(block->across, densities);
    }
    return dot4(block->down, rows);
}

MATH_FN Sample cubic_masked(const WarpSource *source, const SourceChannel *channel,
                            const CubicBlock *block, const Site *site)
{
    double rows[4];
    bool rejected = !block->inside || cubic_rows(source, channel, block, rows);
    /* Planes, and a complex band's real part, need a look of their own. */
    if (block->inside && (source->density || source->taps_check_valid || channel->parts == 2))
        rejected = any_tap_is_rejected(source, channel, block);
    if (rejected)
        return bilinear_masked(source, channel, site->u, site->v);
    const Sample sample = {dot4(block->down, rows),
                           source->density ? cubic_density(source, block) : 1};
    return sample;
}

MATH_FN double cubic_unmasked(const WarpSource *source, const SourceChannel *channel,
                              const CubicBlock *block)
{
    double f[4];
    cubic_rows(source, channel, block, f);
    const double t = block->dy;
    return f[1] + 0.5 * (t * (f[2] - f[0]) + t * t * (2 * f[0] - 5 * f[1] + 4 * f[2] - f[3]) +
                         t * t * t * (3 * (f[1] - f[2]) + f[3] - f[0]));
}

/* Even the position is rounded to single precision, so the window's origin shows in the result. */
MATH_FN double cubic_in_floats(const WarpArgs *args, const SourceChannel *channel,
                               const CubicBlock *block, const Site *site)
{
    const WarpSource *source = &args->source;
    const float dx = (float)(site->u - 0.5) - (float)block->i;
    const float dy = (float)(site->v - 0.5) - (float)block->j;
    float across[4];
    float down[4];
    float columns[4];
    CUBIC_WEIGHTS(float, dx, across);
    CUBIC_WEIGHTS(float, dy, down);
    int taps[16];
    load_integers(source, channel, block->corner, taps);
    UNROLL
    for (int k = 0; k < 4; k++) {
        float terms[4];
        UNROLL
        for (int l = 0; l < 4; l++)
            terms[l] = (float)taps[4 * l + k] * (down[l] * across[k]);
        columns[k] = (terms[0] + terms[1]) + (terms[2] + terms[3]);
    }
    const float sum = args->rules.float_cubic_adjacent
                          ? (columns[0] + columns[1]) + (columns[2] + columns[3])
                          : (columns[0] + columns[2]) + (columns[1] + columns[3]);
    return args->rules.float_cubic_rounding ? floorf(sum + 0.5F) : sum;
}
