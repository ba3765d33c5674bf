/* Averaging the colours that a cell's palette indices stand for. */
#pragma once

#include "cuda/resample/cell.h"

typedef struct {
    int64_t red, green, blue, weight;
} Blend;

/* Transparent entries, and values that are no index, add nothing. */
MATH_FN void blend_add(Blend *blend, const ResampleArgs *args, double index, int weight,
                       bool squared)
{
    if (!(index >= 0 && index < args->palette_size) || !args->palette[(int)index].opaque)
        return;
    const PaletteEntry entry = args->palette[(int)index];
    blend->red += (int64_t)entry.red * (squared ? entry.red : weight);
    blend->green += (int64_t)entry.green * (squared ? entry.green : weight);
    blend->blue += (int64_t)entry.blue * (squared ? entry.blue : weight);
    blend->weight += weight;
}

MATH_FN int blend_channel(int64_t sum, int64_t weight, bool squared)
{
    const int64_t mean = (squared ? sum : sum + weight / 2) / weight;
    return (int)(squared ? sqrt((double)mean) + 0.5 : (double)mean);
}

/* Stores the first of the opaque entries nearest to the blend. */
MATH_FN void put_blend(const ResampleArgs *args, const Cell *cell, const Blend *blend, bool squared)
{
    const int red = blend_channel(blend->red, blend->weight, squared);
    const int green = blend_channel(blend->green, blend->weight, squared);
    const int blue = blend_channel(blend->blue, blend->weight, squared);
    int best = 0;
    int least = INT32_MAX;
    for (int i = 0; i < args->palette_size; i++) {
        const PaletteEntry entry = args->palette[i];
        const int distance = (red - entry.red) * (red - entry.red) +
                             (green - entry.green) * (green - entry.green) +
                             (blue - entry.blue) * (blue - entry.blue);
        if (entry.opaque && distance < least) {
            least = distance;
            best = i;
        }
    }
    put_value(args, cell, PIXEL_F64, best);
}
