#include "gdalplugin/ops/pixelfunc/scan.h"

enum { GROWTH = 3 };

void scan_note(Scan *scan, Window request)
{
    const Window last = scan->last;
    const bool goes_right = request.y == last.y && request.x == last.x + last.width;
    const bool goes_down = request.y == last.y + last.height && request.x <= last.x;
    if (window_is_empty(last) || !(goes_right || goes_down)) {
        *scan = (Scan){.first = request, .last = request};
        return;
    }
    scan->pixels += window_pixels(last);
    scan->last = request;
    if (goes_down) {
        scan->left = request.x;
        scan->right = last.x + last.width;
    }
}

/* As many whole requests as `allowed` holds, and at least one. */
static int times_within(int size, size_t allowed, int room)
{
    const size_t total = allowed - allowed % (size_t)size;
    return max_int(size, total < (size_t)max_int(room, 0) ? (int)total : room);
}

Window scan_ahead(const Scan *scan, Window extent, size_t most_pixels)
{
    const size_t pixels = GROWTH * scan->pixels < most_pixels ? GROWTH * scan->pixels : most_pixels;
    const int right = scan->right ? scan->right : extent.width;
    Window ahead = scan->last;
    if (window_is_empty(ahead))
        return ahead;
    ahead.width = times_within(ahead.width, pixels / (size_t)ahead.height, right - ahead.x);
    if (scan->right && ahead.x == scan->left && ahead.x + ahead.width >= right)
        ahead.height =
            times_within(ahead.height, pixels / (size_t)ahead.width, extent.height - ahead.y);
    return ahead;
}

Window scan_remainder(const Scan *scan, Window extent, Window ahead)
{
    const bool is_whole = scan->first.y == 0 && scan->left == 0 && scan->right == extent.width;
    return is_whole ? (Window){0, ahead.y, extent.width, extent.height - ahead.y} : ahead;
}
