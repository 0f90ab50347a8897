/* A subject for reports.py. Two threads take turns to send to their own rank. They meet on three
 * communicators, each in another way, and keep apart on a fourth. With an argument, rank 1 finishes only
 * after a line on rank 0's standard input. */
#include "tests/support/test.h"

enum { ROUNDS = 1000, SHARED_TAG = 5, FIRST_OWN_TAG = 10 };
enum { ONE_TAG, ANY_SOURCE, ANY_TAG, APART, COMMS };

static MPI_Comm comms[COMMS];
static pthread_barrier_t turn;

static void echo(int comm, int tag, int source_wanted, int tag_wanted)
{
    int value;
    MPI_Sendrecv(&tag, 1, MPI_INT, 0, tag, &value, 1, MPI_INT, source_wanted, tag_wanted, comms[comm],
                 MPI_STATUS_IGNORE);
    CHECK_EQUAL(value, tag);
}

static void take_turns(int thread)
{
    const int own_tag = FIRST_OWN_TAG + thread;
    for (int round = 0; round < ROUNDS; round++) {
        if (round % 2 == thread) {
            echo(ONE_TAG, SHARED_TAG, 0, SHARED_TAG);
            echo(ONE_TAG, own_tag, 0, own_tag);
            echo(ANY_SOURCE, SHARED_TAG + 1, MPI_ANY_SOURCE, SHARED_TAG + 1);
            echo(ANY_TAG, own_tag, 0, MPI_ANY_TAG);
            echo(APART, own_tag, MPI_ANY_SOURCE, own_tag);
        }
        pthread_barrier_wait(&turn);
    }
}

int main(int argc, char **argv)
{
    static const char *const names[COMMS] = {"one-tag", "any-source", "any-tag", "apart"};
    (void)argv;
    test_start(MPI_THREAD_MULTIPLE);
    for (int i = 0; i < COMMS; i++) {
        MPI_Comm_dup(MPI_COMM_SELF, &comms[i]);
        MPI_Comm_set_name(comms[i], names[i]);
    }
    pthread_barrier_init(&turn, NULL, 2);
    test_threads(2, take_turns);
    for (int i = 0; i < COMMS; i++)
        MPI_Comm_free(&comms[i]); /* the report has to name them all the same */
    if (argc > 1 && world_rank == 0) {
        CHECK_EQUAL(getchar(), '\n');
        MPI_Recv(NULL, 0, MPI_BYTE, 1, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else if (argc > 1 && world_rank == 1) {
        MPI_Ssend(NULL, 0, MPI_BYTE, 0, 7, MPI_COMM_WORLD);
    }
    return test_finish();
}
