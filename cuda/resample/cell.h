/* One output pixel: where its sources lie, how they are read and how it is stored. */
#pragma once

#include "cuda/convert.h"
#include "cuda/resample/resample.h"

typedef enum { CHUNK_PLAIN, CHUNK_MASKED, CHUNK_BLANK } ChunkMask;

typedef struct {
    Taps column, row;
    ChunkMask state;
    int x, y; /* within the piece */
} Cell;

MATH_FN ChunkMask chunk_state(const ResampleArgs *args, int across, int down)
{
    if (!args->chunk_masks)
        return args->mask.samples ? CHUNK_MASKED : CHUNK_PLAIN;
    const unsigned found = args->chunk_masks[(size_t)down * args->chunks_across + across];
    if (found & MASK_VARIES)
        return CHUNK_MASKED;
    return found & MASK_HAS_VALID ? CHUNK_PLAIN : CHUNK_BLANK;
}

MATH_FN Cell cell_at(const ResampleArgs *args, int x, int y)
{
    const Cell cell = {args->columns[x], args->rows[y],
                       chunk_state(args, args->columns[x].chunk, args->rows[y].chunk), x, y};
    return cell;
}

/* Whether stock, taking `step` columns at a time, reaches this one before it runs out of steps. */
MATH_FN bool in_simd_step(const Cell *cell, int step)
{
    return (cell->column.place | (step - 1)) < cell->column.chunk_size;
}

MATH_FN size_t cell_index(const Raster *raster, const Cell *cell, int i, int j)
{
    return raster_index(raster, cell->column.first + i, cell->row.first + j);
}

MATH_FN bool cell_is_valid(const ResampleArgs *args, const Cell *cell, int i, int j)
{
    return cell->state != CHUNK_MASKED ||
           ((const uint8_t *)args->mask.samples)[cell_index(&args->mask, cell, i, j)];
}

/* A source sample as stock holds it. Of the work types only Float32 can lose anything. */
MATH_FN double load_work(const ResampleArgs *args, size_t index)
{
    const double value = load_sample(args->source.type, args->source.samples, index);
    return args->rules.work == PIXEL_F32 ? narrow_to_float(value) : value;
}

MATH_FN double cell_value(const ResampleArgs *args, const Cell *cell, int i, int j)
{
    return load_work(args, cell_index(&args->source, cell, i, j));
}

MATH_FN size_t output_index(const ResampleArgs *args, const Cell *cell)
{
    return raster_index(&args->output, args->piece.x + cell->x, args->piece.y + cell->y);
}

MATH_FN void put_bits(const ResampleArgs *args, const Cell *cell, uint64_t bits)
{
    void *samples = args->output.samples;
    const size_t index = output_index(args, cell);
    switch (pixel_size(args->output.type)) {
    case 1: ((uint8_t *)samples)[index] = (uint8_t)bits; break;
    case 2: ((uint16_t *)samples)[index] = (uint16_t)bits; break;
    case 4: ((uint32_t *)samples)[index] = (uint32_t)bits; break;
    default: ((uint64_t *)samples)[index] = bits; break;
    }
}

/* Stores a value that stock holds as a `held`. */
MATH_FN void put_value(const ResampleArgs *args, const Cell *cell, PixelType held, double value)
{
    const PixelType type = args->output.type;
    if (type == PIXEL_F32 && args->rules.rounds_to_float_max)
        value = (float)value;
    /* Stock saturates only above this value, and its cast wraps. */
    if (type == PIXEL_U64 && held == PIXEL_F64 && value == pixel_highest(type))
        value = 0;
    if (args->rules.uneven_rounding && in_simd_step(cell, 8)) {
        /* Float16 is reached by way of Float32, and the float just below 0.5 does not round up. */
        if (type == PIXEL_F16) {
            store_sample(type, args->output.samples, output_index(args, cell), (float)value);
            return;
        }
        value = value > 0 && value < 0.5 ? 0 : value;
    }
    store_sample(type, args->output.samples, output_index(args, cell),
                 convert_sample(value, held, type));
}
