/* The process's view of hwloc. Loading a topology takes milliseconds, so start-up never does it. */
#include "src/environment/hardware.h"

#include "endpoints/base/text.h"
#include "endpoints/base/thread.h"
#include "src/core/runtime.h"

#include <dirent.h>
#include <hwloc.h>
#include <hwloc/linux.h>
#include <stdio.h>

#define PREFIX "hwloc://"

enum { RESOURCE_NAME_MAX = 32 };

static const hwloc_obj_type_t levels[HARDWARE_LEVELS] = {
    HWLOC_OBJ_MACHINE, HWLOC_OBJ_PACKAGE, HWLOC_OBJ_DIE,  HWLOC_OBJ_NUMANODE, HWLOC_OBJ_L3CACHE,
    HWLOC_OBJ_L2CACHE, HWLOC_OBJ_L1CACHE, HWLOC_OBJ_CORE, HWLOC_OBJ_PU};

static hwloc_topology_t topology;

/* With what the cpuset leaves out, so that all processes of a host give its parts the same numbers. */
static void load_topology(void)
{
    if (hwloc_topology_init(&topology) != 0) {
        topology = NULL;
    } else if (hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED) != 0 ||
               hwloc_topology_load(topology) != 0) {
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

static int instance_holding(hwloc_const_bitmap_t processors, hwloc_obj_type_t type)
{
    for (hwloc_obj_t object = NULL; (object = hwloc_get_next_obj_by_type(topology, type, object));)
        if (object->cpuset && hwloc_bitmap_isincluded(processors, object->cpuset))
            return (int)object->logical_index;
    return -1;
}

static bool is_thread_of_program(int thread)
{
    char path[48], name[sizeof THREAD_PREFIX] = "";
    snprintf(path, sizeof path, "/proc/self/task/%d/comm", thread);
    text_read_file(path, name, sizeof name);
    return strcmp(name, THREAD_PREFIX) != 0;
}

/* The library's own threads stay behind when a program binds itself, so they do not count. Without /proc only
 * the calling thread does. */
static bool read_binding(hwloc_bitmap_t bound)
{
    if (hwloc_get_cpubind(topology, bound, HWLOC_CPUBIND_THREAD) != 0)
        return false;
    hwloc_bitmap_t other = hwloc_bitmap_alloc();
    DIR *threads = other && hwloc_topology_is_thissystem(topology) ? opendir("/proc/self/task") : NULL;
    for (const struct dirent *entry; threads && (entry = readdir(threads));) {
        const int thread = (int)strtol(entry->d_name, NULL, 10);
        if (thread && is_thread_of_program(thread) &&
            hwloc_linux_get_tid_cpubind(topology, thread, other) == 0)
            hwloc_bitmap_or(bound, bound, other);
    }
    if (threads)
        closedir(threads);
    hwloc_bitmap_free(other);
    return true;
}

int hardware_instance(int resource)
{
    if (resource == HWLOC_OBJ_MACHINE)
        return 0;
    hwloc_bitmap_t bound = loaded_topology() ? hwloc_bitmap_alloc() : NULL;
    const bool known = bound && read_binding(bound);
    const int instance = known ? instance_holding(bound, (hwloc_obj_type_t)resource) : -1;
    hwloc_bitmap_free(bound);
    return instance;
}

void hardware_locate(int processor, int32_t instances[3])
{
    static const hwloc_obj_type_t types[] = {HWLOC_OBJ_PACKAGE, HWLOC_OBJ_NUMANODE, HWLOC_OBJ_L3CACHE};
    hwloc_obj_t unit = processor >= 0 && loaded_topology()
                           ? hwloc_get_pu_obj_by_os_index(topology, (unsigned)processor)
                           : NULL;
    for (size_t i = 0; i < COUNT_OF(types); i++)
        instances[i] = unit            ? instance_holding(unit->cpuset, types[i])
                       : processor < 0 ? hardware_instance((int)types[i])
                                       : -1;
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
