/* The limits of control groups, in either version, where they are mounted under /sys/fs/cgroup. A limit that
 * cannot be read counts as none. */
#pragma once

#include <stddef.h>

/* How many processors' worth of time a process and the others of its group may use, or INT_MAX. */
int cgroup_processors(int pid);

/* How much more this process can allocate before its group runs out, given the swap that the host has free;
 * or SIZE_MAX. */
size_t cgroup_memory_room(size_t free_swap);

/* For `pid`. */
enum { CGROUP_SELF = 0 };
