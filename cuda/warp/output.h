/* Storing results: rounding, blending with what is there, and keeping off the nodata value. */
#pragma once

#include "cuda/warp/taps.h"

/* One output pixel while its bands are written. */
typedef struct {
    size_t at;          /* the sample index of band 0 */
    float *density;     /* NULL without destination alpha */
    double old_density; /* the weight of the old value in a blend */
    bool written;
} WarpOutput;

/* Ties round up, also below zero. */
MATH_FN double round_to(PixelType type, double value)
{
    if (pixel_is_float(type))
        return type == PIXEL_F32 ? (double)(float)value : value;
    if (value > pixel_highest(type))
        return pixel_highest(type);
    return value >= pixel_lowest(type) ? floor(value + 0.5) : pixel_lowest(type);
}

/* Returns what the sample now holds. */
MATH_FN double store_rounded(PixelType type, void *samples, size_t index, double value)
{
    /* The largest 64-bit integers round up to a double that x86 converts back to the lowest. */
    if (pixel_is_wide_integer(type) && value == pixel_highest(type))
        value = pixel_lowest(type);
    value = round_to(type, value);
    store_sample(type, samples, index, value);
    return type == PIXEL_F16 ? load_sample(type, samples, index) : value;
}

/* To the next float up, or down from the largest and from infinity. */
MATH_FN uint64_t next_float_bits(uint64_t bits, uint64_t sign, double value, double highest)
{
    if (value == 0)
        return 1;
    return bits & sign || value >= highest ? bits - 1 : bits + 1;
}

/* Moves a stored sample by the least step. */
MATH_FN void nudge(PixelType type, void *samples, size_t index)
{
    const double value = load_sample(type, samples, index);
    const double highest = pixel_highest(type);
    if (type == PIXEL_F16) {
        uint16_t *bits = (uint16_t *)samples + index;
        *bits = (uint16_t)next_float_bits(*bits, 1U << 15, value, highest);
    } else if (type == PIXEL_F32) {
        uint32_t *bits = (uint32_t *)samples + index;
        *bits = (uint32_t)next_float_bits(*bits, 1U << 31, value, highest);
    } else if (pixel_size(type) == 8) {
        uint64_t *bits = (uint64_t *)samples + index;
        const uint64_t lowest = type == PIXEL_I64 ? 1ULL << 63 : 0;
        *bits = type == PIXEL_F64 ? next_float_bits(*bits, 1ULL << 63, value, highest)
                : *bits == lowest ? *bits + 1
                                  : *bits - 1;
    } else {
        store_sample(type, samples, index, value == pixel_lowest(type) ? value + 1 : value - 1);
    }
}

MATH_FN void note_status(const WarpArgs *args, unsigned bits)
{
    if (args->status)
        raise_flags(args->status, bits);
}

/* `value` is what the band's sample holds. */
MATH_FN void avoid_nodata(const WarpArgs *args, PixelType type, size_t at, int band, double value)
{
    void *samples = args->destination.raster.samples;
    const size_t index = at + (size_t)band;
    if (!args->destination.has_nodata || args->rules.avoids_jointly || pixel_is_complex(type))
        return;
    if (value != args->nodata[band].avoided)
        return;
    if (!pixel_is_float(type) || args->rules.avoids_everywhere)
        nudge(type, samples, index);
    else if (args->typed_nearest) /* older releases apply their integer rule here */
        store_sample(type, samples, index, value - 1);
    note_status(args, (unsigned)STATUS_AVOIDED_BAND << min_int(band, 15));
}

MATH_FN void avoid_nodata_jointly(const WarpArgs *args, PixelType type, size_t at)
{
    void *samples = args->destination.raster.samples;
    if (!args->destination.has_nodata || pixel_is_complex(type))
        return;
    for (int band = 0; band < args->bands; band++)
        if (load_sample(type, samples, at + (size_t)band) != args->nodata[band].avoided)
            return;
    for (int band = 0; band < args->bands; band++)
        nudge(type, samples, at + (size_t)band);
    note_status(args, STATUS_AVOIDED_JOINTLY);
}

MATH_FN WarpOutput output_begin(const WarpArgs *args, int x, int y)
{
    const WarpDestination *destination = &args->destination;
    WarpOutput output = {raster_index(&destination->raster, args->piece.x + x, args->piece.y + y),
                         NULL, 1, false};
    if (destination->density) {
        output.density = destination->density + piece_index(args, x, y);
        output.old_density = *output.density;
    } else if (destination->has_nodata && args->source.density) { /* nothing else blends */
        bool valid = false;
        for (int band = 0; band < args->bands && !valid; band++)
            valid = !raster_has_nodata(&destination->raster, output.at, band,
                                       args->nodata[band].destination);
        output.old_density = valid;
    }
    return output;
}

MATH_FN void output_blend(const WarpArgs *args, const WarpOutput *output,
                          const SourceChannel *channel, Sample sample)
{
    const PixelType type = pixel_component(channel->type);
    void *samples = args->destination.raster.samples;
    const size_t index =
        (output->at + (size_t)channel->band) * (size_t)channel->parts + (size_t)channel->part;
    if (sample.density < 0.0001)
        return;
    if (sample.density < 0.9999) {
        const double old_weight = (1.0 - sample.density) * output->old_density;
        sample.value =
            (sample.value * sample.density + load_sample(type, samples, index) * old_weight) /
            (sample.density + old_weight);
    }
    const double stored = store_rounded(type, samples, index, sample.value);
    avoid_nodata(args, channel->type, output->at, channel->band, stored);
}

/* Applies the vertical shift to a real part. False if the shift is unknown here. */
MATH_FN bool shift_vertically(const WarpArgs *args, const SourceChannel *channel, double z,
                              double *value)
{
    if (!args->shifts_vertically)
        return true;
    if (channel->part == 0)
        *value = *value * args->value_factor - z * args->shift_factor;
    return isfinite(z);
}

MATH_FN void output_put(const WarpArgs *args, WarpOutput *output, const SourceChannel *channel,
                        Sample sample, double z)
{
    if (sample.density < LEAST_BAND_DENSITY || !shift_vertically(args, channel, z, &sample.value))
        return;
    output->written = true;
    output_blend(args, output, channel, sample);
}

/* GDAL's unmasked loops overwrite the pixel, nodata or not, and round before a shift too. */
MATH_FN void output_overwrite(const WarpArgs *args, const WarpOutput *output,
                              const SourceChannel *channel, double value, double z)
{
    if (args->shifts_vertically)
        value = round_to(channel->type, value);
    if (!shift_vertically(args, channel, z, &value))
        return;
    store_rounded(channel->type, args->destination.raster.samples,
                  output->at + (size_t)channel->band, value);
    if (output->density)
        *output->density = 1;
}

/* `density` is that of the centre source pixel, so output alpha is sampled by nearest. */
MATH_FN void output_end(const WarpArgs *args, PixelType type, const WarpOutput *output,
                        double density)
{
    if (!output->written)
        return;
    if (args->rules.avoids_jointly)
        avoid_nodata_jointly(args, type, output->at);
    if (!output->density || density < 0.0001)
        return;
    if (args->rules.float_overlay)
        *output->density = 1.0F - (1.0F - (float)density) * (1.0F - *output->density);
    else
        *output->density = (float)(1.0 - (1.0 - density) * (1.0 - *output->density));
}
