#include "gdalplugin/support/window.h"

Window window_intersection(Window a, Window b)
{
    const int x = max_int(a.x, b.x);
    const int y = max_int(a.y, b.y);
    return (Window){x, y, max_int(0, min_int(a.x + a.width, b.x + b.width) - x),
                    max_int(0, min_int(a.y + a.height, b.y + b.height) - y)};
}

Window window_union(Window a, Window b)
{
    if (window_is_empty(a) || window_is_empty(b))
        return window_is_empty(a) ? b : a;
    const int x = min_int(a.x, b.x);
    const int y = min_int(a.y, b.y);
    return (Window){x, y, max_int(a.x + a.width, b.x + b.width) - x,
                    max_int(a.y + a.height, b.y + b.height) - y};
}

static int tiles_spanned(int offset, int size, int tile)
{
    return size > 0 ? (offset + size - 1) / tile - offset / tile + 1 : 0;
}

Tiling tiling_make(Window area, int tile_width, int tile_height)
{
    return (Tiling){area, tile_width, tile_height, tiles_spanned(area.x, area.width, tile_width),
                    tiles_spanned(area.y, area.height, tile_height)};
}

/* How many blocks to put in a tile so that `spanned` blocks make equal tiles of at most `room`. */
static int blocks_per_tile(int spanned, size_t room)
{
    if (spanned < 1 || room < 1)
        return 1;
    const size_t tiles = ((size_t)spanned + room - 1) / room;
    return (int)(((size_t)spanned + tiles - 1) / tiles);
}

/* Tiles count from the origin: one that is to hold a whole extent must reach from there. */
static int tile_side(int offset, int size, int block, size_t room)
{
    const int spanned = tiles_spanned(offset, size, block);
    const int blocks = (size_t)spanned <= room ? max_int(1, tiles_spanned(0, offset + size, block))
                                               : blocks_per_tile(spanned, room);
    const int64_t side = (int64_t)blocks * block;
    return side < INT32_MAX ? (int)side : INT32_MAX;
}

Tiling tiling_of_blocks(Window area, int block_width, int block_height, size_t wanted_pixels,
                        size_t most_pixels)
{
    size_t width = (size_t)clamp_int(area.width, 1, block_width);
    size_t height = (size_t)clamp_int(area.height, 1, block_height);
    if (wanted_pixels > most_pixels)
        wanted_pixels = most_pixels;
    if (width * height > most_pixels) {
        while (width * height > most_pixels && width * height > 1) {
            if (height > 1 && height * 8 > width)
                height = (height + 1) / 2;
            else
                width = (width + 1) / 2;
        }
        return tiling_make(area, (int)width, (int)height);
    }
    const int tile_width =
        tile_side(area.x, area.width, block_width, wanted_pixels / (width * height));
    width = (size_t)clamp_int(area.width, 1, tile_width);
    return tiling_make(
        area, tile_width,
        tile_side(area.y, area.height, block_height, wanted_pixels / (width * height)));
}

Window tiling_tile(const Tiling *tiling, int index)
{
    const Window area = tiling->area;
    const int x = (area.x / tiling->tile_width + index % tiling->columns) * tiling->tile_width;
    const int y = (area.y / tiling->tile_height + index / tiling->columns) * tiling->tile_height;
    const Window tile = {x, y, min_int(tiling->tile_width, area.x + area.width - x),
                         min_int(tiling->tile_height, area.y + area.height - y)};
    return window_intersection(tile, area);
}

int tiling_index(const Tiling *tiling, int x, int y)
{
    return (y / tiling->tile_height - tiling->area.y / tiling->tile_height) * tiling->columns +
           x / tiling->tile_width - tiling->area.x / tiling->tile_width;
}

void window_halve(Window window, Window halves[2])
{
    halves[0] = halves[1] = window;
    if (window.width >= window.height) {
        halves[0].width /= 2;
        halves[1].x += halves[0].width;
        halves[1].width -= halves[0].width;
    } else {
        halves[0].height /= 2;
        halves[1].y += halves[0].height;
        halves[1].height -= halves[0].height;
    }
}
