/* Warps four neighbouring pixels at a time. */
#include <stdlib.h>

#include "cuda/warp/taps.h"
#include "gdalplugin/backend/avx2/forms.h"
#include "gdalplugin/backend/avx2/warp_samplers.h"

/* The columns whose coordinates are listed at once. */
enum { LISTED_COLUMNS = 256 };

/* With more, a pixel is left to its kernel, which needs no room for them. */
#define MOST_TAP_SAMPLES 0x1p20

typedef enum { FORM_NEAREST, FORM_BILINEAR, FORM_CUBIC, FORM_FILTER } WarpForm;

typedef struct {
    TapAxis axes[2];
    const WarpArgs *args;
    Floats *taps; /* rows of `pitch`, in the order of the source's samples */
    ptrdiff_t pitch;
    ptrdiff_t corners[4]; /* of each pixel's taps, as source_pixel() counts */
} FourPixels;

/* point_at() for `count` pixels from (x, y) of the piece. */
AVX2_FN void list_points(const WarpArgs *args, int x, int y, int count, double *xs, double *ys)
{
    const Coordinates *coordinates = &args->coordinates;
    const int first = args->piece.x + x;
    const int row = args->piece.y + y;
    const Span *last =
        coordinates->spans + coordinates->row_starts[row - coordinates->window.y + 1] - 1;
    int i = 0;
    for (const Span *next = span_at(coordinates, first, row); i < count; next++) {
        const Span span = *next;
        const int end = next < last ? min_int(next[1].column - first, count) : count;
        for (; span.kind == SPAN_LINE && i < end; i++) {
            const Point point = line_point(&span, first + i);
            xs[i] = point.x;
            ys[i] = point.y;
        }
        for (; i < end; i++) {
            const Point point = span_point(&span, coordinates->points, first + i);
            xs[i] = point.x;
            ys[i] = point.y;
        }
    }
}

/* inside_window() */
AVX2_FN Doubles are_inside(const Window *window, Doubles x, Doubles y)
{
    return zero_unless(
        zero_unless(COMPARE(x, GE_OQ, doubles_of(window->x)),
                    COMPARE(y, GE_OQ, doubles_of(window->y))),
        zero_unless(COMPARE(x + 1e-10, LE_OQ, doubles_of(window->x + window->width)),
                    COMPARE(y + 1e-10, LE_OQ, doubles_of(window->y + window->height))));
}

/* For points inside the window. False if a tap lies outside it, or so near the raster's end that a
 * run of four samples would pass that. */
AVX2_FN bool place_taps(WarpForm form, FourPixels *four, Doubles x, Doubles y)
{
    const WarpSource *source = &four->args->source;
    const Window *held = &source->raster.window;
    const Doubles points[2] = {x, y};
    const int origins[2] = {source->window.x, source->window.y};
    const int sizes[2] = {source->window.width, source->window.height};
    Ints firsts[2];
    Ints outside = {0};
    UNROLL
    for (int i = 0; i < 2; i++) {
        TapAxis *axis = &four->axes[i];
        if (form == FORM_NEAREST) {
            firsts[i] = (Ints)_mm256_cvttpd_epi32(points[i] + 1e-10) - origins[i];
        } else {
            axis->position = points[i] - (double)origins[i];
            axis->base = _mm256_floor_pd(axis->position - 0.5);
            firsts[i] = (Ints)_mm256_cvttpd_epi32(axis->base) + axis->first;
        }
        outside |= (firsts[i] < 0) | (firsts[i] > sizes[i] - axis->count);
    }
    if (any_set(outside))
        return false;
    const Ints corners = (firsts[1] - held->y) * held->width + (firsts[0] - held->x);
    UNROLL
    for (int n = 0; n < 4; n++)
        four->corners[n] = corners[n];
    return !any_set(corners > (held->height - four->axes[1].count + 1) * held->width -
                                  four->axes[0].count - 3);
}

/* Whether a plane is 1 under every tap. For a mask, any value but 0 will do. */
AVX2_FN bool plane_is_clear(PixelType type, const FourPixels *four, const void *plane)
{
    const int columns = four->axes[0].count;
    for (int l = 0; l < four->axes[1].count; l++) {
        const ptrdiff_t row = (ptrdiff_t)l * four->args->source.raster.window.width;
        for (int k = 0; k < columns; k += 4) {
            Ints found = {0};
            UNROLL
            for (int n = 0; n < 4; n++) {
                const Floats run = load_run(type, plane, four->corners[n] + row + k);
                found |= type == PIXEL_F32 ? run != 1 : run == 0;
            }
            if (any_set(found & ((Ints){0, 1, 2, 3} < columns - k)))
                return false;
        }
    }
    return true;
}

AVX2_FN void load_taps(PixelType type, const FourPixels *four)
{
    const Raster *raster = &four->args->source.raster;
    const ptrdiff_t line = (ptrdiff_t)raster->window.width * raster->bands;
    ptrdiff_t places[4];
    UNROLL
    for (int n = 0; n < 4; n++)
        places[n] = four->corners[n] * raster->bands;
    for (ptrdiff_t i = 0; i < four->pitch; i += 4) {
        for (int l = 0; l < four->axes[1].count; l++) {
            Floats runs[4];
            load_runs(type, raster->samples, places, l * line + i, runs);
            UNROLL
            for (int k = 0; k < 4; k++)
                four->taps[l * four->pitch + i + k] = runs[k];
        }
    }
}

AVX2_FN TapGrid taps_of_band(const FourPixels *four, int band)
{
    return (TapGrid){four->taps + band, four->args->source.raster.bands, four->pitch};
}

AVX2_FN bool any_tap_is_nodata(PixelType type, const FourPixels *four)
{
    Ints found = {0};
    for (int band = 0; band < four->args->bands; band++) {
        const TapGrid taps = taps_of_band(four, band);
        const double nodata = four->args->nodata[band].source;
        for (int l = 0; l < four->axes[1].count; l++)
            for (int k = 0; k < four->axes[0].count; k++)
                found |= match_nodata(type, taps.first[k * taps.across + l * taps.down], nodata);
    }
    return any_set(found);
}

/* A value that the kernel might move off the destination's nodata. */
AVX2_FN bool any_is_avoided(const WarpArgs *args, int band, Doubles values)
{
    return args->destination.has_nodata &&
           any_holds(COMPARE(values, EQ_OQ, doubles_of(args->nodata[band].avoided)));
}

/* store_rounded(). False if a value is to be avoided. */
AVX2_FN bool store_band(PixelType type, const WarpArgs *args, size_t at, int band, Doubles values)
{
    const Raster *raster = &args->destination.raster;
    if (type == PIXEL_F32)
        values = widen(narrow(values));
    else
        values =
            _mm256_floor_pd(_mm256_min_pd(_mm256_max_pd(values, doubles_of(pixel_lowest(type))),
                                          doubles_of(pixel_highest(type))) +
                            0.5);
    store_each(pixel_size(type), raster->samples, at + (size_t)band, (size_t)raster->bands,
               type == PIXEL_F32 ? (Ints)narrow(values) : (Ints)_mm256_cvttpd_epi32(values));
    return !any_is_avoided(args, band, values);
}

AVX2_FN bool copy_nearest(PixelType type, const FourPixels *four, size_t at)
{
    const WarpArgs *args = four->args;
    const Raster *from = &args->source.raster;
    const Raster *to = &args->destination.raster;
    for (int band = 0; band < args->bands; band++) {
        if (args->destination.has_nodata && any_is_avoided(args, band, widen(four->taps[band])))
            return false;
        UNROLL
        for (int n = 0; n < 4; n++)
            copy_sample(pixel_size(type), to->samples, at + (size_t)(n * to->bands + band),
                        from->samples, (size_t)(four->corners[n] * from->bands + band));
    }
    return true;
}

AVX2_FN bool interpolate(PixelType type, WarpForm form, FourPixels *four, size_t at)
{
    const WarpArgs *args = four->args;
    TapAxis *axes = four->axes;
    const bool in_floats = form == FORM_CUBIC && (type == PIXEL_U8 || type == PIXEL_U16) &&
                           args->unmasked_path && args->rules.float_cubic;
    if (in_floats) {
        Floats products[16];
        weigh_cubic_in_floats(axes, products);
        for (int band = 0; band < args->bands; band++) {
            const TapGrid taps = taps_of_band(four, band);
            if (!store_band(type, args, at, band,
                            four_cubic_in_floats(&taps, products, &args->rules)))
                return false;
        }
        return true;
    }
    UNROLL
    for (int i = 0; i < 2; i++) {
        const Doubles phase = phase_of(&axes[i]);
        if (form == FORM_CUBIC)
            FOUR_CUBIC_WEIGHTS(phase, axes[i].weights);
        if (form == FORM_FILTER)
            weigh_filter(args, &args->axes[i], &axes[i]);
    }
    for (int band = 0; band < args->bands; band++) {
        const TapGrid taps = taps_of_band(four, band);
        const Doubles values = form == FORM_BILINEAR
                                   ? four_bilinear(&taps, axes, args->unmasked_path)
                               : form == FORM_CUBIC ? four_cubic(&taps, axes, args->unmasked_path)
                                                    : four_filtered(args, &taps, axes);
        if (!store_band(type, args, at, band, values))
            return false;
    }
    return true;
}

/* False if the kernel must do them. It then replaces whatever was stored, since nothing blends. */
AVX2_FN bool warp_four(PixelType type, WarpForm form, FourPixels *four, Doubles xs, Doubles ys,
                       int x, int y)
{
    const WarpArgs *args = four->args;
    const WarpSource *source = &args->source;
    const Doubles inside = are_inside(&source->window, xs, ys);
    if (!all_hold(inside))
        return !any_holds(inside);
    if (!place_taps(form, four, xs, ys) ||
        (source->valid && !plane_is_clear(PIXEL_U8, four, source->valid)) ||
        (source->density && !plane_is_clear(PIXEL_F32, four, source->density)))
        return false;
    if (form != FORM_NEAREST || source->taps_check_nodata || args->destination.has_nodata)
        load_taps(type, four);
    if (source->taps_check_nodata && any_tap_is_nodata(type, four))
        return false;
    const size_t at = raster_index(&args->destination.raster, args->piece.x + x, args->piece.y + y);
    if (!(form == FORM_NEAREST ? copy_nearest(type, four, at) : interpolate(type, form, four, at)))
        return false;
    if (args->destination.density) { /* output_overwrite(), or output_end() for a density of 1 */
        float *density = args->destination.density + piece_index(args, x, y);
        _mm_storeu_ps(density, args->unmasked_path && form != FORM_NEAREST
                                   ? floats_of(1)
                                   : 1 - 0 * (1 - load_run(PIXEL_F32, density, 0)));
    }
    return true;
}

AVX2_FN TapAxis tap_axis(WarpForm form, const WarpArgs *args, int axis)
{
    if (form != FORM_FILTER)
        return (TapAxis){.first = -(form == FORM_CUBIC),
                         .count = form == FORM_CUBIC      ? 4
                                  : form == FORM_BILINEAR ? 2
                                                          : 1};
    const int radius = args->axes[axis].radius;
    const int first = (args->unmasked_path || args->method != WARP_BILINEAR) - radius;
    return (TapAxis){.first = first, .count = radius - first + 1};
}

AVX2_FN void warp_row(PixelType type, WarpForm form, FourPixels *four, const Kernel *kernel,
                      const void *launch_args, Window row)
{
    double xs[LISTED_COLUMNS];
    double ys[LISTED_COLUMNS];
    const int end = row.x + row.width;
    int undone = row.x; /* from here to x, the pixels wait for the kernel */
    for (int x = row.x; x + 4 <= end; x += 4) {
        const int i = (x - row.x) % LISTED_COLUMNS;
        if (i == 0)
            list_points(four->args, x, row.y, min_int(LISTED_COLUMNS, end - x), xs, ys);
        if (!warp_four(type, form, four, _mm256_loadu_pd(xs + i), _mm256_loadu_pd(ys + i), x,
                       row.y))
            continue;
        if (undone < x)
            kernel->run_on_host(launch_args, (Window){undone, row.y, x - undone, 1});
        undone = x + 4;
    }
    if (undone < end)
        kernel->run_on_host(launch_args, (Window){undone, row.y, end - undone, 1});
}

AVX2_FN bool warp_items(PixelType type, WarpForm form, const Kernel *kernel,
                        const WarpArgs *launch_args, Window items)
{
    const WarpArgs args = *launch_args; /* which cannot alias the pixels */
    FourPixels four = {{tap_axis(form, &args, 0), tap_axis(form, &args, 1)}, .args = &args};
    const int rows = four.axes[1].count;
    four.pitch = ((ptrdiff_t)four.axes[0].count * args.source.raster.bands + 3) / 4 * 4;
    if (args.shifts_vertically || (double)four.pitch * rows > MOST_TAP_SAMPLES)
        return false;
    const size_t weights = (size_t)four.axes[0].count + (size_t)rows;
    Doubles *room = aligned_alloc(
        sizeof(Doubles), weights * sizeof(Doubles) + (size_t)(four.pitch * rows) * sizeof(Floats));
    if (!room)
        return false;
    four.axes[0].weights = room;
    four.axes[1].weights = room + four.axes[0].count;
    four.taps = (Floats *)(room + weights);
    for (int y = items.y; y < items.y + items.height; y++)
        warp_row(type, form, &four, kernel, launch_args, (Window){items.x, y, items.width, 1});
    free(room);
    return true;
}

static PixelType type_of(const WarpArgs *args)
{
    return args->source.raster.type;
}

AVX2_FORM bool avx2_warp_nearest(const Kernel *kernel, const void *args, Window items)
{
    return ((const WarpArgs *)args)->typed_nearest &&
           WITH_TYPE(type_of(args), warp_items, FORM_NEAREST, kernel, args, items);
}

AVX2_FORM bool avx2_warp_bilinear(const Kernel *kernel, const void *args, Window items)
{
    return WITH_TYPE(type_of(args), warp_items, FORM_BILINEAR, kernel, args, items);
}

AVX2_FORM bool avx2_warp_cubic(const Kernel *kernel, const void *args, Window items)
{
    return WITH_TYPE(type_of(args), warp_items, FORM_CUBIC, kernel, args, items);
}

AVX2_FORM bool avx2_warp_filter(const Kernel *kernel, const void *args, Window items)
{
    return WITH_TYPE(type_of(args), warp_items, FORM_FILTER, kernel, args, items);
}
