/* The kernels around the resampling: masks, the initial canvas, alpha, and doubtful points. */
#include "cuda/warp/taps.h"
#include "cuda/warp/kernels.h"

MATH_FN float alpha_density(const AlphaBand *alpha, int x, int y)
{
    const Raster *raster = &alpha->raster;
    const size_t index =
        (raster_index(raster, x, y) + (size_t)alpha->band) * (size_t)parts_of(raster->type);
    return (float)load_sample(pixel_component(raster->type), raster->samples, index) *
           alpha->inverse_max;
}

MATH_FN void find_masked_at(const FindMaskedArgs *args, int x, int y)
{
    x += args->raster.window.x;
    y += args->raster.window.y;
    unsigned found = 0;
    for (int band = 0; band < args->bands; band++) {
        const BandNodata *nodata = &args->nodata[band];
        if (raster_has_nodata(&args->raster, raster_index(&args->raster, x, y), band,
                              args->is_destination ? nodata->destination : nodata->source))
            found |= FOUND_NODATA;
    }
    const float density = args->alpha.raster.samples ? alpha_density(&args->alpha, x, y) : 1;
    if (!(density >= 1))
        found |= FOUND_TRANSLUCENT | (isnan(density) ? FOUND_NAN_ALPHA : 0);
    if (found)
        raise_flags(args->found, found);
}

MATH_FN void planes_at(const PlanesArgs *args, int x, int y)
{
    const size_t pixel = (size_t)y * (size_t)args->raster.window.width + (size_t)x;
    x += args->raster.window.x;
    y += args->raster.window.y;
    if (args->valid) {
        bool valid = false;
        for (int band = 0; band < args->bands && !valid; band++)
            valid = !raster_has_nodata(&args->raster, raster_index(&args->raster, x, y), band,
                                       args->nodata[band].source);
        args->valid[pixel] = valid;
    }
    if (args->density) {
        float density = args->alpha.raster.samples ? alpha_density(&args->alpha, x, y) : 1;
        density = density >= 1 ? 1 : density;
        if (args->cutline)
            density = args->cutline[pixel] == 0 ? 0 : density * args->cutline[pixel];
        args->density[pixel] = density;
    }
}

MATH_FN bool borders_mask(const WarpSource *source, int x, int y, bool by_density)
{
    const int width = source->raster.window.width;
    const int pixel = y * width + x;
    return !passes(source, pixel, by_density) &&
           ((x + 1 < width && passes(source, pixel + 1, by_density)) ||
            (x > 0 && passes(source, pixel - 1, by_density)) ||
            (y + 1 < source->raster.window.height && passes(source, pixel + width, by_density)) ||
            (y > 0 && passes(source, pixel - width, by_density)));
}

MATH_FN void mark_edge_at(const EdgeArgs *args, int x, int y)
{
    const WarpSource *source = &args->source;
    args->marks[y * source->raster.window.width + x] =
        (source->valid && borders_mask(source, x, y, false)) ||
        (source->density && borders_mask(source, x, y, true));
}

MATH_FN void prime_canvas_at(const CanvasArgs *args, int x, int y)
{
    const size_t pixel = (size_t)y * (size_t)args->piece.width + (size_t)x;
    x += args->piece.x;
    y += args->piece.y;
    const size_t at = raster_index(&args->raster, x, y);
    for (int band = 0; args->initial && band < args->bands; band++)
        copy_sample(pixel_size(args->raster.type), args->raster.samples, at + (size_t)band,
                    args->initial, (size_t)band);
    if (args->density) {
        const float density = args->starts_clear ? 0 : alpha_density(&args->alpha, x, y);
        args->density[pixel] = density < 1 ? density : 1;
    }
}

MATH_FN void store_alpha_at(const CanvasArgs *args, int x, int y)
{
    const Raster *raster = &args->alpha.raster;
    const PixelType type = pixel_component(raster->type);
    const size_t parts = (size_t)parts_of(raster->type);
    const size_t at = raster_index(raster, args->piece.x + x, args->piece.y + y);
    const size_t index = (at + (size_t)args->alpha.band) * parts;
    const float density = args->density[(size_t)y * (size_t)args->piece.width + (size_t)x];
    /* GDALWarpDstAlphaMasker goes by way of an int, for which x86 gives INT_MIN if out of range. */
    const float scaled = density * args->alpha_scale;
    const double alpha = fabsf(scaled) < 0x1p31F ? (double)truncf(scaled) : INT32_MIN;
    store_sample(type, raster->samples, index,
                 fmin(fmax(alpha, pixel_lowest(type)), pixel_highest(type)));
    if (parts == 2)
        store_sample(type, raster->samples, index + 1, 0);
}

MATH_FN bool near_boundary(const BoundaryArgs *args, double position)
{
    const double steps = (position - args->offset) / args->period;
    return fabs(steps - rint(steps)) * args->period < args->tolerance;
}

MATH_FN void find_boundary_at(const BoundaryArgs *args, int x, int y)
{
    const Coordinates *coordinates = &args->coordinates;
    const int column = coordinates->window.x + x;
    const Span *span = span_at(coordinates, column, coordinates->window.y + y);
    if (args->curves_only && span->kind != SPAN_CURVE)
        return;
    const Point point = span_point(span, coordinates->points, column);
    if (near_boundary(args, point.x) || near_boundary(args, point.y))
        append_to_list(args->found, args->capacity, y * coordinates->window.width + x);
}

DEFINE_KERNEL(warp_find_masked, FindMaskedArgs, find_masked_at(args, x, y))
DEFINE_KERNEL(warp_planes, PlanesArgs, planes_at(args, x, y))
DEFINE_KERNEL(warp_mark_edges, EdgeArgs, mark_edge_at(args, x, y))
DEFINE_KERNEL(warp_prime_canvas, CanvasArgs, prime_canvas_at(args, x, y))
DEFINE_KERNEL(warp_store_alpha, CanvasArgs, store_alpha_at(args, x, y))
DEFINE_KERNEL(warp_find_boundaries, BoundaryArgs, find_boundary_at(args, x, y))
