/* Computes a rectangle of one grid, for the channels that have that grid's layout. */
#pragma once

#include "gdalplugin/ops/resample/input.h"

typedef struct {
    const Input *input;
    const Layout *layout;
    const Grid *grid;
    Window window;
} ResamplePiece;

/* The source pixels that it reads. */
Window piece_source(const ResamplePiece *piece);

/* The back-end memory that it takes if it is computed at one go. */
double piece_bytes(const ResamplePiece *piece);

/* Fills the piece's share of `output`, in smaller parts if the lane's memory calls for that. */
bool piece_compute(const ResamplePiece *piece, Lane *lane, const Raster *output);

/* What a GPU thread takes for a cell of so many source pixels, as cost.h counts. */
double cell_steps(ResampleMethod method, double pixels);
