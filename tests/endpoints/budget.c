/* Each endpoint keeps memory for its rings, also after its thread has exited. That leaves room for payloads
 * under STRAND_SHM_BYTES, and under the limit on a file's size that the argument gives. */
#include "tests/p2p/pattern.h"

#include <sys/resource.h>

enum { THREADS = 40, SIZE = 8192, MESSAGES = 512, TAG_PAYLOAD = 1 };

static MPI_Comm comms[THREADS];
static pthread_barrier_t all_alive;

static void send_and_exit(int thread)
{
    MPI_Send(NULL, 0, MPI_BYTE, 1, 0, comms[thread]);
    pthread_barrier_wait(&all_alive);
}

/* No receive is posted before the barrier, so a send completes only if there is memory for its payload. */
static void send_payloads(void)
{
    unsigned char *data = pattern_new(0, SIZE);
    for (int i = 0, done; i < MESSAGES; i++) {
        MPI_Request request;
        MPI_Isend(data, SIZE, MPI_BYTE, 1, TAG_PAYLOAD, MPI_COMM_WORLD, &request);
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        CHECK(done);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    free(data);
}

static void receive_all(void)
{
    unsigned char *data = test_alloc(SIZE);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int thread = 0; thread < THREADS; thread++)
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, comms[thread], MPI_STATUS_IGNORE);
    for (int i = 0; i < MESSAGES; i++)
        MPI_Recv(data, SIZE, MPI_BYTE, 0, TAG_PAYLOAD, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(pattern_holds(data, 0, SIZE));
    free(data);
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        const rlim_t bytes = strtoull(argv[1], NULL, 10);
        CHECK_EQUAL(setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, bytes}), 0);
    }
    test_start(MPI_THREAD_MULTIPLE);
    for (int thread = 0; thread < THREADS; thread++)
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[thread]);
    if (world_rank == 0) {
        pthread_barrier_init(&all_alive, NULL, THREADS);
        test_threads(THREADS, send_and_exit);
        send_payloads();
    } else {
        receive_all();
    }
    for (int thread = 0; thread < THREADS; thread++)
        MPI_Comm_free(&comms[thread]);
    return test_finish();
}
