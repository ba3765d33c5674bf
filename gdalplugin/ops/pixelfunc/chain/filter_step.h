/* A step that computes each pixel from its neighbours, in one or more passes. */
#pragma once

#include "cuda/pixelfunc/filter.h"
#include "gdalplugin/ops/pixelfunc/chain/chain.h"

enum { LARGEST_WINDOW = 255 };

typedef struct {
    size_t taps; /* their place in the chain's constants */
    int tap_count;
    int across, down; /* how far they reach */
} TapList;

/* Appends the taps of a grid of weights, given row by row; NULL means all 1. A list starts as
 * zero, and nothing else may go into the constants while it grows. */
bool tap_list_add(Chain *chain, TapList *list, const double *weights, int width, int height,
                  bool keeps_zeros);

typedef struct {
    TapList passes[2]; /* a separable filter has two */
    int pass_count;
    int iterations;
    Reduction reduction;
    GapRule gaps;
    bool repeats_edge;  /* otherwise all is NaN beyond the raster */
    bool rounds_passes; /* to Float32 */
} Filter;

bool chain_add_filter(Chain *chain, const Filter *filter, Value input, Storage storage,
                      Value *result);
