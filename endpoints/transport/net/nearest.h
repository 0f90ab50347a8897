/* Choosing among network devices by where they sit in the machine. */
#pragma once

#include "locks/compiler.h"

#include <hwloc.h>

enum { DEVICES_MAX = 64 };

typedef struct {
    unsigned domain, bus, device, function;
} PciAddress;

/* The index of the device that shares the smallest part of the machine with `cpus`. Among equals `turn`
 * decides, so that ranks spread over them. `count` is 1 to DEVICES_MAX. */
unsigned nearest_device_in(hwloc_topology_t topology, hwloc_const_cpuset_t cpus, const PciAddress *devices,
                           unsigned count, unsigned turn);

/* The same for this machine and the cores that this process may run on. */
unsigned nearest_device(const PciAddress *devices, unsigned count, unsigned turn);
