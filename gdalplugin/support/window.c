#include "gdalplugin/support/window.h"

#include "gdalplugin/support/memory.h"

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

bool window_list_add(WindowList *list, Window window)
{
    Window *windows =
        array_with_room(list->windows, sizeof window, &list->capacity, list->count + 1);
    if (!windows)
        return false;
    list->windows = windows;
    windows[list->count++] = window;
    return true;
}

Tiling tiling_part(const Tiling *tiling, Window area)
{
    Tiling part = *tiling;
    part.area = area;
    part.columns = tiles_spanned(area.x - part.origin_x, area.width, part.tile_width);
    part.rows = tiles_spanned(area.y - part.origin_y, area.height, part.tile_height);
    return part;
}

Tiling tiling_make(Window area, int tile_width, int tile_height)
{
    return tiling_part(&(Tiling){.tile_width = tile_width, .tile_height = tile_height}, area);
}

Tiling tiling_moved(const Tiling *tiling, int across, int down)
{
    Tiling moved = *tiling;
    moved.area = window_moved(tiling->area, across, down);
    moved.origin_x += across;
    moved.origin_y += down;
    return moved;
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
    const Window area = window_moved(tiling->area, -tiling->origin_x, -tiling->origin_y);
    const int x = (area.x / tiling->tile_width + index % tiling->columns) * tiling->tile_width;
    const int y = (area.y / tiling->tile_height + index / tiling->columns) * tiling->tile_height;
    const Window tile = {x, y, min_int(tiling->tile_width, area.x + area.width - x),
                         min_int(tiling->tile_height, area.y + area.height - y)};
    return window_moved(window_intersection(tile, area), tiling->origin_x, tiling->origin_y);
}

int tiling_index(const Tiling *tiling, int x, int y)
{
    const Window area = tiling->area;
    const Tiling up_to =
        tiling_part(tiling, (Window){area.x, area.y, x - area.x + 1, y - area.y + 1});
    return (up_to.rows - 1) * tiling->columns + up_to.columns - 1;
}

bool window_list_add_tiles(WindowList *list, const Tiling *tiling)
{
    for (int i = 0; i < tiling_count(tiling); i++)
        if (!window_list_add(list, tiling_tile(tiling, i)))
            return false;
    return true;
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

bool tiling_has_tile(const Tiling *tiling, Window window)
{
    return !window_is_empty(window) && window_holds(tiling->area, window) &&
           window_equal(tiling_tile_at(tiling, window), window);
}

Tiling tiling_around(const Tiling *tiling, Window window)
{
    const Window last = {window.x + window.width - 1, window.y + window.height - 1, 1, 1};
    return tiling_part(tiling,
                       window_union(tiling_tile_at(tiling, window), tiling_tile_at(tiling, last)));
}

bool tiling_keeps_blocks_whole(const Tiling *tiling, Window block)
{
    return window_is_empty(block) ||
           ((tiling->columns == 1 || tiling->tile_width % block.width == 0) &&
            (tiling->rows == 1 || tiling->tile_height % block.height == 0));
}
