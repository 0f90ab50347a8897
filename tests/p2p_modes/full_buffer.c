/* A buffered send gets the room of a message that has been received, however long another thread stays in a
 * continuation of the endpoint that has to give it back. */
#include "endpoints/progress/wait.h"
#include "tests/support/test.h"

enum { LARGE = 1 << 17, STAY_MICROSECONDS = 300000 };

static Operation slow;
static _Atomic bool staying;

static Advance stay(Operation *operation)
{
    staying = true;
    usleep(STAY_MICROSECONDS);
    operation_finish(operation, RESULT_OK);
    return ADVANCE_FINISHED;
}

static void *run_slow(UNUSED void *argument)
{
    operation_wait(&slow);
    return NULL;
}

int main(void)
{
    static char room[LARGE + MPI_BSEND_OVERHEAD], data[LARGE];
    pthread_t thread;
    test_start(MPI_THREAD_MULTIPLE);
    test_return_errors();
    MPI_Buffer_attach(room, sizeof room);
    CHECK_EQUAL(MPI_Bsend(data, LARGE, MPI_BYTE, 0, 0, MPI_COMM_SELF), MPI_SUCCESS);
    operation_start(&slow);
    operation_drive(&slow, stay);
    CHECK_EQUAL(pthread_create(&thread, NULL, run_slow, NULL), 0);
    while (!staying)
        usleep(100);
    MPI_Recv(data, LARGE, MPI_BYTE, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    CHECK_EQUAL(MPI_Bsend(data, LARGE, MPI_BYTE, 0, 0, MPI_COMM_SELF), MPI_SUCCESS);
    MPI_Recv(data, LARGE, MPI_BYTE, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    pthread_join(thread, NULL);
    return test_finish();
}
