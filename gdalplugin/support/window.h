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

static inline Window window_moved(Window window, int across, int down)
{
    return (Window){window.x + across, window.y + down, window.width, window.height};
}

static inline bool windows_meet(Window a, Window b)
{
    return !window_is_empty(window_intersection(a, b));
}

/* A growing list. Starts as zero; `windows` is for free(). */
typedef struct {
    Window *windows;
    int count, capacity;
} WindowList;

/* False if out of memory. */
bool window_list_add(WindowList *list, Window window);

/* Tiles counted from an origin, clipped to `area`. */
typedef struct {
    Window area;
    int tile_width, tile_height;
    int columns, rows;
    int origin_x, origin_y;
} Tiling;

/* From the image's origin, so that the tiles align with its blocks. */
Tiling tiling_make(Window area, int tile_width, int tile_height);

/* The same tiles within `area`, which lies inside theirs. */
Tiling tiling_part(const Tiling *tiling, Window area);

Tiling tiling_moved(const Tiling *tiling, int across, int down);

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

/* Appends every tile. False if out of memory. */
bool window_list_add_tiles(WindowList *list, const Tiling *tiling);

/* Whether the window is exactly one of the tiles. */
bool tiling_has_tile(const Tiling *tiling, Window window);

/* Whether no block of this size is shared by two tiles, each of which would have to decode it. */
bool tiling_keeps_blocks_whole(const Tiling *tiling, Window block);

/* The whole tiles that `window`, which lies in the area, meets. */
Tiling tiling_around(const Tiling *tiling, Window window);

/* The whole tile that holds the first pixel of `window`. */
static inline Window tiling_tile_at(const Tiling *tiling, Window window)
{
    return tiling_tile(tiling, tiling_index(tiling, window.x, window.y));
}

/* The size of the largest tile. */
static inline Window tiling_largest(const Tiling *tiling)
{
    return (Window){0, 0, min_int(tiling->tile_width, tiling->area.width),
                    min_int(tiling->tile_height, tiling->area.height)};
}
