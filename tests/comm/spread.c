/* Communicators made one after another use different endpoints, whoever led their making. */
#include "src/comm/comm.h"
#include "tests/comm/members.h"

static MPI_Comm parents[MEMBERS_MAX];
static EndpointSet used;

static void check_fresh(MPI_Comm handle)
{
    Comm *comm;
    CHECK_EQUAL(comm_check(handle, &comm), MPI_SUCCESS);
    const EndpointSet endpoint = context_endpoint(&comm->lanes[LANE_USER], 0);
    CHECK(!(used & endpoint));
    used |= endpoint;
    MPI_Comm_free(&handle);
}

static void test_one_for_each_endpoint(int leaders)
{
    used = 0;
    for (unsigned i = 0; i < endpoint_count; i++) {
        MPI_Comm made;
        if (i % 3 == 0)
            MPI_Comm_dup(parents[i % leaders], &made);
        else if (i % 3 == 1)
            MPI_Comm_split(parents[i % leaders], world_rank % 2, 0, &made);
        else
            MPI_Comm_split_type(parents[i % leaders], MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &made);
        check_fresh(made);
    }
    CHECK_EQUAL(used, endpoints_all());
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    CHECK(endpoint_count > 1);
    for (int leader = 0; leader < world_size; leader++)
        MPI_Comm_split(MPI_COMM_WORLD, 0, world_rank != leader, &parents[leader]);
    test_one_for_each_endpoint(1);
    test_one_for_each_endpoint(world_size);
    for (int leader = 0; leader < world_size; leader++)
        MPI_Comm_free(&parents[leader]);
    return test_finish();
}
