/* The limits that a container or a service manager sets on this process, in cgroup v1 or v2. The tightest of its own
 * group and those above it counts. `root` goes before every path that is read: "" but in tests. */
#ifndef DC_BASE_CGROUP_H
#define DC_BASE_CGROUP_H

#include <stddef.h>

/* The CPU quota, rounded up to whole CPUs. INT_MAX if there is none. */
int dc_cgroup_cpus(const char *root);

/* The bytes that can still be allocated without swapping or being killed: the least of what the machine has available
 * and what the groups' limits leave. Cached files count as free. 0 if the system does not say. */
size_t dc_cgroup_free_memory(const char *root);

#endif
