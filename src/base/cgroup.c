#include "base/cgroup.h"

#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static FILE *open_in(const char *folder, const char *name) {
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/%s", folder, name);
    return length < (int)sizeof path ? fopen(path, "re") : NULL;
}

/* The number that is `skip` words past the start of the first line that begins with `key`. NaN if there is none, as
 * where the word is "max". */
static double read_number(const char *folder, const char *name, const char *key, int skip) {
    FILE *file = open_in(folder, name);
    if (!file) return NAN;
    char line[256];
    bool found = false;
    while (!found && fgets(line, sizeof line, file)) found = strncmp(line, key, strlen(key)) == 0;
    fclose(file);
    if (!found) return NAN;
    const char *word = line;
    for (int i = 0; i < skip; i++) {
        word += strcspn(word, " ");
        word += strspn(word, " ");
    }
    char *end;
    long long number = strtoll(word, &end, 10);
    return end == word || number < 0 ? NAN : (double)number;
}

static double read_value(const char *folder, const char *name) { return read_number(folder, name, "", 0); }

/* `list` has commas between its items. Version 2 has an empty list and is asked for by an empty item. */
static bool lists(const char *list, const char *item) {
    size_t length = strlen(item);
    for (const char *at = list;; at++) {
        if (strncmp(at, item, length) == 0 && (at[length] == ',' || at[length] == '\0')) return true;
        at = strchr(at, ',');
        if (!at) return false;
    }
}

/* The process's group, to free(), from lines such as "4:cpu,cpuacct:/docker/1f2e". Null if there is none. */
static char *find_group(const char *root, const char *controller) {
    FILE *file = open_in(root, "proc/self/cgroup");
    if (!file) return NULL;
    char *line = NULL, *group = NULL;
    size_t capacity = 0;
    while (!group && getline(&line, &capacity, file) > 0) {
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        if (rest && lists(controllers, controller)) group = strndup(rest, strcspn(rest, "\n"));
    }
    free(line);
    fclose(file);
    return group;
}

/* Reads one group's limit from its folder. NaN if it has none. */
typedef double limit_reader(const char *folder);

/* A container's mount shows only the groups from `top` down. */
static double least_in_mount(const char *root, const char *mount, const char *top, const char *group,
                             limit_reader *read_limit) {
    size_t hidden = strcmp(top, "/") == 0 ? 0 : strlen(top);
    const char *below = strncmp(group, top, hidden) == 0 ? group + hidden : "";
    char folder[PATH_MAX];
    if (snprintf(folder, sizeof folder, "%s%s%s", root, mount, below) >= (int)sizeof folder) return NAN;
    char *mount_end = folder + strlen(root) + strlen(mount);
    double least = read_limit(folder);
    for (char *slash; (slash = strrchr(mount_end, '/'));) {
        *slash = '\0';
        least = fmin(least, read_limit(folder));
    }
    return least;
}

/* `controller` is a version 1 controller, or "" for version 2. */
static double least_limit(const char *root, const char *controller, limit_reader *read_limit) {
    char *group = find_group(root, controller);
    FILE *mounts = group ? open_in(root, "proc/self/mountinfo") : NULL;
    double least = NAN;
    char *line = NULL;
    size_t capacity = 0;
    while (mounts && getline(&line, &capacity, mounts) > 0) {
        /* 37 36 0:33 /docker/1f2e /sys/fs/cgroup/cpu rw,relatime - cgroup cgroup rw,cpu */
        char top[1024], mount[1024], type[16], options[256];
        const char *second_half = strstr(line, " - ");
        if (!second_half || sscanf(second_half, " - %15s %*s %255s", type, options) != 2) continue;
        bool wanted = *controller ? !strcmp(type, "cgroup") && lists(options, controller) : !strcmp(type, "cgroup2");
        if (wanted && sscanf(line, "%*s %*s %*s %1023s %1023s", top, mount) == 2)
            least = fmin(least, least_in_mount(root, mount, top, group, read_limit));
    }
    free(line);
    free(group);
    if (mounts) fclose(mounts);
    return least;
}

static double cpus_v1(const char *folder) {
    return read_value(folder, "cpu.cfs_quota_us") / read_value(folder, "cpu.cfs_period_us");
}

static double cpus_v2(const char *folder) {
    return read_value(folder, "cpu.max") / read_number(folder, "cpu.max", "", 1);
}

int dc_cgroup_cpus(const char *root) {
    double cpus = fmin(least_limit(root, "cpu", cpus_v1), least_limit(root, "", cpus_v2));
    return (int)fmin(ceil(cpus), INT_MAX);
}

static double memory_statistic(const char *folder, const char *key) {
    return fmax(read_number(folder, "memory.stat", key, 1), 0);
}

static double memory_v1(const char *folder) {
    double cached = memory_statistic(folder, "total_inactive_file ") + memory_statistic(folder, "total_active_file ");
    return read_value(folder, "memory.limit_in_bytes") - read_value(folder, "memory.usage_in_bytes") + cached;
}

static double memory_v2(const char *folder) {
    double cached = memory_statistic(folder, "inactive_file ") + memory_statistic(folder, "active_file ");
    double limit = fmin(read_value(folder, "memory.max"), read_value(folder, "memory.high"));
    return limit - read_value(folder, "memory.current") + cached;
}

size_t dc_cgroup_free_memory(const char *root) {
    double in_machine = 1024 * read_number(root, "proc/meminfo", "MemAvailable:", 1);
    double in_groups = fmin(least_limit(root, "memory", memory_v1), least_limit(root, "", memory_v2));
    return (size_t)fmax(fmin(in_machine, in_groups), 0);
}
