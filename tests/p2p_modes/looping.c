/* A loop on a call of these modes moves other work. Rank 0 repeats one until rank 1, whose synchronous send
 * it has to answer, tells it through a file to stop. */
#include "tests/support/test.h"

#include <fcntl.h>

enum { LARGE = 1 << 17 };

static MPI_Request sending, receiving, buffered;
static char flag_name[64];

static void bsend(void)
{
    MPI_Bsend(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF);
}

static void start_bsend(void)
{
    MPI_Start(&buffered);
    MPI_Wait(&buffered, MPI_STATUS_IGNORE);
}

static void flush(void)
{
    MPI_Buffer_flush();
}

static void iflush(void)
{
    MPI_Request request;
    MPI_Buffer_iflush(&request);
    MPI_Request_free(&request);
}

static void pready(void)
{
    MPI_Pready_list(0, NULL, sending);
}

static void parrived(void)
{
    int flag;
    MPI_Parrived(receiving, 0, &flag);
    CHECK(flag);
}

/* Returns how often rank 0 made the call. */
static long loop_on(void (*call)(void))
{
    static char data[LARGE];
    MPI_Request pending[2];
    long calls = 0;
    MPI_Ibarrier(MPI_COMM_WORLD, &pending[0]);
    if (world_rank == 0) {
        MPI_Irecv(data, LARGE, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &pending[1]);
        for (; unlink(flag_name) != 0; calls++)
            call();
    } else {
        MPI_Issend(data, LARGE, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &pending[1]);
    }
    MPI_Waitall(2, pending, MPI_STATUSES_IGNORE);
    if (world_rank == 1)
        CHECK_EQUAL(close(open(flag_name, O_CREAT | O_WRONLY, 0600)), 0);
    MPI_Barrier(MPI_COMM_WORLD);
    return calls;
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    int id = getpid();
    MPI_Bcast(&id, 1, MPI_INT, 0, MPI_COMM_WORLD);
    snprintf(flag_name, sizeof flag_name, "looping-%d.flag", id);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    MPI_Bsend_init(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF, &buffered);
    MPI_Psend_init(NULL, 1, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &sending);
    MPI_Precv_init(NULL, 1, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &receiving);
    MPI_Start(&sending);

    loop_on(flush);
    loop_on(iflush);
    loop_on(pready);
    loop_on(parrived);
    for (long sent = loop_on(bsend) + loop_on(start_bsend); sent > 0; sent--)
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);

    MPI_Start(&receiving);
    MPI_Pready(0, sending);
    MPI_Wait(&sending, MPI_STATUS_IGNORE);
    MPI_Wait(&receiving, MPI_STATUS_IGNORE);
    MPI_Request_free(&sending);
    MPI_Request_free(&receiving);
    MPI_Request_free(&buffered);
    return test_finish();
}
