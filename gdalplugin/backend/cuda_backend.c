/* The kernels on a CUDA device. A queue is a stream with a pinned buffer. */
#include <stdlib.h>
#include <sys/mman.h>

#include "gdalplugin/backend/cuda_context.h"
#include "gdalplugin/backend/cuda_driver.h"
#include "gdalplugin/backend/device_pool.h"
#include "gdalplugin/support/fork.h"
#include "gdalplugin/support/system.h"

#define HUGE_PAGE (2 * MIB)
/* What stays allocated between jobs, so that the next small one starts at once. */
#define IDLE_DEVICE_BYTES (256 * MIB)

struct Queue {
    Queue *next;
    void *stream;
    void *event;
    void *staging;
    bool pinned;
    bool entered; /* the context is current on the owner's thread */
    bool busy;    /* work was queued since the last wait */
};

/* Queues are reused, because pinning memory is slow. */
PROCESS_LOCK(idle_lock)
static Queue *idle_queues;

static Queue *open_queue(void)
{
    pthread_mutex_lock(&idle_lock);
    Queue *queue = idle_queues;
    if (queue)
        idle_queues = queue->next;
    pthread_mutex_unlock(&idle_lock);
    return queue ? queue : calloc(1, sizeof *queue);
}

static void close_queue(Queue *queue)
{
    if (queue->entered)
        cuda_leave();
    queue->entered = false;
    pthread_mutex_lock(&idle_lock);
    queue->next = idle_queues;
    idle_queues = queue;
    pthread_mutex_unlock(&idle_lock);
}

/* Huge pages halve the cost of the first touch and of pinning. A forked child must not share
 * pages that the device writes to. */
static void *staging(Queue *queue)
{
    if (queue->staging)
        return queue->staging;
    char *mapping = mmap(NULL, STAGING_BYTES + HUGE_PAGE, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return NULL;
    queue->staging = mapping + (HUGE_PAGE - (uintptr_t)mapping % HUGE_PAGE);
    (void)madvise(queue->staging, STAGING_BYTES, MADV_HUGEPAGE);
    (void)madvise(queue->staging, STAGING_BYTES, MADV_DONTFORK);
    memset(queue->staging, 0, STAGING_BYTES);
    return queue->staging;
}

static const char *enter(Queue *queue)
{
    const char *why = NULL;
    void *created = NULL;
    if (!queue->entered && (why = cuda_enter()))
        return why;
    queue->entered = true;
    if (!queue->stream) {
        if ((why = CUDA_CALL(cuStreamCreate, &created, CUDA_STREAM_NON_BLOCKING)))
            return why;
        queue->stream = created;
    }
    if (!queue->event) {
        /* Sleeping, not spinning, leaves the core to the readers and to other processes. */
        if ((why = CUDA_CALL(cuEventCreate, &created,
                             CUDA_EVENT_BLOCKING_SYNC | CUDA_EVENT_DISABLE_TIMING)))
            return why;
        queue->event = created;
    }
    return NULL;
}

static const char *enter_to_queue_work(Queue *queue)
{
    const char *why = enter(queue);
    queue->busy = queue->busy || !why;
    return why;
}

void *cuda_stream_of(Queue *queue)
{
    return enter_to_queue_work(queue) ? NULL : queue->stream;
}

/* Copies work without pinning too, only more slowly, so a refusal is no failure. */
static void pin_if_staging(Queue *queue, const void *host)
{
    if (queue->pinned || (uintptr_t)host - (uintptr_t)queue->staging >= STAGING_BYTES)
        return;
    (void)cuda.cuMemHostRegister_v2(queue->staging, STAGING_BYTES, 0);
    queue->pinned = true;
}

static const char *allocate(Queue *queue, size_t bytes, size_t cap, void **memory)
{
    const char *why = enter(queue);
    *memory = NULL;
    return why ? why : device_pool_allocate(bytes, cap, memory);
}

static void release(void *memory, size_t bytes)
{
    (void)bytes;
    device_pool_release(memory);
}

static void trim(void)
{
    if (device_pool_bytes() <= IDLE_DEVICE_BYTES || cuda_enter())
        return;
    device_pool_trim(IDLE_DEVICE_BYTES);
    cuda_leave();
}

static const char *upload(Queue *queue, void *to, const void *from, size_t bytes)
{
    const char *why = enter_to_queue_work(queue);
    if (why)
        return why;
    pin_if_staging(queue, from);
    return CUDA_CALL(cuMemcpyHtoDAsync_v2, to, from, bytes, queue->stream);
}

static const char *download(Queue *queue, void *to, const void *from, size_t bytes)
{
    const char *why = enter_to_queue_work(queue);
    if (why)
        return why;
    pin_if_staging(queue, to);
    return CUDA_CALL(cuMemcpyDtoHAsync_v2, to, from, bytes, queue->stream);
}

static const char *copy_rows(Queue *queue, void *to, size_t to_pitch, const void *from,
                             size_t from_pitch, size_t row_bytes, size_t rows)
{
    const CudaCopy2D copy = {
        .from = {.memory_type = CUDA_MEMORY_DEVICE, .device = from, .pitch = from_pitch},
        .to = {.memory_type = CUDA_MEMORY_DEVICE, .device = to, .pitch = to_pitch},
        .row_bytes = row_bytes,
        .rows = rows,
    };
    const char *why = enter_to_queue_work(queue);
    if (why)
        return why;
    /* A driver may refuse pitches that cuMemAllocPitch() did not choose. */
    const int result = cuda.cuMemcpy2DAsync_v2(&copy, queue->stream);
    if (result != CUDA_INVALID_VALUE)
        return cuda_check("cuMemcpy2DAsync_v2", result);
    for (size_t row = 0; row < rows && !why; row++)
        why = CUDA_CALL(cuMemcpyDtoDAsync_v2, (char *)to + row * to_pitch,
                        (const char *)from + row * from_pitch, row_bytes, queue->stream);
    return why;
}

static const char *fill(Queue *queue, void *to, unsigned char value, size_t bytes)
{
    const char *why = enter_to_queue_work(queue);
    return why ? why : CUDA_CALL(cuMemsetD8Async, to, value, bytes, queue->stream);
}

static const char *launch(Queue *queue, Kernel *kernel, const void *args, Window items)
{
    void *function = NULL;
    const char *why = enter_to_queue_work(queue);
    if (why || (why = cuda_function(kernel, &function)))
        return why;
    const unsigned across = (unsigned)((items.width - 1) / kernel->block_width + 1);
    const unsigned down = (unsigned)((items.height - 1) / kernel->block_height + 1);
    void *parameters[] = {(void *)args, &items};
    return CUDA_CALL(cuLaunchKernel, function, across * down, 1, 1, (unsigned)kernel->block_width,
                     (unsigned)kernel->block_height, 1, 0, queue->stream, parameters, NULL);
}

static const char *wait_for(Queue *queue)
{
    if (!queue->busy)
        return NULL;
    queue->busy = false;
    const char *why = CUDA_CALL(cuEventRecord, queue->event, queue->stream);
    if (!why)
        why = CUDA_CALL(cuEventSynchronize, queue->event);
    if (why) /* the memory is about to be reused, so nothing may still be running on it */
        (void)cuda.cuStreamSynchronize(queue->stream);
    return why;
}

Backend cuda_backend = {
    .name = "gpu",
    .is_starting = cuda_is_starting,
    .await_start = cuda_await_start,
    .open_queue = open_queue,
    .close_queue = close_queue,
    .staging = staging,
    .allocate = allocate,
    .release = release,
    .trim = trim,
    .upload = upload,
    .download = download,
    .copy_rows = copy_rows,
    .fill = fill,
    .launch = launch,
    .wait = wait_for,
};
