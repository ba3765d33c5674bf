/* Haralick's features of the grey-level co-occurrence matrices of a sliding window. */
#pragma once

#include "cuda/pixelfunc/operand.h"

/* Fills `levels`, of PIXEL_I16, with grey levels: -1 for NaN and beyond the operand's window. */
typedef struct {
    Operand from;
    Raster levels;
    double low, range;
    int level_count;
} QuantiseArgs;

DECLARE_KERNEL(pixelfunc_quantise)

typedef enum {
    TEXTURE_ASM,
    TEXTURE_ENTROPY,
    TEXTURE_IDM,
    TEXTURE_CONTRAST,
    TEXTURE_DISSIMILARITY,
    TEXTURE_CORRELATION,
    TEXTURE_FEATURE_COUNT
} TextureFeature;

/* The tables are in fixed point, so that sums do not depend on where a window began to slide. */
#define TEXTURE_UNIT 0x1p40

/* An item is `run` pixels of one column of `features`. */
typedef struct {
    Raster levels;
    Raster features; /* PIXEL_F64 */
    TextureFeature feature_of_band[TEXTURE_FEATURE_COUNT];
    int radius, distance;
    int first_direction, direction_count; /* in steps of 45 degrees */
    bool partial;
    int run;

    const int64_t *c_log_c;   /* c log2 c, up to twice the number of pairs in a window */
    const int64_t *closeness; /* 1 / (1 + d * d) for each difference of levels */

    /* For each item, a table that counts pairs of levels; NULL if no feature needs it. */
    uint32_t *tables;
    size_t table_stride; /* 0 where items run one after another */
    unsigned slots;
    bool hashed; /* there are more pairs of levels than slots, which are then a power of two */
} TextureArgs;

DECLARE_KERNEL(pixelfunc_texture)
