#include "cuda/resample/average.h"
#include "cuda/resample/convolve.h"
#include "cuda/resample/gauss.h"
#include "cuda/resample/mask.h"
#include "cuda/resample/select.h"

/* The methods that need only one pass. */
MATH_FN void resample_cell(const ResampleArgs *args, int x, int y)
{
    const Cell cell = cell_at(args, x, y);
    if (cell.state == CHUNK_BLANK) {
        put_bits(args, &cell, args->rules.blank);
        return;
    }
    switch (args->rules.method) {
    case RESAMPLE_NEAREST: put_source(args, &cell, cell_index(&args->source, &cell, 0, 0)); break;
    case RESAMPLE_MODE: put_mode(args, &cell); break;
    case RESAMPLE_GAUSS: put_gauss(args, &cell); break;
    default: put_average(args, &cell); break;
    }
}

DEFINE_KERNEL(resample_nodata_mask, NodataMaskArgs, mark_nodata(args, x, y))
DEFINE_KERNEL(resample_inspect_mask, InspectArgs, inspect_mask(args, x, y))
DEFINE_KERNEL(resample_filter_lines, ResampleArgs, filter_line(args, x, y))
DEFINE_KERNEL(resample_filter_columns, ResampleArgs, filter_column(args, x, y))
DEFINE_KERNEL(resample_cells, ResampleArgs, resample_cell(args, x, y))
