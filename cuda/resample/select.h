/* Nearest and mode, which pick one of the source's values. */
#pragma once

#include "cuda/resample/cell.h"

MATH_FN void put_source(const ResampleArgs *args, const Cell *cell, size_t index)
{
    const PixelType type = args->source.type;
    if (type == args->rules.work && type == args->output.type)
        copy_sample(pixel_size(type), args->output.samples, output_index(args, cell),
                    args->source.samples, index);
    else
        put_value(args, cell, args->rules.work, load_work(args, index));
}

/* Equal for two pixels of a cell exactly if the mode counts them as one value. */
MATH_FN uint64_t mode_key(const ResampleArgs *args, const Cell *cell, uint32_t position)
{
    const uint32_t width = (uint32_t)cell->column.count;
    const size_t index =
        cell_index(&args->source, cell, (int)(position % width), (int)(position / width));
    if (pixel_is_wide_integer(args->rules.work))
        return ((const uint64_t *)args->source.samples)[index];
    const double value = load_work(args, index) + 0.0; /* -0 becomes 0 */
    if (isnan(value))
        return UINT64_C(0x7ff8) << 48 | (args->rules.nans_are_equal ? 0 : position);
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

MATH_FN ValueCount *count_once(const ResampleArgs *args, const Cell *cell, uint32_t position)
{
    ValueCount *table =
        args->tallies + ((size_t)cell->y * args->piece.width + cell->x) * args->tally_count;
    const uint64_t key = mode_key(args, cell, position);
    unsigned slot = (unsigned)((key ^ key >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
    for (;; slot++) {
        ValueCount *tally = &table[slot & (args->tally_count - 1)];
        if (tally->count == 0)
            tally->first_seen = position;
        else if (mode_key(args, cell, tally->first_seen) != key)
            continue;
        tally->count++;
        return tally;
    }
}

/* Of several values with the highest count, the one that reaches it first wins. */
MATH_FN void put_mode(const ResampleArgs *args, const Cell *cell)
{
    const BandRules *rules = &args->rules;
    const int width = cell->column.count;
    ValueCount best = {0, 0};
    for (int j = 0; j < cell->row.count; j++) {
        for (int i = 0; i < width; i++) {
            if (rules->mode_ignores_mask ? cell_value(args, cell, i, j) == rules->reserved
                                         : !cell_is_valid(args, cell, i, j))
                continue;
            const ValueCount *tally = count_once(args, cell, (uint32_t)(j * width + i));
            if (tally->count > best.count)
                best = *tally;
        }
    }
    const int winner = (int)best.first_seen;
    if (best.count == 0)
        put_bits(args, cell, rules->invalid);
    else
        put_source(args, cell, cell_index(&args->source, cell, winner % width, winner / width));
}
