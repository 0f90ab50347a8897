/* Divides processors among ranks with hwloc, which is asked only when there is something to divide. */
#include "src/tools/mpiexec/binding.h"

#include "src/tools/mpiexec/shares.h"

#include <errno.h>
#include <hwloc.h>
#include <hwloc/glibc-sched.h>
#include <stdio.h>

struct Binding {
    const char *name, *alias;
    enum { BIND_SHARE, BIND_NONE, BIND_OBJECT } kind;
    hwloc_obj_type_t type;
};

static const Binding bindings[] = {
    {"share", "auto", BIND_SHARE, HWLOC_OBJ_MACHINE},
    {"none", "off", BIND_NONE, HWLOC_OBJ_MACHINE},
    {"hwthread", "pu", BIND_OBJECT, HWLOC_OBJ_PU},
    {"core", "cores", BIND_OBJECT, HWLOC_OBJ_CORE},
    {"l3cache", "l3", BIND_OBJECT, HWLOC_OBJ_L3CACHE},
    {"numa", "numanode", BIND_OBJECT, HWLOC_OBJ_NUMANODE},
    {"package", "socket", BIND_OBJECT, HWLOC_OBJ_PACKAGE},
};

const Binding *binding_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(bindings); i++)
        if (strcasecmp(name, bindings[i].name) == 0 || strcasecmp(name, bindings[i].alias) == 0)
            return &bindings[i];
    give_up(STATUS_USAGE,
            "--bind-to is '%s'; it must be share, none, hwthread, core, l3cache, numa or package", name);
}

const char *binding_name_abroad(const Binding *binding)
{
    return binding->kind == BIND_OBJECT ? binding->name : "none";
}

int processors_allowed(void)
{
    Processors own;
    return sched_getaffinity(0, sizeof own, own.parts) == 0 ? CPU_COUNT_S(sizeof own, own.parts) : 1;
}

static hwloc_topology_t load_topology(void)
{
    /* The plug-ins find devices, and loading them takes longer than all the rest of a small job. */
    const bool hide_plugins = !getenv("HWLOC_PLUGINS_PATH");
    if (hide_plugins)
        setenv("HWLOC_PLUGINS_PATH", "", true);
    hwloc_topology_t topology;
    if (hwloc_topology_init(&topology) != 0)
        give_up(STATUS_FAILED, "hwloc cannot start: %s", strerror(errno));
    if (hide_plugins)
        unsetenv("HWLOC_PLUGINS_PATH");

    /* This component visits every processor, and adds nothing that Linux has not said. */
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    if (hwloc_topology_load(topology) != 0)
        give_up(STATUS_FAILED, "hwloc cannot read this machine (%s); use --bind-to none", strerror(errno));
    hwloc_bitmap_t allowed = must_have(hwloc_bitmap_alloc());
    if (hwloc_get_cpubind(topology, allowed, HWLOC_CPUBIND_THREAD) == 0)
        hwloc_topology_restrict(topology, allowed, HWLOC_RESTRICT_FLAG_REMOVE_CPULESS);
    hwloc_bitmap_free(allowed);
    return topology;
}

/* Returns false if there are too many ranks for each to have a processor: the kernel then does better. */
static bool divide(hwloc_topology_t topology, const Binding *binding, int ranks, hwloc_cpuset_t *sets)
{
    if (binding->kind == BIND_SHARE)
        return shares_divide(topology, ranks, sets);
    const int objects = hwloc_get_nbobjs_by_type(topology, binding->type);
    if (objects <= 0)
        give_up(STATUS_USAGE, "--bind-to %s: hwloc finds no such part in this machine", binding->name);
    for (int rank = 0; rank < ranks; rank++) {
        hwloc_obj_t object = hwloc_get_obj_by_type(topology, binding->type, rank % objects);
        sets[rank] = must_have(hwloc_bitmap_dup(object->cpuset));
    }
    return true;
}

Processors *binding_place(const Binding *binding, int ranks, bool show)
{
    Processors *masks = NULL;
    if (binding->kind == BIND_OBJECT || (binding->kind == BIND_SHARE && ranks > 1)) {
        hwloc_topology_t topology = load_topology();
        hwloc_cpuset_t *sets = must_have(calloc(ranks, sizeof *sets));
        if (divide(topology, binding, ranks, sets))
            masks = must_have(calloc(ranks, sizeof *masks));
        for (int rank = 0; masks && rank < ranks; rank++) {
            hwloc_cpuset_to_glibc_sched_affinity(topology, sets[rank], masks[rank].parts, sizeof *masks);
            char list[256];
            hwloc_bitmap_list_snprintf(list, sizeof list, sets[rank]);
            if (show)
                fprintf(stderr, "mpiexec: rank %d is bound to processors %s\n", rank, list);
            hwloc_bitmap_free(sets[rank]);
        }
        free(sets);
        hwloc_topology_destroy(topology);
    }
    if (show && !masks)
        fprintf(stderr, "mpiexec: ranks are not bound; each may use all %d processors\n",
                processors_allowed());
    return masks;
}
