#include "gdalplugin/engine/look_ahead.h"

/* An unknown caller gets this many times what it has asked for, so one that stops wastes little. */
enum { GROWTH = 3 };

void look_ahead_drop(LookAhead *ahead)
{
    if (ahead->held.data)
        host_budget_give_back(host_buffer_bytes(&ahead->held));
    free(ahead->held.data);
    ahead->held = (HostBuffer){0};
}

static void note_request(LookAhead *ahead, Window request)
{
    const Window last = ahead->last;
    const bool goes_right = request.y == last.y && request.x == last.x + last.width;
    const bool goes_down = request.y == last.y + last.height && request.x <= last.x;
    ahead->last = request;
    if (window_is_empty(last) || !(goes_right || goes_down)) {
        ahead->first = request;
        ahead->pixels = 0;
        ahead->left = ahead->right = 0;
        return;
    }
    ahead->pixels += window_pixels(last);
    if (goes_down) {
        ahead->left = request.x;
        ahead->right = last.x + last.width;
    }
    if (ahead->is_of_whole && ahead->first.x == 0 && ahead->first.y == 0)
        ahead->expected = tiling_make(ahead->extent, ahead->first.width, ahead->first.height);
}

/* As many whole requests as `allowed` holds, and at least one. */
static int times_within(int size, size_t allowed, int room)
{
    const size_t total = allowed - allowed % (size_t)size;
    return max_int(size, total < (size_t)max_int(room, 0) ? (int)total : room);
}

/* The request and those that will follow it, or are likely to; and all that is left of the scan. */
static Tiling foresee(const LookAhead *ahead, Window request, size_t most_pixels, Window *rest)
{
    const Window all = ahead->expected.area;
    if (tiling_has_tile(&ahead->expected, request)) {
        *rest = (Window){all.x, request.y, all.width, all.y + all.height - request.y};
        Window rows = *rest;
        rows.height = times_within(request.height, most_pixels / (size_t)all.width, rows.height);
        return tiling_part(&ahead->expected, window_pixels(rows) <= most_pixels ? rows : request);
    }
    const Window extent = ahead->extent;
    const size_t pixels =
        GROWTH * ahead->pixels < most_pixels ? GROWTH * ahead->pixels : most_pixels;
    const int right = ahead->right ? ahead->right : extent.width;
    Window area = request;
    area.width = times_within(area.width, pixels / (size_t)area.height, right - area.x);
    if (ahead->right && area.x == ahead->left && area.x + area.width >= right)
        area.height =
            times_within(area.height, pixels / (size_t)area.width, extent.height - area.y);
    const bool is_whole = ahead->first.y == 0 && ahead->left == 0 && ahead->right == extent.width;
    *rest = is_whole ? (Window){0, area.y, extent.width, extent.height - area.y} : area;
    const Tiling windows =
        tiling_make((Window){0, 0, area.width, area.height}, request.width, request.height);
    return tiling_moved(&windows, area.x, area.y);
}

static bool serve_held(LookAhead *ahead, const Offer *offer)
{
    const Window asked = offer->buffer->area;
    const Window held = ahead->held.area;
    if (!ahead->held.data || !(ahead->any_window ? window_holds(held, asked)
                                                 : tiling_has_tile(&ahead->held_windows, asked)))
        return false;
    host_buffer_copy(offer->buffer, &ahead->held);
    if (asked.x + asked.width == held.x + held.width &&
        asked.y + asked.height == held.y + held.height && ahead->any_window)
        look_ahead_drop(ahead);
    if (offer->progress.function && offer->progress.scale == 0)
        offer->progress.function(1, "", offer->progress.arg);
    return true;
}

static CPLErr leave_unread(Offer *offer, GDALProgressFunc progress, void *arg)
{
    (void)offer, (void)progress, (void)arg;
    return CE_None;
}

/* Fails only with an error that the request would not meet again. */
static CPLErr compute_ahead(LookAhead *ahead, const Offer *offer, Tiling windows, Window rest)
{
    HostBuffer held =
        host_buffer_packed(NULL, windows.area, offer->buffer->bands, offer->buffer->type);
    if (!host_budget_take(host_buffer_bytes(&held)))
        return CE_None;
    held.data = malloc(host_buffer_bytes(&held));
    if (!held.data) {
        host_budget_give_back(host_buffer_bytes(&held));
        return CE_None;
    }
    ahead->held = held;
    ahead->held_windows = windows;
    Offer wider = *offer;
    wider.buffer = &held;
    wider.windows = &windows;
    wider.pixels = window_pixels(windows.area);
    wider.repeats = fmax(offer->repeats * (double)offer->pixels, (double)window_pixels(rest)) /
                    (double)wider.pixels;
    wider.progress = (Progress){0};
    wider.by_stock = leave_unread;
    wider.is_unasked = true;
    const CPLErr result = offer_run(&wider);
    if (wider.was_done)
        return result;
    look_ahead_drop(ahead);
    /* Judging the parts too would count the same missed gain again and again. */
    if (!offer->only_plugin) {
        ahead->declined = windows.area;
        ahead->was_judged = wider.was_judged;
    } else {
        ahead->pixels = 0;
    }
    return result;
}

CPLErr look_ahead_serve(LookAhead *ahead, Offer *offer)
{
    const Window asked = offer->buffer->area;
    if (window_is_empty(asked) || call_state(CALL_DRY_RUN) ||
        (call_is_active(CALL_STOCK) && !offer->only_plugin))
        return offer_run(offer);
    note_request(ahead, asked);
    if (serve_held(ahead, offer))
        return CE_None;
    if (!window_holds(ahead->declined, asked)) {
        look_ahead_drop(ahead);
        Window rest;
        const size_t pixel = (size_t)offer->buffer->bands * (size_t)pixel_size(offer->buffer->type);
        const Tiling windows = foresee(ahead, asked, ahead->most_bytes / pixel, &rest);
        /* Stock is asked for each window by itself, so that is what is compared. */
        if (tiling_count(&windows) > 1 && !options_read().verify &&
            compute_ahead(ahead, offer, windows, rest) != CE_None)
            return CE_Failure;
    }
    if (serve_held(ahead, offer))
        return CE_None;
    if (!window_holds(ahead->declined, asked))
        return offer_run(offer);
    offer->was_judged = ahead->was_judged;
    return offer_hand_back(offer);
}
