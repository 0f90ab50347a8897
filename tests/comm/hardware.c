/* Splits by type. Each rank confines itself to one of two hardware threads, and so knows what to expect. */
#include "endpoints/base/text.h"
#include "endpoints/base/thread.h"
#include "tests/comm/members.h"

#include <dirent.h>
#include <sched.h>

#define RESOURCE_KEY "mpi_hw_resource_type"

static int nodes;

static int node_of(int rank)
{
    return rank * nodes / world_size;
}

/* Those of this node whose ranks are equal to this one's modulo `period`, backwards. */
static Members neighbours(int period)
{
    Members members = {0};
    for (int rank = world_size - 1; rank >= 0; rank--)
        if (node_of(rank) == node_of(world_rank) && rank % period == world_rank % period)
            members_add(&members, rank);
    return members;
}

static MPI_Comm split(int type, const char *resource)
{
    MPI_Info info;
    MPI_Comm made;
    MPI_Info_create(&info);
    if (resource)
        MPI_Info_set(info, RESOURCE_KEY, resource);
    MPI_Comm_split_type(MPI_COMM_WORLD, type, -world_rank, info, &made);
    MPI_Info_free(&info);
    return made;
}

/* A sanitizer may have a thread too. The library's own are left where they are. */
static void bind_threads_of_program(const cpu_set_t *chosen)
{
    DIR *threads = opendir("/proc/self/task");
    CHECK(threads);
    for (const struct dirent *entry; (entry = readdir(threads));) {
        const int thread = (int)strtol(entry->d_name, NULL, 10);
        char path[48], name[sizeof THREAD_PREFIX] = "";
        snprintf(path, sizeof path, "/proc/self/task/%d/comm", thread);
        text_read_file(path, name, sizeof name);
        if (thread && strcmp(name, THREAD_PREFIX) != 0)
            CHECK_EQUAL(sched_setaffinity(thread, sizeof *chosen, chosen), 0);
    }
    closedir(threads);
}

/* Returns how many hardware threads the ranks have between them. */
static int confine(void)
{
    cpu_set_t allowed, chosen;
    CHECK_EQUAL(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    MPI_Allreduce(MPI_IN_PLACE, &allowed, sizeof allowed, MPI_BYTE, MPI_BOR, MPI_COMM_WORLD);
    const int used = CPU_COUNT(&allowed) > 1 ? 2 : 1;
    int cpu = -1;
    for (int passed = 0; passed <= world_rank % used;)
        passed += CPU_ISSET(++cpu, &allowed) != 0;
    CPU_ZERO(&chosen);
    CPU_SET(cpu, &chosen);
    bind_threads_of_program(&chosen);
    return used;
}

static void test_nodes(void)
{
    const Members node = neighbours(1);
    check_and_free(split(MPI_COMM_TYPE_SHARED, NULL), &node, NULL);
    check_and_free(split(MPI_COMM_TYPE_HW_GUIDED, "mpi_shared_memory"), &node, NULL);
    check_and_free(split(MPI_COMM_TYPE_RESOURCE_GUIDED, "hwloc://Machine"), &node, NULL);
    CHECK(split(MPI_COMM_TYPE_HW_GUIDED, NULL) == MPI_COMM_NULL);
    CHECK(split(MPI_COMM_TYPE_HW_GUIDED, "abacus") == MPI_COMM_NULL);
    const Members even = world_rank % 2 ? (Members){0} : neighbours(2);
    check_and_free(split(world_rank % 2 ? MPI_UNDEFINED : MPI_COMM_TYPE_SHARED, NULL), &even, NULL);
}

static void test_hardware_threads(void)
{
    const int used = confine();
    const Members sharing = neighbours(used);
    check_and_free(split(MPI_COMM_TYPE_HW_GUIDED, "hwloc://PU"), &sharing, NULL);
    check_and_free(split(MPI_COMM_TYPE_RESOURCE_GUIDED, " HWThread\n"), &sharing, NULL);

    MPI_Info info;
    char value[MPI_MAX_INFO_VAL];
    int flag;
    MPI_Get_hw_resource_info(&info);
    MPI_Info_get_string(info, "hwloc://PU", &(int){sizeof value}, value, &flag);
    CHECK(flag && strcmp(value, "true") == 0);
    MPI_Info_free(&info);

    /* An unguided split names the resource that it chose, and a guided one by that name agrees. */
    MPI_Comm made, next;
    MPI_Info_create(&info);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_HW_UNGUIDED, -world_rank, info, &made);
    MPI_Info_get_string(info, RESOURCE_KEY, &(int){sizeof value}, value, &flag);
    MPI_Info_free(&info);
    CHECK_EQUAL(flag, used > 1);
    if (!flag) {
        CHECK(made == MPI_COMM_NULL);
        return;
    }
    MPI_Comm_split_type(made, MPI_COMM_TYPE_HW_UNGUIDED, 0, MPI_INFO_NULL, &next);
    CHECK(next == MPI_COMM_NULL);
    check_and_free(made, &sharing, NULL);
    check_and_free(split(MPI_COMM_TYPE_HW_GUIDED, value), &sharing, NULL);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    const char *simulated = getenv("STRAND_SIMULATED_NODES");
    nodes = simulated ? (int)strtol(simulated, NULL, 10) : 1;
    test_nodes();
    if (nodes == 1)
        test_hardware_threads();
    return test_finish();
}
