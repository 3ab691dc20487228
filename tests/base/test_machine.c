#include "base/cgroup.h"
#include "base/cpu.h"
#include "support/folder.h"
#include "support/support.h"

#include <limits.h>
#include <unistd.h>

static void mount_version_2(void) {
    test_write_text("proc/meminfo", "MemTotal:       8000 kB\nMemFree:         100 kB\nMemAvailable:   4000 kB\n");
    test_write_text("proc/self/cgroup", "0::/jobs/training\n");
    test_write_text("proc/self/mountinfo", "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
                                           "30 22 0:26 / /cg rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n");
    test_write_text("cg/jobs/training/cpu.max", "max 100000\n");
    test_write_text("cg/jobs/training/memory.max", "max\n");
    test_write_text("cg/jobs/training/memory.current", "1000\n");
}

/* As Docker does it: the mounts begin at the container's own group. */
static void mount_version_1(void) {
    test_write_text("proc/meminfo", "MemAvailable:   4000 kB\n");
    test_write_text("proc/self/cgroup", "5:cpuset:/other\n4:memory:/docker/1f2e\n3:cpuacct,cpu:/docker/1f2e\n0::/\n");
    test_write_text("proc/self/mountinfo", "31 30 0:27 /other /cg/cpuset ro - cgroup cgroup rw,cpuset\n"
                                           "32 30 0:28 /docker/1f2e /cg/cpu,cpuacct ro - cgroup cgroup rw,cpuacct,cpu\n"
                                           "33 30 0:29 /docker/1f2e /cg/memory ro - cgroup cgroup rw,memory\n");
    test_write_text("cg/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    test_write_text("cg/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    test_write_text("cg/memory/memory.limit_in_bytes", "9223372036854771712\n");
    test_write_text("cg/memory/memory.usage_in_bytes", "300000\n");
}

START_TEST(without_limits_the_machine_counts) {
    ck_assert_int_eq(dc_cgroup_cpus("."), INT_MAX);
    ck_assert_uint_eq(dc_cgroup_free_memory("."), 0);
    (_i ? mount_version_2 : mount_version_1)();
    ck_assert_int_eq(dc_cgroup_cpus("."), INT_MAX);
    ck_assert_uint_eq(dc_cgroup_free_memory("."), 4000 * 1024);
}
END_TEST

START_TEST(the_tightest_quota_counts_rounded_up) {
    mount_version_2();
    test_write_text("cg/jobs/training/cpu.max", "400000 100000\n");
    ck_assert_int_eq(dc_cgroup_cpus("."), 4);
    test_write_text("cg/jobs/cpu.max", "125000 50000\n");
    ck_assert_int_eq(dc_cgroup_cpus("."), 3);
    test_write_text("cg/cpu.max", "10000 100000\n");
    ck_assert_int_eq(dc_cgroup_cpus("."), 1);
}
END_TEST

START_TEST(version_1_limits_count) {
    mount_version_1();
    test_write_text("cg/cpu,cpuacct/cpu.cfs_quota_us", "200000\n");
    ck_assert_int_eq(dc_cgroup_cpus("."), 2);
    test_write_text("cg/memory/memory.limit_in_bytes", "1000000\n");
    test_write_text("cg/memory/memory.stat", "inactive_file 7\ntotal_inactive_file 20000\ntotal_active_file 3000\n");
    ck_assert_uint_eq(dc_cgroup_free_memory("."), 723000);
}
END_TEST

START_TEST(cached_files_count_as_free_memory) {
    mount_version_2();
    test_write_text("cg/jobs/memory.max", "1000000\n");
    test_write_text("cg/jobs/memory.current", "900000\n");
    ck_assert_uint_eq(dc_cgroup_free_memory("."), 100000);
    test_write_text("cg/jobs/memory.stat", "anon 400000\ninactive_file 450000\nactive_file 50000\n");
    ck_assert_uint_eq(dc_cgroup_free_memory("."), 600000);
    test_write_text("cg/jobs/memory.high", "100\n");
    ck_assert_uint_eq(dc_cgroup_free_memory("."), 0);
}
END_TEST

START_TEST(this_machine_is_described) {
    const dc_cpu *cpu = dc_this_cpu();
    ck_assert_uint_ge(cpu->l1.bytes, 8 << 10);
    ck_assert_uint_gt(cpu->l2.bytes, cpu->l1.bytes);
    ck_assert(cpu->l1.cores >= 1 && cpu->l2.cores >= cpu->l1.cores && cpu->l3.cores >= 1);
    ck_assert_uint_gt(dc_free_memory(), 0);
    ck_assert_uint_le(dc_free_memory(), sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
#ifdef __x86_64__
    ck_assert_str_ne(cpu->name, "unknown CPU"); /* or else cpuinfo was not found */
#endif
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("machine");
    TCase *tests = tcase_create("machine");
    test_use_fresh_folders(tests);
    tcase_add_loop_test(tests, without_limits_the_machine_counts, 0, 2);
    tcase_add_test(tests, the_tightest_quota_counts_rounded_up);
    tcase_add_test(tests, version_1_limits_count);
    tcase_add_test(tests, cached_files_count_as_free_memory);
    tcase_add_test(tests, this_machine_is_described);
    suite_add_tcase(suite, tests);
    return suite;
}
