#include "gdalplugin/pipeline/lane_state.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "gdalplugin/backend/avx2/forms.h"
#include "gdalplugin/backend/caches.h"
#include "gdalplugin/support/memory.h"
#include "gdalplugin/support/system.h"
#include "gdalplugin/support/window.h"

/* Other lanes free their memory within moments, unless they too are waiting for more. */
#define MEMORY_PATIENCE_SECONDS 1.0
/* A job that waited in vain is often one of many that a job around it leaves no room for. So for a
 * time, such jobs do not wait. */
#define IMPATIENT_SECONDS 20.0

void lane_open(Lane *lane, Job *job, int index)
{
    *lane =
        (Lane){.job = job, .backend = job->backend ? job->backend : &host_backend, .index = index};
    lane->queue = lane->backend->open_queue();
    if (!lane->queue)
        lane_fail(lane, OUT_OF_HOST_MEMORY);
    else if (lane->backend->is_starting()) /* idle time, so take the buffer's page faults now */
        lane->pinned = lane->backend->staging(lane->queue);
}

void lane_close(Lane *lane)
{
    if (lane->queue) {
        lane_release(lane, 0);
        lane->backend->close_queue(lane->queue);
    }
    for (int i = 0; i < MAX_LANE_LOCALS && lane->locals[i].state; i++) {
        lane->locals[i].close(lane->locals[i].state);
        free(lane->locals[i].state);
    }
    free(lane->blocks);
    free(lane->unpinned);
}

Job *lane_job(const Lane *lane)
{
    return lane->job;
}

bool lane_is_on_host(const Lane *lane)
{
    return lane->backend == &host_backend;
}

int lane_index(const Lane *lane)
{
    return lane->index;
}

void *lane_local(Lane *lane, size_t bytes, void (*close)(void *state))
{
    for (int i = 0; i < MAX_LANE_LOCALS; i++) {
        if (!lane->locals[i].state) {
            lane->locals[i].state = calloc(1, bytes);
            lane->locals[i].close = close;
        }
        if (lane->locals[i].close == close)
            return lane->locals[i].state;
    }
    return NULL;
}

bool lane_ok(const Lane *lane)
{
    return !lane->failure[0];
}

const char *lane_failure(const Lane *lane)
{
    return lane->failure;
}

bool lane_fail(Lane *lane, const char *format, ...)
{
    if (lane_ok(lane)) {
        va_list arguments;
        va_start(arguments, format);
        (void)vsnprintf(lane->failure, sizeof lane->failure, format, arguments);
        va_end(arguments);
    }
    return false;
}

static bool succeeded(Lane *lane, const char *why)
{
    return why ? lane_fail(lane, "%s", why) : lane_ok(lane);
}

static bool ready(Lane *lane)
{
    if (!lane->started && lane_ok(lane)) {
        const bool waits = lane->backend->is_starting();
        lane->started = succeeded(lane, lane->backend->await_start());
        if (waits)
            lane->job->line.nanoseconds[STAGE_START] =
                (uint64_t)((seconds_now() - lane->job->began) * 1e9);
    }
    return lane_ok(lane);
}

void *lane_try_alloc(Lane *lane, size_t bytes)
{
    void *memory = NULL;
    if (ready(lane))
        succeeded(lane,
                  lane->backend->allocate(lane->queue, bytes, lane->job->options.memory, &memory));
    return memory;
}

static void *allocate_patiently(Lane *lane, size_t bytes)
{
    const size_t cap = lane->job->options.memory;
    void *memory = lane_try_alloc(lane, bytes);
    static _Atomic double impatient_until;
    const double began = memory ? 0 : seconds_now();
    const bool is_nested = lane->job->is_nested;
    const bool waits = !is_nested || began >= impatient_until;
    while (!memory && lane_ok(lane) && bytes <= cap) {
        if (!caches_give_way(lane->backend)) {
            if (!waits || seconds_now() > began + MEMORY_PATIENCE_SECONDS)
                break;
            usleep(1000);
        }
        memory = lane_try_alloc(lane, bytes);
    }
    if (!memory && waits && lane_ok(lane) && bytes <= cap && is_nested)
        impatient_until = seconds_now() + IMPATIENT_SECONDS;
    if (!memory)
        lane_fail(lane, "out of %s memory for %zu bytes, with a cap of %zu", lane->backend->name,
                  bytes, cap);
    return memory;
}

void *lane_alloc(Lane *lane, size_t bytes)
{
    LaneBlock *blocks =
        array_with_room(lane->blocks, sizeof *blocks, &lane->block_capacity, lane->block_count + 1);
    if (!blocks) {
        lane_fail(lane, OUT_OF_HOST_MEMORY);
        return NULL;
    }
    lane->blocks = blocks;
    bytes += bytes == 0;
    void *memory = allocate_patiently(lane, bytes);
    if (memory)
        lane->blocks[lane->block_count++] = (LaneBlock){memory, bytes};
    return memory;
}

Raster lane_alloc_raster(Lane *lane, Window window, int bands, PixelType type)
{
    Raster raster = {NULL, window, bands, type};
    raster.samples = lane_alloc(lane, raster_bytes(&raster));
    return raster;
}

int lane_mark(const Lane *lane)
{
    return lane->block_count;
}

void lane_release(Lane *lane, int mark)
{
    lane_wait(lane);
    while (lane->block_count > mark) {
        const LaneBlock *block = &lane->blocks[--lane->block_count];
        lane->backend->release(block->memory, block->bytes);
    }
}

void *lane_alloc_kept(Lane *lane, size_t bytes)
{
    bytes += bytes == 0;
    void *memory = allocate_patiently(lane, bytes);
    if (memory && !job_keep(lane->job, memory, bytes)) {
        lane->backend->release(memory, bytes);
        lane_fail(lane, OUT_OF_HOST_MEMORY);
        return NULL;
    }
    return memory;
}

void *lane_staging(Lane *lane, size_t bytes)
{
    if (!lane_ok(lane))
        return NULL;
    if (bytes <= STAGING_BYTES && (lane->pinned = lane->backend->staging(lane->queue)))
        return lane->pinned;
    if (bytes > lane->unpinned_bytes || !lane->unpinned) {
        free(lane->unpinned);
        lane->unpinned = bytes_unset(bytes);
        lane->unpinned_bytes = bytes;
    }
    if (!lane->unpinned)
        lane_fail(lane, OUT_OF_HOST_MEMORY);
    return lane->unpinned;
}

bool lane_upload(Lane *lane, void *to, const void *from, size_t bytes)
{
    if (!ready(lane) || bytes == 0)
        return lane_ok(lane);
    lane->job->line.bytes_up += bytes;
    succeeded(lane, lane->backend->upload(lane->queue, to, from, bytes));
    /* From pageable memory the driver takes its own copy before it returns. */
    if (lane->pinned && (uintptr_t)from - (uintptr_t)lane->pinned < STAGING_BYTES)
        succeeded(lane, lane->backend->wait(lane->queue));
    return lane_ok(lane);
}

bool lane_download(Lane *lane, void *to, const void *from, size_t bytes)
{
    if (!ready(lane) || bytes == 0)
        return lane_ok(lane);
    lane->job->line.bytes_down += bytes;
    /* A copy to pageable memory would spin, inside the driver, until the kernels before it end. */
    if (!lane->pinned || (uintptr_t)to - (uintptr_t)lane->pinned >= STAGING_BYTES)
        lane_wait(lane);
    if (lane_ok(lane))
        succeeded(lane, lane->backend->download(lane->queue, to, from, bytes));
    return lane_wait(lane);
}

void *lane_send(Lane *lane, const void *from, size_t bytes)
{
    void *memory = lane_alloc(lane, bytes);
    return lane_upload(lane, memory, from, bytes) ? memory : NULL;
}

bool lane_fill(Lane *lane, void *to, unsigned char value, size_t bytes)
{
    return ready(lane) &&
           (bytes == 0 || succeeded(lane, lane->backend->fill(lane->queue, to, value, bytes)));
}

bool lane_copy(Lane *lane, const Raster *to, const Raster *from)
{
    const Window shared = window_intersection(to->window, from->window);
    if (!ready(lane) || window_is_empty(shared))
        return lane_ok(lane);
    const size_t sample = (size_t)pixel_size(to->type);
    const size_t pixel = sample * (size_t)to->bands;
    char *first_to = (char *)to->samples + raster_index(to, shared.x, shared.y) * sample;
    char *first_from = (char *)from->samples + raster_index(from, shared.x, shared.y) * sample;
    return succeeded(
        lane, lane->backend->copy_rows(lane->queue, first_to, pixel * (size_t)to->window.width,
                                       first_from, pixel * (size_t)from->window.width,
                                       pixel * (size_t)shared.width, (size_t)shared.height));
}

static bool launch(Lane *lane, Kernel *kernel, const void *args, Window items)
{
    if (!ready(lane) || window_is_empty(items))
        return lane_ok(lane);
    const double began = seconds_now();
    if (lane_is_on_host(lane) && lane->job->options.uses_avx2 && avx2_launch(kernel, args, items))
        job_count(lane->job, "avx2_launches", 1);
    else
        succeeded(lane, lane->backend->launch(lane->queue, kernel, args, items));
    job_add_time(lane->job, STAGE_KERNEL, began);
    return lane_ok(lane);
}

bool lane_launch(Lane *lane, Kernel *kernel, const void *args, int width, int height)
{
    return launch(lane, kernel, args, (Window){0, 0, width, height});
}

bool lane_launch_teams(Lane *lane, Kernel *kernel, const void *args, int width, int height)
{
    return lane_launch(lane, kernel, args, width * kernel->block_width, height);
}

bool lane_launch_steps(Lane *lane, Kernel *kernel, const void *args, int width, int height,
                       double steps)
{
    const Window items = {0, 0, width, height};
    if (!ready(lane) || lane_is_on_host(lane) || window_is_empty(items))
        return launch(lane, kernel, args, items);
    if (thread_is_too_long(steps))
        return lane_fail(lane, THREAD_TOO_LONG);
    const double most = threads_per_launch(steps);
    if ((double)window_pixels(items) <= most)
        return launch(lane, kernel, args, items);
    const Tiling parts =
        tiling_of_blocks(items, kernel->block_width, kernel->block_height, (size_t)most, SIZE_MAX);
    job_count(lane->job, "divided_launches", 1);
    for (int i = 0; i < tiling_count(&parts); i++)
        if (!launch(lane, kernel, args, tiling_tile(&parts, i)) || !lane_wait(lane))
            return false;
    return true;
}

bool lane_decode_jpeg2000(Lane *lane, Nvjpeg2kDecoder *decoder, const Jpeg2000Tile *tile,
                          const Raster *to)
{
    void *stream = ready(lane) ? cuda_stream_of(lane->queue) : NULL;
    const bool queued =
        stream && nvjpeg2k_decode(decoder, stream, lane->job->options.memory, tile, to);
    return lane_wait(lane) && queued;
}

/* A failed lane waits too: what it queued before may still be using memory. */
bool lane_wait(Lane *lane)
{
    if (!lane->started)
        return lane_ok(lane);
    const double began = seconds_now();
    succeeded(lane, lane->backend->wait(lane->queue));
    job_add_time(lane->job, STAGE_KERNEL, began);
    if (!job_keeps_pace(lane->job, began))
        lane_fail(lane, "the GPU is taking far longer than stock would");
    return lane_ok(lane);
}
