#include "gdalplugin/io/tiff/preallocation.h"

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
    const Preallocation *preallocation = argument;
    struct stat status;
    if (fstat(preallocation->descriptor, &status) != 0)
        return NULL;
    for (size_t done = 0; done + STEP_BYTES <= preallocation->bytes; done += STEP_BYTES)
        if (preallocation->cancelled || !preallocation->backend->is_starting() ||
            fallocate(preallocation->descriptor, FALLOC_FL_KEEP_SIZE, status.st_size + (off_t)done,
                      STEP_BYTES) != 0)
            break;
    return NULL;
}

void preallocation_begin(Preallocation *preallocation, const Backend *backend, int descriptor,
                         size_t bytes)
{
    struct statfs system;
    if (bytes < STEP_BYTES || !backend->is_starting() || fstatfs(descriptor, &system) != 0 ||
        system.f_type != TMPFS_MAGIC)
        return;
    /* A sparse file may never need the room, and others might. */
    const size_t spare = (size_t)system.f_bavail / 2 * (size_t)system.f_bsize;
    preallocation->backend = backend;
    preallocation->descriptor = descriptor;
    preallocation->bytes = bytes < spare ? bytes : spare;
    preallocation->running = start_thread(&preallocation->thread, allocate, preallocation);
}

void preallocation_end(Preallocation *preallocation)
{
    if (!preallocation->running)
        return;
    preallocation->cancelled = true;
    pthread_join(preallocation->thread, NULL);
    struct stat status;
    if (fstat(preallocation->descriptor, &status) == 0)
        (void)!ftruncate(preallocation->descriptor, status.st_size);
}
