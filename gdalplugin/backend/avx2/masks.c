/* The kernels of cuda/warp/masks.cu and cuda/resample/mask.h. */
#include "cuda/resample/resample.h"
#include "cuda/warp/kernels.h"
#include "gdalplugin/backend/avx2/forms.h"
#include "gdalplugin/backend/avx2/vectors.h"

#define EACH_FOUR(items)                                                                           \
    for (int y = (items).y; y < (items).y + (items).height; y++)                                   \
        for (int x = (items).x; x + 4 <= (items).x + (items).width; x += 4)

/* The columns that EACH_FOUR leaves over. */
static bool finish_by_kernel(const Kernel *kernel, const void *args, Window items)
{
    items.x += items.width & ~3;
    items.width &= 3;
    kernel->run_on_host(args, items);
    return true;
}

/* A band of the four pixels from (x, y) of the image on. */
AVX2_FN Floats load_band(PixelType type, const Raster *raster, int x, int y, int band)
{
    const ptrdiff_t step = raster->bands;
    const ptrdiff_t first = (ptrdiff_t)raster_index(raster, x, y) + band;
    if (step == 1)
        return load_run(type, raster->samples, first);
    return load_each(type, raster->samples, (ptrdiff_t[]){0, step, 2 * step, 3 * step}, first);
}

AVX2_FN void store_bytes(void *to, Ints values)
{
    const __m128i words = _mm_packs_epi32((__m128i)values, (__m128i)values);
    _mm_storeu_si32(to, _mm_packus_epi16(words, words));
}

/* ---- Resampling ---- */

AVX2_FN bool mask_nodata(PixelType type, const NodataMaskArgs args, Window items)
{
    const Window window = args.mask.window;
    EACH_FOUR(items)
    {
        const Floats values = load_band(type, &args.source, window.x + x, window.y + y, 0);
        store_bytes((uint8_t *)args.mask.samples +
                        raster_index(&args.mask, window.x + x, window.y + y),
                    ~match_nodata(type, values, args.nodata) & 255);
    }
    return true;
}

AVX2_FORM bool avx2_nodata_mask(const Kernel *kernel, const void *args, Window items)
{
    const NodataMaskArgs *own = args;
    return own->mask.bands == 1 && WITH_TYPE(own->source.type, mask_nodata, *own, items) &&
           finish_by_kernel(kernel, args, items);
}

AVX2_FN unsigned inspect_chunk(const Raster *mask, Extent across, Extent down)
{
    const uint8_t *samples = mask->samples;
    const uint8_t corner = samples[raster_index(mask, across.first, down.first)];
    uint8_t difference = 0;
    for (int y = down.first; y < down.first + down.count && !difference; y++) {
        const uint8_t *row = samples + raster_index(mask, across.first, y);
        for (ptrdiff_t x = 0; x < across.count; x++)
            difference |= row[x * mask->bands] ^ corner;
    }
    return (corner ? MASK_HAS_VALID : 0) | (difference ? MASK_VARIES : 0);
}

/* The host's launches are never divided, so the items are all of the chunks. */
AVX2_FORM bool avx2_inspect_mask(const Kernel *kernel, const void *args, Window items)
{
    (void)kernel;
    const InspectArgs *own = args;
    unsigned *found = own->chunk_masks;
    for (int y = 0; y < items.height / own->strips; y++)
        for (int x = 0; x < own->chunks_across; x++)
            *found++ |= inspect_chunk(&own->mask, own->across[x], own->down[y]);
    return true;
}

/* ---- Warps ---- */

static bool has_type(const AlphaBand *alpha, PixelType type)
{
    return !alpha->raster.samples || alpha->raster.type == type;
}

AVX2_FN Floats load_density(PixelType type, const AlphaBand *alpha, int x, int y)
{
    return load_band(type, &alpha->raster, x, y, alpha->band) * alpha->inverse_max;
}

AVX2_FN bool find_masked(PixelType type, const FindMaskedArgs args, Window items)
{
    const Window window = args.raster.window;
    Ints has_nodata = {0};
    Ints is_translucent = {0};
    Ints is_nan = {0};
    EACH_FOUR(items)
    {
        for (int band = 0; band < args.bands; band++)
            has_nodata |= match_nodata(
                type, load_band(type, &args.raster, window.x + x, window.y + y, band),
                args.is_destination ? args.nodata[band].destination : args.nodata[band].source);
        if (args.alpha.raster.samples) {
            const Floats density = load_density(type, &args.alpha, window.x + x, window.y + y);
            is_translucent |= ~(density >= 1);
            is_nan |= ~((density >= 1) | (density < 1));
        }
    }
    *args.found |= (any_set(has_nodata) ? FOUND_NODATA : 0) |
                   (any_set(is_translucent) ? FOUND_TRANSLUCENT : 0) |
                   (any_set(is_nan) ? FOUND_NAN_ALPHA : 0);
    return true;
}

AVX2_FORM bool avx2_find_masked(const Kernel *kernel, const void *args, Window items)
{
    const FindMaskedArgs *own = args;
    return has_type(&own->alpha, own->raster.type) &&
           WITH_TYPE(own->raster.type, find_masked, *own, items) &&
           finish_by_kernel(kernel, args, items);
}

AVX2_FN bool make_planes(PixelType type, const PlanesArgs args, Window items)
{
    const Window window = args.raster.window;
    EACH_FOUR(items)
    {
        const ptrdiff_t pixel = (ptrdiff_t)y * window.width + x;
        if (args.valid) {
            Ints valid = {0};
            for (int band = 0; band < args.bands && any_set(~valid); band++)
                valid |= ~match_nodata(
                    type, load_band(type, &args.raster, window.x + x, window.y + y, band),
                    args.nodata[band].source);
            store_bytes(args.valid + pixel, valid & 1);
        }
        if (!args.density)
            continue;
        Floats density = floats_of(1);
        if (args.alpha.raster.samples)
            density =
                _mm_min_ps(density, load_density(type, &args.alpha, window.x + x, window.y + y));
        if (args.cutline) {
            const Floats cutline = load_run(PIXEL_F32, args.cutline, pixel);
            density = (Floats)((Ints)(density * cutline) & (cutline != 0));
        }
        _mm_storeu_ps(args.density + pixel, density);
    }
    return true;
}

AVX2_FORM bool avx2_planes(const Kernel *kernel, const void *args, Window items)
{
    const PlanesArgs *own = args;
    return has_type(&own->alpha, own->raster.type) &&
           WITH_TYPE(own->raster.type, make_planes, *own, items) &&
           finish_by_kernel(kernel, args, items);
}

AVX2_FN bool prime_canvas(PixelType type, const CanvasArgs args, Window items)
{
    const Window piece = args.piece;
    EACH_FOUR(items)
    {
        const size_t at = raster_index(&args.raster, piece.x + x, piece.y + y);
        for (int band = 0; args.initial && band < args.bands; band++) {
            int bits = 0;
            copy_sample(pixel_size(type), &bits, 0, args.initial, (size_t)band);
            store_each(pixel_size(type), args.raster.samples, at + (size_t)band,
                       (size_t)args.raster.bands, (Ints)_mm_set1_epi32(bits));
        }
        if (!args.density)
            continue;
        Floats density = floats_of(0);
        if (!args.starts_clear)
            density =
                _mm_min_ps(load_density(type, &args.alpha, piece.x + x, piece.y + y), floats_of(1));
        _mm_storeu_ps(args.density + (ptrdiff_t)y * piece.width + x, density);
    }
    return true;
}

AVX2_FORM bool avx2_prime_canvas(const Kernel *kernel, const void *args, Window items)
{
    const CanvasArgs *own = args;
    return has_type(&own->alpha, own->raster.type) &&
           WITH_TYPE(own->raster.type, prime_canvas, *own, items) &&
           finish_by_kernel(kernel, args, items);
}

AVX2_FN bool store_alpha(PixelType type, const CanvasArgs args, Window items)
{
    const Raster *raster = &args.alpha.raster;
    const Window piece = args.piece;
    EACH_FOUR(items)
    {
        const Floats scaled =
            load_run(PIXEL_F32, args.density, (ptrdiff_t)y * piece.width + x) * args.alpha_scale;
        const __m128i alpha = _mm_min_epi32(
            _mm_max_epi32(_mm_cvttps_epi32(scaled), _mm_set1_epi32((int)pixel_lowest(type))),
            _mm_set1_epi32((int)pixel_highest(type)));
        store_each(pixel_size(type), raster->samples,
                   raster_index(raster, piece.x + x, piece.y + y) + (size_t)args.alpha.band,
                   (size_t)raster->bands, (Ints)alpha);
    }
    return true;
}

AVX2_FORM bool avx2_store_alpha(const Kernel *kernel, const void *args, Window items)
{
    const CanvasArgs *own = args;
    const PixelType type = own->alpha.raster.type;
    return ((type == PIXEL_U8 && store_alpha(PIXEL_U8, *own, items)) ||
            (type == PIXEL_U16 && store_alpha(PIXEL_U16, *own, items))) &&
           finish_by_kernel(kernel, args, items);
}
