#include "gdalplugin/ops/tiles/matrix.h"

/* As GetTileIndices, like the rest of this file. */
#define INDEX_TOLERANCE 1e-3

TileMatrix tile_matrix_of(const TileMatrixLayout *scheme, int tile_size, bool swaps_axes)
{
    TileMatrix matrix;
    for (int axis = 0; axis < 2; axis++) {
        const int size = tile_size > 0 ? tile_size : scheme->tile_size[axis];
        const double pixel = scheme->pixel_size[axis] * ((double)scheme->tile_size[axis] / size);
        matrix.top_left[axis] = scheme->top_left[axis ^ swaps_axes];
        matrix.step[axis] = axis ? -pixel : pixel;
        matrix.tile_size[axis] = size;
        matrix.tiles[axis] = scheme->tiles[axis];
    }
    return matrix;
}

double tile_edge(const TileMatrix *matrix, int axis, int index)
{
    return matrix->top_left[axis] + index * matrix->step[axis] * matrix->tile_size[axis];
}

static int index_at(const TileMatrix *matrix, int axis, double coordinate)
{
    const double tiles =
        (coordinate - matrix->top_left[axis]) / (matrix->step[axis] * matrix->tile_size[axis]);
    return (int)fmin(fmax(floor(tiles + INDEX_TOLERANCE), 0), matrix->tiles[axis] - 1);
}

Window tiles_under(const TileMatrix *matrix, const Ground *ground)
{
    const int x = index_at(matrix, 0, ground->edges[0][0]);
    const int y = index_at(matrix, 1, ground->edges[1][0]);
    return (Window){x, y, index_at(matrix, 0, ground->edges[0][1]) - x + 1,
                    index_at(matrix, 1, ground->edges[1][1]) - y + 1};
}
