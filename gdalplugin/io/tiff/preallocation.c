#include "gdalplugin/io/tiff/preallocation.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "gdalplugin/support/system.h"

/* A step holds up writes to the file, for a millisecond or two. */
#define STEP_BYTES (8 * MIB)

bool file_is_in_memory(int descriptor)
{
    struct statfs system;
    return fstatfs(descriptor, &system) == 0 && system.f_type == TMPFS_MAGIC;
}

bool preallocate(int descriptor, uint64_t offset, size_t bytes)
{
    return fallocate(descriptor, FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)bytes) == 0;
}

static void *allocate(void *argument)
{
    const Preallocation *preallocation = argument;
    const Backend *backend = preallocation->backend;
    struct stat status;
    if (fstat(preallocation->descriptor, &status) != 0)
        return NULL;
    for (size_t done = 0; done + STEP_BYTES <= preallocation->bytes; done += STEP_BYTES)
        if (preallocation->is_stopped || !backend->is_starting() ||
            !preallocate(preallocation->descriptor, (uint64_t)status.st_size + done, STEP_BYTES))
            break;
    return NULL;
}

void preallocation_begin(Preallocation *preallocation, const Backend *backend, int descriptor,
                         size_t bytes)
{
    struct statfs system;
    if (bytes < STEP_BYTES || !backend->is_starting() || !file_is_in_memory(descriptor) ||
        fstatfs(descriptor, &system) != 0)
        return;
    /* A sparse file may never need the room, and others might. */
    const size_t spare = (size_t)system.f_bavail / 2 * (size_t)system.f_bsize;
    *preallocation = (Preallocation){backend, fcntl(descriptor, F_DUPFD_CLOEXEC, 0),
                                     .bytes = bytes < spare ? bytes : spare};
    preallocation->running = start_thread(&preallocation->thread, allocate, preallocation);
    if (!preallocation->running)
        close(preallocation->descriptor);
}

void preallocation_end(Preallocation *preallocation)
{
    if (!preallocation->running)
        return;
    preallocation->is_stopped = true;
    pthread_join(preallocation->thread, NULL);
    struct stat status;
    if (fstat(preallocation->descriptor, &status) == 0)
        (void)!ftruncate(preallocation->descriptor, status.st_size);
    close(preallocation->descriptor);
}
