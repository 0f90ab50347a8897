/* Four ranks on two nodes: shared memory within each, the network between them, and wildcards across both. */
#include "endpoints/transport/net/worker.h"
#include "tests/support/test.h"

enum { RANKS = 4, MESSAGES = 40, TAGS = 5, LARGE = 20000 };

static bool is_neighbour(int rank)
{
    return rank / 2 == world_rank / 2;
}

/* Ranks 2 and 3 send nothing until rank 0 has, so it can have heard from neither. */
static void addresses_are_fetched_on_first_use(void)
{
    int token = 0;
    if (world_rank == 0) {
        CHECK(!peers_reached[2] && !contact_find(2));
        MPI_Ssend(&token, 1, MPI_INT, 2, 0, MPI_COMM_WORLD);
        CHECK(contact_find(2) && !contact_find(3) && !peers_reached[3]);
        MPI_Send(&token, 1, MPI_INT, 2, 0, MPI_COMM_WORLD);
    } else if (world_rank == 2) {
        MPI_Recv(&token, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(&token, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Send(&token, 1, MPI_INT, 3, 0, MPI_COMM_WORLD);
    } else if (world_rank == 3) {
        MPI_Recv(&token, 1, MPI_INT, 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

static void wildcards_keep_each_senders_order(int tag_wanted)
{
    static int out[MESSAGES][LARGE], in[LARGE];
    MPI_Request sends[MESSAGES * RANKS];
    for (int m = 0; m < MESSAGES; m++) {
        out[m][0] = m;
        for (int to = 0; to < RANKS; to++)
            MPI_Isend(out[m], m % 8 ? 1 : LARGE, MPI_INT, to,
                      tag_wanted == MPI_ANY_TAG ? m % TAGS : tag_wanted, MPI_COMM_WORLD,
                      &sends[m * RANKS + to]);
    }
    int expected[RANKS] = {0};
    for (int i = 0; i < MESSAGES * RANKS; i++) {
        MPI_Status status;
        MPI_Recv(in, LARGE, MPI_INT, MPI_ANY_SOURCE, tag_wanted, MPI_COMM_WORLD, &status);
        CHECK_EQUAL(in[0], expected[status.MPI_SOURCE]++);
    }
    MPI_Waitall(MESSAGES * RANKS, sends, MPI_STATUSES_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void only_other_nodes_are_on_the_network(void)
{
    for (int rank = 0; rank < RANKS; rank++) {
        CHECK_EQUAL(peer_get(rank)->local, is_neighbour(rank));
        CHECK_EQUAL(contact_find(rank) == NULL, is_neighbour(rank));
    }
}

/* An argument names the network. */
int main(int argc, char **argv)
{
    test_start(MPI_THREAD_MULTIPLE);
    CHECK_EQUAL(world_size, RANKS);
    addresses_are_fetched_on_first_use();
    wildcards_keep_each_senders_order(9);
    wildcards_keep_each_senders_order(MPI_ANY_TAG);
    only_other_nodes_are_on_the_network();
    CHECK(argc == 1 || !strcmp(net_provider_in_use().name, argv[1]));
    return test_finish();
}
