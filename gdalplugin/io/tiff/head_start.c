#include "gdalplugin/io/tiff/head_start.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "gdalplugin/support/system.h"

/* A step holds up writes to the file, for a millisecond or two. */
#define STEP_BYTES (8 * MIB)

static void *allocate(void *argument)
{
    const HeadStart *head_start = argument;
    struct stat status;
    if (fstat(head_start->descriptor, &status) != 0)
        return NULL;
    for (size_t done = 0; done + STEP_BYTES <= head_start->bytes; done += STEP_BYTES)
        if (head_start->cancelled || !head_start->backend->is_starting() ||
            fallocate(head_start->descriptor, FALLOC_FL_KEEP_SIZE, status.st_size + (off_t)done,
                      STEP_BYTES) != 0)
            break;
    return NULL;
}

void head_start_begin(HeadStart *head_start, const Backend *backend, int descriptor, size_t bytes)
{
    struct statfs system;
    if (bytes < STEP_BYTES || !backend->is_starting() || fstatfs(descriptor, &system) != 0 ||
        system.f_type != TMPFS_MAGIC)
        return;
    /* A sparse file may never need the room, and others might. */
    const size_t spare = (size_t)system.f_bavail / 2 * (size_t)system.f_bsize;
    head_start->backend = backend;
    head_start->descriptor = descriptor;
    head_start->bytes = bytes < spare ? bytes : spare;
    head_start->running = start_thread(&head_start->thread, allocate, head_start);
}

void head_start_end(HeadStart *head_start)
{
    if (!head_start->running)
        return;
    head_start->cancelled = true;
    pthread_join(head_start->thread, NULL);
    struct stat status;
    if (fstat(head_start->descriptor, &status) == 0)
        (void)!ftruncate(head_start->descriptor, status.st_size);
}
