/* Polynomials that stand in for a smooth transformer over small tiles. */
#pragma once

#include "gdalplugin/ops/coordinates/transformer.h"

/* No coordinate from a patch is farther than this from the transformer's, in pixels. */
#define PATCH_TOLERANCE 1e-7

typedef struct {
    Window window;
    bool fits;                             /* otherwise each point must be transformed */
    Point terms[CURVE_TERMS][CURVE_TERMS]; /* Chebyshev coefficients, [in x][in y] */
} Patch;

typedef struct {
    Patch *patches; /* from left to right; the caller frees them */
    int count, capacity;
} Patches;

/* Covers `window`, whose points lie `offset` into their pixels. False if out of memory. */
bool patches_fit(Patches *patches, const Mapping *mapping, Window window, double offset);

/* The series along one row of the patch. */
void patch_row(const Patch *patch, int y, Point terms[CURVE_TERMS]);
