/* A binomial kernel of 3, 5 or 7 pixels a side. */
#pragma once

#include "cuda/resample/palette.h"

/* Entry k of the row of Pascal's triangle that has `size` entries. */
MATH_FN int binomial(int size, int k)
{
    int value = 1;
    for (int i = 1; i <= k; i++)
        value = value * (size - i) / i;
    return value;
}

MATH_FN void put_gauss(const ResampleArgs *args, const Cell *cell)
{
    Blend blend = {0, 0, 0, 0};
    double sum = 0;
    for (int j = 0; j < cell->row.count; j++) {
        const int row_weight = binomial(args->gauss_size, cell->row.offset + j);
        for (int i = 0; i < cell->column.count; i++) {
            const int weight = row_weight * binomial(args->gauss_size, cell->column.offset + i);
            const double value = cell_value(args, cell, i, j);
            if (args->palette) {
                blend_add(&blend, args, value, weight, false);
            } else if (cell_is_valid(args, cell, i, j)) {
                sum += value * weight;
                blend.weight += weight;
            }
        }
    }
    const PixelType work = args->rules.work;
    if (blend.weight == 0) {
        put_bits(args, cell, args->rules.invalid);
    } else if (args->palette) {
        put_blend(args, cell, &blend, false);
    } else {
        const double mean = sum / (double)blend.weight;
        put_value(args, cell, work, work == PIXEL_F32 ? (float)mean : mean);
    }
}
