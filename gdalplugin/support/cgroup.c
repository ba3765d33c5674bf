#include "gdalplugin/support/cgroup.h"

#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gdalplugin/support/system.h"

/* The number at `place` in a file. What is absent or "max" reads as 0. */
static long read_number(const char *folder, const char *name, int place)
{
    char path[PATH_MAX + 32];
    char text[64];
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    read_text_file(path, text, sizeof text);
    char *rest = text;
    long number = 0;
    for (int i = 0; i <= place; i++)
        number = strtol(rest, &rest, 10);
    return number;
}

static void apply_quota(CgroupLimits *limits, long quota, long period)
{
    if (quota > 0 && period > 0 && (quota + period - 1) / period < limits->cores)
        limits->cores = (int)((quota + period - 1) / period);
}

static void apply_memory(CgroupLimits *limits, long bytes)
{
    if (bytes > 0 && (size_t)bytes < limits->memory)
        limits->memory = (size_t)bytes;
}

static void apply_version_2(CgroupLimits *limits, const char *folder)
{
    apply_quota(limits, read_number(folder, "cpu.max", 0), read_number(folder, "cpu.max", 1));
    apply_memory(limits, read_number(folder, "memory.max", 0));
    apply_memory(limits, read_number(folder, "memory.high", 0));
}

static void apply_version_1(CgroupLimits *limits, const char *folder)
{
    apply_quota(limits, read_number(folder, "cpu.cfs_quota_us", 0),
                read_number(folder, "cpu.cfs_period_us", 0));
    apply_memory(limits, read_number(folder, "memory.limit_in_bytes", 0));
}

/* A line is ID:CONTROLLERS:GROUP, with no controllers in version 2. A limit may sit on any
 * ancestor, and a container sees its own group at the mount's root. */
static void apply_line(CgroupLimits *limits, const char *root, const char *line)
{
    char folder[PATH_MAX];
    const char *controllers = line + strcspn(line, ":\n");
    controllers += *controllers == ':';
    const int length = (int)strcspn(controllers, ":\n");
    if (controllers[length] != ':')
        return;
    const char *group = controllers + length + 1;
    const size_t mount = strlen(root) + 1 + (size_t)length;
    if (snprintf(folder, sizeof folder, "%s/%.*s%.*s/", root, length, controllers,
                 (int)strcspn(group, "\n"), group) >= (int)sizeof folder)
        return;
    for (char *slash = NULL; (slash = strrchr(folder + mount, '/'));) {
        *slash = '\0';
        (length ? apply_version_1 : apply_version_2)(limits, folder);
    }
}

CgroupLimits cgroup_limits(const char *root, const char *membership)
{
    CgroupLimits limits = {INT_MAX, SIZE_MAX};
    for (const char *line = membership; *line; line += strspn(line, "\n")) {
        apply_line(&limits, root, line);
        line += strcspn(line, "\n");
    }
    return limits;
}

static CgroupLimits own_limits;

static void read_own_limits(void)
{
    char membership[8192];
    read_text_file("/proc/self/cgroup", membership, sizeof membership);
    own_limits = cgroup_limits("/sys/fs/cgroup", membership);
}

CgroupLimits own_cgroup_limits(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_own_limits);
    return own_limits;
}
