/* What steps share: moving pixels between rasters, and planes of doubles to work in. */
#pragma once

#include "cuda/pixelfunc/operand.h"
#include "gdalplugin/pipeline/lane.h"

/* Fills the target. Beyond the operand's window it repeats the edge, or gives NaN. */
bool transfer(Lane *lane, const Operand *from, const Target *to, bool repeats_edge);

/* A new plane of `window`, filled in the same way. */
Raster plane_from(Lane *lane, const Operand *from, Window window, bool repeats_edge);

static inline Operand operand_of(Raster raster)
{
    return (Operand){raster, 0, NAN, NAN, 0};
}

static inline Target target_of(Raster raster)
{
    return (Target){raster, 0, false, NAN};
}
