#include "gdalplugin/support/system.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "gdalplugin/support/cgroup.h"
#include "gdalplugin/support/names.h"

/* From this much memory on, all allowances together are under half of it. */
enum { ROOMY_MEBIBYTES = 6144 };

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

char *map_huge_region(size_t bytes)
{
    void *region = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (region == MAP_FAILED)
        return NULL;
    (void)madvise(region, bytes, MADV_HUGEPAGE);
    return region;
}

bool read_text_file(const char *path, char *text, size_t size)
{
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t length = file < 0 ? -1 : read(file, text, size - 1);
    text[length < 0 ? 0 : length] = '\0';
    if (file >= 0)
        close(file);
    return length > 0;
}

bool read_file_at(int descriptor, uint64_t offset, size_t size, void *data)
{
    for (size_t done = 0; done < size;) {
        const ssize_t got =
            pread(descriptor, (char *)data + done, size - done, (off_t)(offset + done));
        if (got == 0 || (got < 0 && errno != EINTR))
            return false;
        done += got > 0 ? (size_t)got : 0;
    }
    return true;
}

size_t usable_memory(void)
{
    const size_t installed = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    const size_t limit = own_cgroup_limits().memory;
    return limit < installed ? limit : installed;
}

size_t free_address_space(void)
{
    struct rlimit limit;
    char pages[32];
    if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return SIZE_MAX;
    read_text_file("/proc/self/statm", pages, sizeof pages);
    const size_t used = strtoull(pages, NULL, 10) * (size_t)sysconf(_SC_PAGESIZE);
    return limit.rlim_cur > used ? limit.rlim_cur - used : 0;
}

size_t host_allowance(size_t bytes)
{
    static _Atomic size_t mebibytes;
    if (!mebibytes)
        mebibytes = usable_memory() / MIB + 1;
    return mebibytes >= ROOMY_MEBIBYTES ? bytes : bytes / ROOMY_MEBIBYTES * mebibytes;
}

int usable_cores(void)
{
    const int quota = own_cgroup_limits().cores;
    cpu_set_t allowed;
    const int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                          ? CPU_COUNT(&allowed)
                          : (int)sysconf(_SC_NPROCESSORS_ONLN);
    return cores < 1 ? 1 : cores < quota ? cores : quota;
}

bool start_thread(pthread_t *thread, void *(*body)(void *), void *argument)
{
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGFPE);
    sigdelset(&blocked, SIGPROF);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    const bool started = pthread_create(thread, NULL, body, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

bool runs_in_gdal_utility(void)
{
    static const char *const utilities[] = {"gdal", "gdalwarp", "gdal_translate", "gdaladdo"};
    return is_among(program_invocation_short_name, utilities, COUNT_OF(utilities));
}
