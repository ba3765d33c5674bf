#include "gdalplugin/ops/pixelfunc/chain/planes.h"

#include "cuda/pixelfunc/pointwise.h"

bool transfer(Lane *lane, const Operand *from, const Target *to, bool repeats_edge)
{
    const TransferArgs args = {*from, *to, repeats_edge};
    return lane_launch(lane, &pixelfunc_transfer, &args, to->raster.window.width,
                       to->raster.window.height);
}

Raster plane_from(Lane *lane, const Operand *from, Window window, bool repeats_edge)
{
    const Target plane = target_of(lane_alloc_raster(lane, window, 1, PIXEL_F64));
    transfer(lane, from, &plane, repeats_edge);
    return plane.raster;
}
