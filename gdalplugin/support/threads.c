#include "gdalplugin/support/threads.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "gdalplugin/support/memory.h"
#include "gdalplugin/support/system.h"

/* Far more than a few instructions take, even with a page fault among them. */
#define RUN_SECONDS 200e-6
#define PATIENCE_SECONDS 2.0

typedef struct {
    int id;
    double cpu_seconds;
} Thread;

/* Negative if the thread has ended. The clock's number is the one that pthread_getcpuclockid()
 * makes, which takes no thread id. */
static double cpu_seconds_of(int id)
{
    struct timespec used;
    if (clock_gettime((clockid_t)(~(unsigned)id << 3 | 6), &used) != 0)
        return -1;
    return (double)used.tv_sec + (double)used.tv_nsec * 1e-9;
}

/* For free(). The count is -1 if the list is not complete. */
static Thread *list_other_threads(int *count)
{
    DIR *folder = opendir("/proc/self/task");
    Thread *threads = NULL;
    int capacity = 0;
    bool has_self = false;
    bool complete = folder != NULL;
    *count = 0;
    for (const struct dirent *entry = NULL; complete && (entry = readdir(folder));) {
        const int id = (int)strtol(entry->d_name, NULL, 10);
        has_self |= id == syscall(SYS_gettid);
        if (id <= 0 || id == syscall(SYS_gettid))
            continue;
        Thread *longer = array_with_room(threads, sizeof *threads, &capacity, *count + 1);
        complete = longer != NULL;
        if (longer) {
            threads = longer;
            threads[(*count)++] = (Thread){id, cpu_seconds_of(id)};
        }
    }
    if (folder)
        closedir(folder);
    if (!complete || !has_self) /* the /proc of another namespace has other ids */
        *count = -1;
    return threads;
}

bool is_only_thread(void)
{
    int count = 0;
    free(list_other_threads(&count));
    return count == 0;
}

/* Unmapping a page interrupts those cores. membarrier() would too, but registering for it takes
 * many milliseconds. */
void interrupt_other_threads(void)
{
    void *page = mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (page != MAP_FAILED)
        munmap(page, 1);
}

/* A page fault shows as state D, so S means a system call. */
static bool is_asleep_or_gone(int id)
{
    char path[64];
    char status[128];
    (void)snprintf(path, sizeof path, "/proc/self/task/%d/stat", id);
    if (!read_text_file(path, status, sizeof status))
        return access(path, F_OK) != 0;
    const char *name_end = strrchr(status, ')');
    return name_end && name_end[1] && name_end[2] && strchr("SZX", name_end[2]);
}

bool await_other_threads_moving(void)
{
    const double deadline = seconds_now() + PATIENCE_SECONDS;
    int waiting = 0;
    Thread *threads = list_other_threads(&waiting);
    while (waiting > 0 && seconds_now() < deadline) {
        const Thread *thread = &threads[waiting - 1];
        if (is_asleep_or_gone(thread->id) ||
            cpu_seconds_of(thread->id) > thread->cpu_seconds + RUN_SECONDS)
            waiting--;
        else
            usleep(50);
    }
    free(threads);
    return waiting == 0;
}
