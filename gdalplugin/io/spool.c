#include "gdalplugin/io/spool.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "gdalplugin/support/system.h"

/* For all the spools of the process. */
#define MOST_MEMORY host_allowance(960 * MIB)

struct Spool {
    pthread_mutex_t lock;
    char *region;
    size_t region_bytes, region_used;
    int descriptor; /* -1 until it is needed */
    uint64_t file_bytes;
    char name[PATH_MAX]; /* for mkostemp() */
};

static _Atomic size_t memory_of_all;

Spool *spool_open(const char *output, size_t most_memory)
{
    Spool *spool = malloc(sizeof *spool);
    if (!spool)
        return NULL;
    most_memory = most_memory < MOST_MEMORY ? most_memory : MOST_MEMORY;
    *spool = (Spool){PTHREAD_MUTEX_INITIALIZER, map_huge_region(most_memory), most_memory,
                     .descriptor = -1};
    const char *folder = gdal.CPLGetConfigOption("CPL_TMPDIR", NULL);
    if (!folder && STARTS_WITH(output, "/vsi"))
        folder = gdal.CPLGetConfigOption("TMPDIR", P_tmpdir);
    (void)snprintf(spool->name, sizeof spool->name, "%s%sXXXXXX", folder ? folder : output,
                   folder ? "/spool" : ".spool");
    return spool;
}

/* This and the next are called with the lock held. */
static char *take_memory(Spool *spool, const Job *job, size_t size)
{
    /* The CPU threads keep their rasters in host memory too. */
    const size_t most = spool->region_bytes / (job->backend == &host_backend ? 2 : 1);
    if (!spool->region || spool->region_used + size > most || memory_of_all + size > MOST_MEMORY)
        return NULL;
    memory_of_all += size;
    spool->region_used += size;
    return spool->region + spool->region_used - size;
}

static bool take_file(Spool *spool, size_t size, uint64_t *offset)
{
    if (spool->descriptor < 0 && (spool->descriptor = mkostemp(spool->name, O_CLOEXEC)) >= 0)
        unlink(spool->name);
    *offset = spool->file_bytes;
    spool->file_bytes += size;
    return spool->descriptor >= 0;
}

bool spool_put(Spool *spool, Lane *lane, const void *data, size_t size, Spooled *spooled)
{
    pthread_mutex_lock(&spool->lock);
    char *memory = take_memory(spool, lane_job(lane), size);
    *spooled = (Spooled){memory, 0, size};
    const bool has_place = memory || take_file(spool, size, &spooled->offset);
    pthread_mutex_unlock(&spool->lock);
    if (memory)
        return memcpy(memory, data, size) != NULL;
    job_count(lane_job(lane), "bytes_spooled", size);
    return (has_place &&
            pwrite(spool->descriptor, data, size, (off_t)spooled->offset) == (ssize_t)size) ||
           lane_fail(lane, "a temporary file could not be written");
}

const char *spool_get(const Spool *spool, const Spooled *spooled, Bytes *buffer)
{
    if (spooled->memory)
        return spooled->memory;
    return bytes_reuse(buffer, spooled->size) &&
                   read_file_at(spool->descriptor, spooled->offset, spooled->size, buffer->data)
               ? buffer->data
               : NULL;
}

bool spool_copy(const Spool *spool, const Spooled *spooled, void *to)
{
    const struct iovec ends[] = {{to, spooled->size}, {(void *)spooled->memory, spooled->size}};
    return spooled->memory
               ? process_vm_readv(getpid(), &ends[0], 1, &ends[1], 1, 0) == (ssize_t)spooled->size
               : read_file_at(spool->descriptor, spooled->offset, spooled->size, to);
}

void spool_close(Spool *spool)
{
    if (spool->region)
        munmap(spool->region, spool->region_bytes);
    memory_of_all -= spool->region_used;
    if (spool->descriptor >= 0)
        close(spool->descriptor);
    free(spool);
}
