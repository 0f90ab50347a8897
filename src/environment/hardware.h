/* The hardware that this process is bound to. A resource is one of hwloc's object types. Any thread may call
 * these; the first that needs the topology loads it. */
#pragma once

#include "src/info/info.h"

enum { HARDWARE_LEVELS = 9 };

/* The resources that nest, from the whole machine at level 0 down to hardware threads. */
int hardware_level(int level);

/* For "hwloc://Core", "core" and the like; -1 if there is no such resource. */
int hardware_resource_named(const char *name);

/* Sets the key to the resource's name. `info` may be NULL. */
void hardware_put_name(Info *info, const char *key, int resource);

/* Which one of the host's resources of that type the process is confined to, or -1 if none. */
int hardware_instance(int resource);

/* Which package, NUMA node and last-level cache hold a processor, by the kernel's number, or all that the
 * process is confined to; -1 for none. */
enum { HARDWARE_AS_BOUND = -1 };
void hardware_locate(int processor, int32_t instances[3]);
