/* Rectangles of pixels, and their division into tiles. */
#pragma once

#include "cuda/pixel.h"

static inline bool window_is_empty(Window window)
{
    return window.width <= 0 || window.height <= 0;
}

static inline size_t window_pixels(Window window)
{
    return window_is_empty(window) ? 0 : (size_t)window.width * (size_t)window.height;
}

static inline bool window_equal(Window a, Window b)
{
    return a.x == b.x && a.y == b.y && a.width == b.width && a.height == b.height;
}

static inline size_t raster_bytes(const Raster *raster)
{
    return window_pixels(raster->window) * (size_t)raster->bands * (size_t)pixel_size(raster->type);
}

Window window_intersection(Window a, Window b);

static inline bool window_holds(Window outer, Window inner)
{
    return window_equal(window_intersection(outer, inner), inner);
}

static inline Window window_grown(Window window, int across, int down)
{
    return (Window){window.x - across, window.y - down, window.width + 2 * across,
                    window.height + 2 * down};
}

/* The smallest window that holds both; an empty one adds nothing. */
Window window_union(Window a, Window b);

/* Cuts the longer side in two. */
void window_halve(Window window, Window halves[2]);

/* Tiles counted from the image's origin, so that they align with its blocks, clipped to `area`. */
typedef struct {
    Window area;
    int tile_width, tile_height;
    int columns, rows;
} Tiling;

Tiling tiling_make(Window area, int tile_width, int tile_height);

/* Tiles of about `wanted_pixels`, made of whole blocks, and wide before they are high.
 * A block is cut up only if it holds more than `most_pixels`. */
Tiling tiling_of_blocks(Window area, int block_width, int block_height, size_t wanted_pixels,
                        size_t most_pixels);

static inline int tiling_count(const Tiling *tiling)
{
    return tiling->columns * tiling->rows;
}

/* Tiles are numbered row by row. */
Window tiling_tile(const Tiling *tiling, int index);

/* The number of the tile that holds pixel (x, y). */
int tiling_index(const Tiling *tiling, int x, int y);
