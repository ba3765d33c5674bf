/* The kernels as plain C, on the lane's own thread. Nothing here is asynchronous. */
#include <stdatomic.h>

#include "gdalplugin/backend/backend.h"
#include "gdalplugin/backend/host_pool.h"

static _Atomic size_t allocated_bytes;

static bool is_starting(void)
{
    return false;
}

static const char *await_start(void)
{
    return NULL;
}

static Queue *open_queue(void)
{
    return (Queue *)&host_backend; /* never dereferenced: there is no state to keep */
}

static void close_queue(Queue *queue)
{
    (void)queue;
}

static void *staging(Queue *queue)
{
    (void)queue;
    return NULL;
}

static const char *allocate(Queue *queue, size_t bytes, size_t cap, void **memory)
{
    (void)queue;
    const bool has_room = atomic_fetch_add(&allocated_bytes, bytes) + bytes <= cap;
    *memory = has_room ? host_pool_allocate(bytes) : NULL;
    if (!*memory)
        allocated_bytes -= bytes;
    return NULL;
}

static void release(void *memory, size_t bytes)
{
    host_pool_release(memory, bytes);
    allocated_bytes -= memory ? bytes : 0;
}

static const char *copy(Queue *queue, void *to, const void *from, size_t bytes)
{
    (void)queue;
    if (to != from)
        memcpy(to, from, bytes);
    return NULL;
}

static const char *copy_rows(Queue *queue, void *to, size_t to_pitch, const void *from,
                             size_t from_pitch, size_t row_bytes, size_t rows)
{
    for (size_t row = 0; row < rows; row++)
        copy(queue, (char *)to + row * to_pitch, (const char *)from + row * from_pitch, row_bytes);
    return NULL;
}

static const char *fill(Queue *queue, void *to, unsigned char value, size_t bytes)
{
    (void)queue;
    memset(to, value, bytes);
    return NULL;
}

static const char *launch(Queue *queue, Kernel *kernel, const void *args, Window items)
{
    (void)queue;
    kernel->run_on_host(args, items);
    return NULL;
}

static const char *wait_for(Queue *queue)
{
    (void)queue;
    return NULL;
}

Backend host_backend = {
    .name = "host",
    .is_starting = is_starting,
    .await_start = await_start,
    .open_queue = open_queue,
    .close_queue = close_queue,
    .staging = staging,
    .allocate = allocate,
    .release = release,
    .trim = host_pool_trim,
    .upload = copy,
    .download = copy,
    .copy_rows = copy_rows,
    .fill = fill,
    .launch = launch,
    .wait = wait_for,
};
