/* `sum` works forwards: each source pixel shares its value among the output pixels under it. */
#include "cuda/warp/output.h"
#include "cuda/warp/quad.h"

/* Without a density plane, the weights only tell that something arrived. */
MATH_FN void add_weight(const WarpSource *source, double *sums, double weight, double density)
{
    if (source->density) {
        add_to(&sums[0], weight);
        add_to(&sums[1], density * weight);
    } else {
        sums[0] = sums[1] = 1;
    }
}

MATH_FN void share_out(const SumArgs *args, int pixel, int x, int y, double weight)
{
    const WarpArgs *warp = &args->warp;
    const WarpSource *source = &warp->source;
    const int channels = warp->bands * parts_of(source->raster.type);
    double *sums = args->sums + piece_index(warp, x, y) * sums_per_pixel(channels);
    add_weight(source, sums, weight, source->density ? source->density[pixel] : 1);
    for (int number = 0; number < channels; number++) {
        const SourceChannel channel = channel_of(warp, source->raster.type, number);
        const Sample tap = masked_tap(source, &channel, pixel);
        double *own = sums + sums_per_pixel(number);
        if (tap.density > LEAST_BAND_DENSITY) {
            add_to(&own[0], tap.value * weight);
            add_weight(source, own + 1, weight, tap.density);
        }
    }
}

MATH_FN double overlap_along(double a, double b, double pixel)
{
    return fmin(fmax(a, b), pixel + 1.0) - fmax(fmin(a, b), pixel);
}

/* The output pixels that a quad touches along one axis, even at a point, within the piece. */
typedef struct {
    int first, end;
    bool inside_one; /* with room to spare */
} Reach;

MATH_FN Reach reach_of(const double corners[4], int piece_offset, int piece_size, int chunk_size)
{
    const double least = fmin(fmin(corners[0], corners[1]), fmin(corners[2], corners[3]));
    const double greatest = fmax(fmax(corners[0], corners[1]), fmax(corners[2], corners[3]));
    Reach reach = {0, 0, floor(least - 1e-6) == floor(greatest + 1e-6)};
    if (least < chunk_size && greatest > 0) {
        reach.first = (int)fmax(ceil(least) - 1, (double)piece_offset);
        reach.end = (int)fmin(floor(greatest) + 1, (double)(piece_offset + piece_size));
    }
    return reach;
}

MATH_FN double share_in(const SumArgs *args, const Quad *quad, int x, int y)
{
    if (!args->upright)
        return overlap_area(quad, x, y) / (quad->area != 0 ? quad->area : quad_area(quad));
    return overlap_along(quad->x[0], quad->x[2], x) * overlap_along(quad->y[0], quad->y[2], y) /
           (fabs(quad->x[2] - quad->x[0]) * fabs(quad->y[2] - quad->y[0]));
}

MATH_FN void spread(const SumArgs *args, const Quad *quad)
{
    const Window *piece = &args->warp.piece;
    const int left = piece->x - args->chunk.x;
    const int top = piece->y - args->chunk.y;
    const Reach across = reach_of(quad->x, left, piece->width, args->chunk.width);
    const Reach down = reach_of(quad->y, top, piece->height, args->chunk.height);
    if (across.first >= across.end || down.first >= down.end ||
        (!args->upright && is_twisted(quad)))
        return;
    const bool whole =
        across.inside_one && down.inside_one && quad->area == 0 && quad_area(quad) > 0;
    const int pixel = source_pixel(&args->warp.source, quad->i, quad->j);
    for (int y = down.first; y < down.end; y++) {
        for (int x = across.first; x < across.end; x++) {
            const double share = whole ? 1 : share_in(args, quad, x, y);
            if (share > 0)
                share_out(args, pixel, x - left, y - top, share);
        }
    }
}

MATH_FN void spread_at(const SumArgs *args, int x, int y)
{
    const WarpSource *source = &args->warp.source;
    Quad quad;
    if (args->quads) {
        quad = args->quads[x];
    } else {
        const int i = args->strip.x + x;
        const int j = args->strip.y + y;
        const int pixel = source_pixel(source, i, j);
        if ((source->valid && !passes(source, pixel, false)) ||
            (source->density && !passes(source, pixel, true)) ||
            !quad_of(&args->warp.coordinates, &source->window, &args->chunk, i, j, &quad))
            return;
        if (is_cut(args, &quad)) {
            append_to_list(args->cut, args->capacity, y * args->strip.width + x);
            return;
        }
    }
    spread(args, &quad);
}

MATH_FN void store_at(const SumArgs *args, int x, int y)
{
    const WarpArgs *warp = &args->warp;
    const PixelType type = warp->destination.raster.type;
    const int channels = warp->bands * parts_of(type);
    const double *sums = args->sums + piece_index(warp, x, y) * sums_per_pixel(channels);
    WarpOutput output = output_begin(warp, x, y);
    for (int number = 0; number < channels; number++) {
        const double *own = sums + sums_per_pixel(number);
        if (own[1] > 0) {
            const SourceChannel channel = channel_of(warp, type, number);
            const Sample sample = {own[0], own[2] / own[1]};
            output_put(warp, &output, &channel, sample, 0);
        }
    }
    output_end(warp, type, &output, sums[1] / sums[0]);
}

DEFINE_KERNEL(warp_sum_spread, SumArgs, spread_at(args, x, y))
DEFINE_KERNEL(warp_sum_store, SumArgs, store_at(args, x, y))
