/* Choosing among network devices by where they sit in the machine. */
#pragma once

#include "locks/compiler.h"

#include <hwloc.h>

enum { DEVICES_MAX = 64 };

typedef struct {
    unsigned domain, bus, device, function;
} PciAddress;

typedef uint64_t DeviceSet; /* bit i stands for device i */

/* The devices that share the smallest part of the machine with `cpus`. `count` is 1 to DEVICES_MAX. */
DeviceSet nearest_devices_in(hwloc_topology_t topology, hwloc_const_cpuset_t cpus, const PciAddress *devices,
                             unsigned count);

/* The same for this machine and the cores that this process may run on. */
DeviceSet nearest_devices(const PciAddress *devices, unsigned count);
