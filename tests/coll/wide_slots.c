/* Data of every size near the room of a slot, when the settings ask for slots as large as slices. */
#include "tests/support/test.h"

enum { RANKS = 4, ROOM = 4096, FEW = 8 };

static unsigned char bytes[RANKS * ROOM];

static void broadcast(int size)
{
    for (int i = 0; i < size; i++)
        bytes[i] = world_rank ? 0 : (unsigned char)(i % 251);
    MPI_Bcast(bytes, size, MPI_BYTE, 0, MPI_COMM_WORLD);
    for (int i = 0; i < size; i++)
        CHECK_EQUAL(bytes[i], i % 251);
}

/* Only rank 0's blocks are all of one size. */
static void exchange_in_place(int size)
{
    int counts[RANKS], places[RANKS];
    for (int rank = 0; rank < RANKS; rank++) {
        counts[rank] = rank && world_rank ? FEW : size;
        places[rank] = rank * ROOM;
    }
    memset(bytes, world_rank, sizeof bytes);
    MPI_Alltoallv(MPI_IN_PLACE, NULL, NULL, MPI_BYTE, bytes, counts, places, MPI_BYTE, MPI_COMM_WORLD);
    for (int rank = 0; rank < RANKS; rank++)
        for (int i = 0; i < counts[rank]; i++)
            CHECK_EQUAL(bytes[places[rank] + i], rank);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    CHECK_EQUAL(world_size, RANKS);
    for (int size = ROOM - 128; size <= ROOM; size += 6) {
        broadcast(size);
        exchange_in_place(size / (RANKS - 1));
    }
    return test_finish();
}
