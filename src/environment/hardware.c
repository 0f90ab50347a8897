/* The process's view of hwloc. Loading a topology takes milliseconds, so start-up never does it. */
#include "src/environment/hardware.h"

#include "src/core/runtime.h"

#include <hwloc.h>
#include <pthread.h>
#include <stdio.h>

#define PREFIX "hwloc://"

enum { RESOURCE_NAME_MAX = 32 };

static const hwloc_obj_type_t levels[HARDWARE_LEVELS] = {
    HWLOC_OBJ_MACHINE, HWLOC_OBJ_PACKAGE, HWLOC_OBJ_DIE,  HWLOC_OBJ_NUMANODE, HWLOC_OBJ_L3CACHE,
    HWLOC_OBJ_L2CACHE, HWLOC_OBJ_L1CACHE, HWLOC_OBJ_CORE, HWLOC_OBJ_PU};

static hwloc_topology_t topology;

static void load_topology(void)
{
    if (hwloc_topology_init(&topology) != 0) {
        topology = NULL;
    } else if (hwloc_topology_load(topology) != 0) {
        hwloc_topology_destroy(topology);
        topology = NULL;
    }
}

/* NULL if it cannot be loaded. */
static hwloc_topology_t loaded_topology(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_topology);
    return topology;
}

int hardware_level(int level)
{
    return (int)levels[level];
}

int hardware_resource_named(const char *name)
{
    name += strspn(name, " \t");
    if (strncasecmp(name, PREFIX, strlen(PREFIX)) == 0)
        name += strlen(PREFIX);
    if (text_is(name, "hwthread"))
        return HWLOC_OBJ_PU;
    hwloc_obj_type_t type;
    return hwloc_type_sscanf(name, &type, NULL, 0) == 0 ? (int)type : -1;
}

static const char *resource_name(int resource, char name[RESOURCE_NAME_MAX])
{
    snprintf(name, RESOURCE_NAME_MAX, PREFIX "%s", hwloc_obj_type_string((hwloc_obj_type_t)resource));
    return name;
}

void hardware_put_name(Info *info, const char *key, int resource)
{
    char name[RESOURCE_NAME_MAX];
    info_put(info, key, resource_name(resource, name));
}

int hardware_instance(int resource)
{
    if (resource == HWLOC_OBJ_MACHINE)
        return 0;
    hwloc_bitmap_t bound = loaded_topology() ? hwloc_bitmap_alloc() : NULL;
    int instance = -1;
    if (bound && hwloc_get_cpubind(topology, bound, HWLOC_CPUBIND_PROCESS) == 0) {
        hwloc_obj_t object = NULL;
        while (instance < 0 &&
               (object = hwloc_get_next_obj_by_type(topology, (hwloc_obj_type_t)resource, object)))
            if (object->cpuset && hwloc_bitmap_isincluded(bound, object->cpuset))
                instance = (int)object->logical_index;
    }
    hwloc_bitmap_free(bound);
    return instance;
}

int PMPI_Get_hw_resource_info(MPI_Info *hw_info)
{
    const int error = hw_info ? runtime_check() : error_null("hw_info");
    if (error)
        return error_raise(error, __func__);
    Info *info = info_new();
    char name[RESOURCE_NAME_MAX];
    for (int level = 0; loaded_topology() && level < HARDWARE_LEVELS; level++)
        if (hwloc_get_nbobjs_by_type(topology, levels[level]) > 0)
            info_put_bool(info, resource_name(hardware_level(level), name),
                          hardware_instance(hardware_level(level)) >= 0);
    return error_raise(info_finish(info, hw_info), __func__);
}
MPI_ALIAS(MPI_Get_hw_resource_info);
