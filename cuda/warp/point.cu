/* Nearest, and the bilinear and cubic forms that ignore the scale. */
#include "cuda/warp/cubic.h"
#include "cuda/warp/kernels.h"
#include "cuda/warp/output.h"

/* This loop copies samples bit for bit, and counts the pixel as written even if no band was. */
MATH_FN void put_typed_nearest(const WarpArgs *args, WarpOutput *output,
                               const SourceChannel *channel, Sample tap, const Site *site)
{
    const bool opaque = tap.density >= (args->rules.avoids_everywhere ? 0.9999 : 1.0);
    if (tap.density == 0 || !shift_vertically(args, channel, site->z, &tap.value))
        return;
    tap.value = round_to(channel->type, tap.value);
    if (!opaque) {
        output_blend(args, output, channel, tap);
        return;
    }
    void *samples = args->destination.raster.samples;
    const size_t to = output->at + (size_t)channel->band;
    const int from = site->centre * channel->stride + channel->band;
    if (args->shifts_vertically)
        store_sample(channel->type, samples, to, tap.value);
    else
        copy_sample(pixel_size(channel->type), samples, to, args->source.raster.samples,
                    (size_t)from);
    if (args->rules.avoids_everywhere && !args->unmasked_path)
        avoid_nodata(args, channel->type, output->at, channel->band, tap.value);
}

MATH_FN void nearest_at(const WarpArgs *args, int x, int y)
{
    const PixelType type = args->source.raster.type;
    /* Older releases run masked UInt16 through their Int16 loop. */
    const bool as_signed = args->typed_nearest && !args->unmasked_path && type == PIXEL_U16 &&
                           !args->rules.avoids_everywhere;
    Site site;
    if (!locate(args, x, y, &site))
        return;
    WarpOutput output = output_begin(args, x, y);
    for (int number = 0; number < args->bands * parts_of(type); number++) {
        SourceChannel channel = channel_of(args, type, number);
        Sample tap = masked_tap(&args->source, &channel, site.centre);
        if (as_signed) {
            channel.type = PIXEL_I16;
            tap.value = tap_value(&args->source, &channel, site.centre);
        }
        if (args->typed_nearest)
            put_typed_nearest(args, &output, &channel, tap, &site);
        else
            output_put(args, &output, &channel, tap, site.z);
    }
    if (args->typed_nearest)
        output.written = !args->unmasked_path || !args->shifts_vertically || isfinite(site.z);
    output_end(args, type, &output, site.density);
}

MATH_FN void bilinear_at(const WarpArgs *args, PixelType type, int x, int y)
{
    const WarpSource *source = &args->source;
    Site site;
    if (!locate(args, x, y, &site))
        return;
    WarpOutput output = output_begin(args, x, y);
    for (int number = 0; number < args->bands * parts_of(type); number++) {
        const SourceChannel channel = channel_of(args, type, number);
        if (args->unmasked_path)
            output_overwrite(args, &output, &channel,
                             bilinear_unmasked(source, &channel, site.u, site.v), site.z);
        else
            output_put(args, &output, &channel, bilinear_masked(source, &channel, site.u, site.v),
                       site.z);
    }
    output_end(args, type, &output, site.density);
}

MATH_FN void cubic_at(const WarpArgs *args, PixelType type, int x, int y)
{
    const WarpSource *source = &args->source;
    Site site;
    CubicBlock block;
    if (!locate(args, x, y, &site))
        return;
    cubic_block(source, &site, &block);
    WarpOutput output = output_begin(args, x, y);
    if (args->unmasked_path) {
        const bool in_floats = (type == PIXEL_U8 || type == PIXEL_U16) && args->rules.float_cubic;
        for (int band = 0; band < args->bands; band++) {
            const SourceChannel channel = channel_of(args, type, band);
            const double value = !block.inside ? bilinear_unmasked(source, &channel, site.u, site.v)
                                 : in_floats   ? cubic_in_floats(args, &channel, &block, &site)
                                               : cubic_unmasked(source, &channel, &block);
            output_overwrite(args, &output, &channel, value, site.z);
        }
        return;
    }
    for (int number = 0; number < args->bands * parts_of(type); number++) {
        const SourceChannel channel = channel_of(args, type, number);
        output_put(args, &output, &channel, cubic_masked(source, &channel, &block, &site), site.z);
    }
    output_end(args, type, &output, site.density);
}

/* Restates as constants what is_plain() found, so that the compiler drops the other cases. */
MATH_FN void plain_cubic_at(const WarpArgs *args, PixelType type, int bands, int x, int y)
{
    WarpArgs plain = *args;
    plain.bands = plain.source.raster.bands = plain.destination.raster.bands = bands;
    plain.source.density = plain.destination.density = NULL;
    plain.source.on_edge = NULL;
    plain.source.taps_check_valid = plain.shifts_vertically = plain.typed_nearest = false;
    cubic_at(&plain, type, x, y);
}

DEFINE_KERNEL(warp_cubic_3_u8, WarpArgs, plain_cubic_at(args, PIXEL_U8, 3, x, y))
DEFINE_KERNEL(warp_cubic_4_u16, WarpArgs, plain_cubic_at(args, PIXEL_U16, 4, x, y))
DEFINE_KERNEL(warp_nearest, WarpArgs, nearest_at(args, x, y))
DEFINE_FAMILY(warp_bilinear, bilinear_at)
DEFINE_FAMILY(warp_cubic, cubic_at)
