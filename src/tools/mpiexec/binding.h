/* Which processors the ranks of a host get. All choices stay within those that the caller may use. */
#pragma once

#include <hwloc.h>

/* An array with a set for each local rank, as options.policy asks, or NULL if ranks are not bound. The caller
 * frees the sets and the array. Gives up if the host cannot do what is asked. */
hwloc_cpuset_t *binding_sets(int ranks);
