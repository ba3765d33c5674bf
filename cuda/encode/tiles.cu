#include "cuda/encode/tiles.h"

#include "cuda/team.h"

enum { ROW_THREADS = 128 };

/* Numbered as in PNG's specification. */
enum { FILTER_NONE, FILTER_SUB, FILTER_UP, FILTER_AVERAGE, FILTER_PAETH, FILTERS };

MATH_FN const uint8_t *tile_row(const TiledRaster *from, int tile, int row)
{
    const Raster *raster = &from->raster;
    const int columns = raster->window.width / from->width;
    return (const uint8_t *)raster->samples +
           (size_t)pixel_size(raster->type) *
               raster_index(raster, raster->window.x + tile % columns * from->width,
                            raster->window.y + tile / columns * from->height + row);
}

MATH_FN void survey_row(const SurveyArgs *args, int row, int tile)
{
    const uint8_t *bytes = tile_row(&args->from, tile, row);
    const int size = pixel_size(args->from.raster.type);
    const int pixel = size * args->from.raster.bands;
    unsigned found = 0;
    EACH (x, args->from.width) {
        for (int i = 0; i < pixel; i++) {
            const unsigned byte = bytes[x * pixel + i];
            found |= byte ? TILE_HAS_DATA : 0;
            if (i >= pixel - size)
                found |= (byte ? TILE_IS_VISIBLE : 0) | (byte < 255 ? TILE_SEES_THROUGH : 0);
        }
    }
    raise_flags(&args->contents[tile], found);
}

typedef struct {
    const uint8_t *own, *above; /* the first row has none above */
    int pixel;                  /* the bytes of one in the raster */
} RowPair;

typedef struct {
    int own, left, above, above_left;
} Neighbours;

MATH_FN Neighbours neighbours_of(const RowPair *rows, int x, int byte)
{
    const int at = x * rows->pixel + byte;
    const Neighbours found = {rows->own[at], x ? rows->own[at - rows->pixel] : 0,
                              rows->above ? rows->above[at] : 0,
                              rows->above && x ? rows->above[at - rows->pixel] : 0};
    return found;
}

MATH_FN int magnitude(int value)
{
    return value < 0 ? -value : value;
}

MATH_FN int paeth_guess(Neighbours near)
{
    const int to_left = magnitude(near.above - near.above_left);
    const int to_above = magnitude(near.left - near.above_left);
    const int to_corner = magnitude(near.left + near.above - 2 * near.above_left);
    if (to_left <= to_above && to_left <= to_corner)
        return near.left;
    return to_above <= to_corner ? near.above : near.above_left;
}

MATH_FN uint8_t filtered(Neighbours near, int filter)
{
    switch (filter) {
    case FILTER_NONE: return (uint8_t)near.own;
    case FILTER_SUB: return (uint8_t)(near.own - near.left);
    case FILTER_UP: return (uint8_t)(near.own - near.above);
    case FILTER_AVERAGE: return (uint8_t)(near.own - (near.left + near.above) / 2);
    default: return (uint8_t)(near.own - paeth_guess(near));
    }
}

typedef struct {
    unsigned costs[FILTERS];
} FilterTeam;

/* The specification's advice: the filter whose bytes, taken as signed, are smallest. */
MATH_FN int choose_filter(FilterTeam *team, const RowPair *rows, int width, int bytes)
{
    unsigned costs[FILTERS] = {0};
    EACH (filter, FILTERS)
        team->costs[filter] = 0;
    team_meet();
    EACH (x, width) {
        for (int byte = 0; byte < bytes; byte++) {
            const Neighbours near = neighbours_of(rows, x, byte);
            UNROLL
            for (int filter = 0; filter < FILTERS; filter++)
                costs[filter] += (unsigned)magnitude((int8_t)filtered(near, filter));
        }
    }
    UNROLL
    for (int filter = 0; filter < FILTERS; filter++)
        team_add(&team->costs[filter], costs[filter]);
    team_meet();
    int best = FILTER_NONE;
    for (int filter = 1; filter < FILTERS; filter++)
        best = team->costs[filter] < team->costs[best] ? filter : best;
    return best;
}

MATH_FN void filter_row(const PngRowsArgs *args, FilterTeam *team, int row, int block)
{
    const TiledRaster *from = &args->from;
    const int size = pixel_size(from->raster.type);
    const int bytes = size * args->bands;
    const int tile = args->tiles[block];
    const RowPair rows = {tile_row(from, tile, row), row ? tile_row(from, tile, row - 1) : NULL,
                          size * from->raster.bands};
    const int filter = choose_filter(team, &rows, from->width, bytes);
    uint8_t *to = args->to.bytes + (size_t)block * args->to.stride +
                  (size_t)row * (size_t)(1 + from->width * bytes);
    ALONE to[0] = (uint8_t)filter;
    /* PNG's samples are big-endian. */
    EACH (x, from->width)
        for (int byte = 0; byte < bytes; byte++)
            to[1 + x * bytes + byte] = filtered(neighbours_of(&rows, x, byte ^ (size - 1)), filter);
}

DEFINE_TEAM_KERNEL(survey_tiles, SurveyArgs, char, ROW_THREADS,
                   ((void)shared, survey_row(args, x, y)))
DEFINE_TEAM_KERNEL(filter_png_rows, PngRowsArgs, FilterTeam, ROW_THREADS,
                   filter_row(args, shared, x, y))
