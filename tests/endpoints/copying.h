/* The start of the tests of cross-memory copies, which have two ranks. */
#pragma once

#include "endpoints/transport/shm/cross_copy.h"
#include "tests/p2p/pattern.h"

/* Returns whether the kernel lets both ranks copy. Both then take part in a copy, however few cores there
 * are. */
static inline bool start_copying(void)
{
    test_start(MPI_THREAD_SINGLE);
    test_return_errors();
    endpoints_config.crowded = false;
    bool allowed = peer_can_copy(peer_get(1 - world_rank));
    MPI_Allreduce(MPI_IN_PLACE, &allowed, 1, MPI_C_BOOL, MPI_LAND, MPI_COMM_WORLD);
    return allowed;
}

static inline void check_transfer(int sender, int size)
{
    static unsigned serial;
    unsigned char *data = world_rank == sender ? pattern_new(++serial, size) : test_alloc(size);
    if (world_rank == sender) {
        CHECK_EQUAL(MPI_Send(data, size, MPI_BYTE, 1 - sender, 0, MPI_COMM_WORLD), MPI_SUCCESS);
    } else {
        CHECK_EQUAL(MPI_Recv(data, size, MPI_BYTE, sender, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE),
                    MPI_SUCCESS);
        CHECK(pattern_holds(data, ++serial, size));
    }
    free(data);
}
