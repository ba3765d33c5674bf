#include "unit.h"

#include <ftw.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "gdalplugin/support/cgroup.h"

static char root[] = "/tmp/cgroupXXXXXX";

static void put(const char *path, const char *text)
{
    char folder[128];
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        (void)snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        (void)mkdir(folder, 0700);
    }
    FILE *file = fopen(path, "w");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void assert_limits(const char *membership, int cores, size_t memory)
{
    const CgroupLimits limits = cgroup_limits(root, membership);
    assert_int_equal(limits.cores, cores);
    assert_int_equal(limits.memory, memory);
}

static void a_limit_on_any_ancestor_counts(void **state)
{
    (void)state;
    put("a/b/cpu.max", "max 100000\n");
    put("a/b/memory.max", "max\n");
    assert_limits("0::/a/b\n", INT_MAX, SIZE_MAX);
    put("a/cpu.max", "250000 100000\n");
    put("a/memory.max", "2000000000\n");
    assert_limits("0::/a/b\n", 3, 2000000000);
    put("a/b/memory.high", "1000000000\n");
    assert_limits("0::/a/b\n", 3, 1000000000);
    assert_limits("0::/\n", INT_MAX, SIZE_MAX);
    assert_limits("", INT_MAX, SIZE_MAX);
}

static void version_1_has_a_mount_for_each_controller(void **state)
{
    (void)state;
    const char *membership =
        "9:memory:/slurm/job\n4:cpu,cpuacct:/slurm/job\n1:name=systemd:/\n0::/\n";
    put("cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    put("cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    put("cpu,cpuacct/slurm/job/cpu.cfs_quota_us", "400000\n");
    put("cpu,cpuacct/slurm/job/cpu.cfs_period_us", "100000\n");
    put("memory/slurm/memory.limit_in_bytes", "3000000000\n");
    assert_limits(membership, 4, 3000000000);
    /* A container is told the host's name for its group, and finds it at the mount's root. */
    put("cpu,cpuacct/cpu.cfs_quota_us", "150000\n");
    assert_limits("4:cpu,cpuacct:/docker/1f\n", 2, SIZE_MAX);
}

static int set_up(void **state)
{
    (void)state;
    return !mkdtemp(root) || chdir(root);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static int tear_down(void **state)
{
    (void)state;
    return nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_limit_on_any_ancestor_counts),
        cmocka_unit_test(version_1_has_a_mount_for_each_controller),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
