/* Masks from nodata values, and what a mask holds in each chunk. */
#pragma once

#include "cuda/resample/resample.h"

/* GDAL's nodata mask compares all integers exactly, and Float16 as Float32. */
MATH_FN bool is_nodata(PixelType type, double value, double nodata)
{
    if (value == nodata || !pixel_is_float(type))
        return value == nodata;
    return nearly_equals(type == PIXEL_F64 ? PIXEL_F64 : PIXEL_F32, value, nodata);
}

MATH_FN void mark_nodata(const NodataMaskArgs *args, int x, int y)
{
    const Raster *source = &args->source;
    x += args->mask.window.x;
    y += args->mask.window.y;
    const double value = load_sample(source->type, source->samples, raster_index(source, x, y));
    ((uint8_t *)args->mask.samples)[raster_index(&args->mask, x, y)] =
        is_nodata(source->type, value, args->nodata) ? 0 : 255;
}

MATH_FN void inspect_mask(const InspectArgs *args, int x, int y)
{
    const Extent across = args->across[x / args->widest];
    const Extent down = args->down[y / args->strips];
    const int column = x % args->widest;
    const int top = y % args->strips * INSPECTED_ROWS;
    if (column >= across.count)
        return;

    const uint8_t *mask = (const uint8_t *)args->mask.samples;
    const uint8_t corner = mask[raster_index(&args->mask, across.first, down.first)];
    unsigned found = corner ? MASK_HAS_VALID : 0;
    for (int row = top; row < min_int(top + INSPECTED_ROWS, down.count); row++)
        if (mask[raster_index(&args->mask, across.first + column, down.first + row)] != corner)
            found |= MASK_VARIES;
    const size_t chunk = (size_t)(y / args->strips) * args->chunks_across + x / args->widest;
    raise_flags(&args->chunk_masks[chunk], found);
}
