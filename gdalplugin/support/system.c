#include "gdalplugin/support/system.h"

#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "gdalplugin/support/names.h"

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* Reads up to two integers from a file. What is absent or "max" reads as 0. */
static void read_integers(const char *folder, const char *name, long values[2])
{
    char path[PATH_MAX + 32];
    char text[64] = "";
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (file) {
        if (!fgets(text, sizeof text, file))
            text[0] = '\0';
        (void)fclose(file);
    }
    char *rest = NULL;
    values[0] = strtol(text, &rest, 10);
    values[1] = strtol(rest, NULL, 10);
}

static int cores_of_quota(long quota, long period)
{
    return quota > 0 && period > 0 ? (int)((quota + period - 1) / period) : INT_MAX;
}

int cgroup_cores(const char *root, const char *group)
{
    char folder[PATH_MAX];
    long quota[2];
    long period[2];
    read_integers(root, "cpu/cpu.cfs_quota_us", quota);
    read_integers(root, "cpu/cpu.cfs_period_us", period);
    int cores = cores_of_quota(quota[0], period[0]);

    /* In version 2 a limit may sit on any ancestor. */
    (void)snprintf(folder, sizeof folder, "%s%s/", root, group);
    for (char *slash; (slash = strrchr(folder + strlen(root), '/'));) {
        *slash = '\0';
        read_integers(folder, "cpu.max", quota);
        if (cores_of_quota(quota[0], quota[1]) < cores)
            cores = cores_of_quota(quota[0], quota[1]);
    }
    return cores;
}

static int own_cgroup_cores(void)
{
    char line[PATH_MAX / 2];
    const char *group = "";
    FILE *file = fopen("/proc/self/cgroup", "re");
    while (file && !*group && fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        if (strncmp(line, "0::", 3) == 0)
            group = line + 3;
    }
    if (file)
        (void)fclose(file);
    return cgroup_cores("/sys/fs/cgroup", group);
}

int usable_cores(void)
{
    static _Atomic int quota;
    if (!quota)
        quota = own_cgroup_cores();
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
