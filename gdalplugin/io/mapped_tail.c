#include "gdalplugin/io/mapped_tail.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

static size_t place_in_page(uint64_t offset)
{
    return (size_t)(offset % (uint64_t)sysconf(_SC_PAGESIZE));
}

bool mapped_tail_open(MappedTail *tail, int descriptor, size_t bytes)
{
    struct statfs system;
    struct stat status;
    if (fstatfs(descriptor, &system) != 0 || fstat(descriptor, &status) != 0 ||
        (system.f_type != TMPFS_MAGIC && system.f_type != EXT4_SUPER_MAGIC))
        return false;
    *tail = (MappedTail){descriptor, (uint64_t)status.st_size, bytes, NULL};
    const size_t lead = place_in_page(tail->offset);
    char *mapping = mmap(NULL, lead + bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor,
                         status.st_size - (off_t)lead);
    if (mapping == MAP_FAILED)
        return false;
    tail->data = mapping + lead;
    /* On tmpfs, fallocate() would clear the pages that it allocated earlier, on one thread. */
    if (system.f_type == TMPFS_MAGIC ? ftruncate(descriptor, status.st_size + (off_t)bytes) == 0
                                     : fallocate(descriptor, 0, status.st_size, (off_t)bytes) == 0)
        return true;
    mapped_tail_close(tail, false);
    return false;
}

void mapped_tail_release(const MappedTail *tail, size_t from, size_t to)
{
    const size_t lead = place_in_page(tail->offset + from);
    (void)madvise(tail->data + from - lead, lead + to - from, MADV_DONTNEED);
}

void mapped_tail_close(const MappedTail *tail, bool is_filled)
{
    const size_t lead = place_in_page(tail->offset);
    munmap(tail->data - lead, lead + tail->bytes);
    if (!is_filled)
        (void)!ftruncate(tail->descriptor, (off_t)tail->offset);
}
