/* Finds the nearest devices. Discovering I/O is slow, so this loads a topology of its own, and is called only
 * where there is a choice. */
#include "endpoints/transport/net/nearest.h"

#include <limits.h>

/* The number of processors in the smallest object that holds both the device and one of `cpus`. */
static int distance(hwloc_topology_t topology, hwloc_const_cpuset_t cpus, PciAddress address)
{
    hwloc_obj_t object =
        hwloc_get_pcidev_by_busid(topology, address.domain, address.bus, address.device, address.function);
    for (; object; object = object->parent) {
        if (object->cpuset && hwloc_bitmap_intersects(object->cpuset, cpus))
            return hwloc_bitmap_weight(object->cpuset);
    }
    return INT_MAX;
}

DeviceSet nearest_devices_in(hwloc_topology_t topology, hwloc_const_cpuset_t cpus, const PciAddress *devices,
                             unsigned count)
{
    DeviceSet nearest = 0;
    int least = INT_MAX;
    for (unsigned i = 0; i < count; i++) {
        const int found = distance(topology, cpus, devices[i]);
        if (found < least) {
            least = found;
            nearest = 0;
        }
        nearest |= (DeviceSet)(found == least) << i;
    }
    return nearest;
}

DeviceSet nearest_devices(const PciAddress *devices, unsigned count)
{
    DeviceSet nearest = (DeviceSet)-1 >> (DEVICES_MAX - count);
    hwloc_topology_t topology;
    if (hwloc_topology_init(&topology) != 0)
        return nearest;
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    if (cpus && hwloc_topology_load(topology) == 0 &&
        hwloc_get_cpubind(topology, cpus, HWLOC_CPUBIND_PROCESS) == 0)
        nearest = nearest_devices_in(topology, cpus, devices, count);
    hwloc_bitmap_free(cpus);
    hwloc_topology_destroy(topology);
    return nearest;
}
