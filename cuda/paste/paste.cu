#include "cuda/paste/paste.h"

/* CUDA's pow() is within two steps of a double, and the C library's within one. */
#define POWER_ERROR 0x1p-50

MATH_FN void paste_by_table(const PasteArgs *args, size_t from, size_t to)
{
    const bool is_byte = pixel_size(args->from.type) == 1;
    const size_t entry = is_byte ? ((const uint8_t *)args->from.samples)[from]
                                 : ((const uint16_t *)args->from.samples)[from];
    const int size = pixel_size(args->to.type);
    const uint8_t fate =
        ((const uint8_t *)args->table)[((size_t)size << (is_byte ? 8 : 16)) + entry];
    if (fate == SAMPLE_TAKEN)
        copy_sample(size, args->to.samples, to, args->table, entry);
    else if (fate == SAMPLE_UNKNOWN)
        raise_flags(args->flags, PASTE_MET_UNKNOWN);
}

MATH_FN void paste_by_formula(const PasteArgs *args, size_t from, size_t to)
{
    const SampleMap *map = &args->map;
    const double *lut = (const double *)args->table;
    const PixelType type = args->to.type;
    const double value = map_convert(map, load_sample(args->from.type, args->from.samples, from),
                                     args->from.type, map->work_type);
    if (map_skips(map, value))
        return;
    const bool checks = args->flags && map_uses_pow(map);
    const double result = map_result(map, lut, value, type, checks ? 1 - POWER_ERROR : 1);
    if (checks && !isnan(result) && result != map_result(map, lut, value, type, 1 + POWER_ERROR))
        raise_flags(args->flags, PASTE_IS_DOUBTFUL);
    store_sample(type, args->to.samples, to, result);
}

MATH_FN void paste_at(const PasteArgs *args, int x, int y)
{
    x += args->from.window.x;
    y += args->from.window.y;
    const Raster *mask = &args->mask;
    if (mask->samples &&
        convert_sample(load_sample(mask->type, mask->samples,
                                   raster_index(mask, x, y) + (size_t)args->mask_band),
                       mask->type, PIXEL_U8) == 0)
        return;
    const size_t from = raster_index(&args->from, x, y) + (size_t)args->from_band;
    const size_t to = raster_index(&args->to, x, y) + (size_t)args->to_band;
    for (size_t band = 0; band < (size_t)args->bands; band++) {
        if (args->map.kind == MAP_COPY)
            copy_sample(pixel_size(args->to.type), args->to.samples, to + band, args->from.samples,
                        from + band);
        else if (args->map.kind == MAP_TABLE)
            paste_by_table(args, from + band, to + band);
        else
            paste_by_formula(args, from + band, to + band);
    }
}

DEFINE_KERNEL(paste_bands, PasteArgs, paste_at(args, x, y))

MATH_FN void fill_at(const FillArgs *args, int x, int y)
{
    const Raster *raster = &args->raster;
    const size_t first = raster_index(raster, raster->window.x + x, raster->window.y + y);
    for (size_t band = 0; band < (size_t)raster->bands; band++)
        copy_sample(pixel_size(raster->type), raster->samples, first + band, args->pixel, band);
}

DEFINE_KERNEL(paste_background, FillArgs, fill_at(args, x, y))
