/* The limits that Linux's control groups put on this process, as in a container or a batch job. */
#pragma once

#include <stddef.h>

typedef struct {
    int cores;     /* INT_MAX if there is no quota */
    size_t memory; /* SIZE_MAX if there is no limit */
} CgroupLimits;

/* `membership` is the text of /proc/self/cgroup, and `root` the folder of the mounts. */
CgroupLimits cgroup_limits(const char *root, const char *membership);

/* Read once. */
CgroupLimits own_cgroup_limits(void);
