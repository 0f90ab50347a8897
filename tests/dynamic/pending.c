/* Calls that connect and disconnect, beside communication that is still pending. Two ranks. */
#include "locks/compiler.h"
#include "tests/init/sessions.h"

#include <signal.h>

enum { WORDS = 300000 };

static int words[WORDS];

/* The buffers of freed requests are the program's again afterwards. */
static void test_disconnect_completes(void)
{
    MPI_Comm comm;
    MPI_Datatype strided;
    MPI_Request request;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Type_vector(WORDS / 2, 1, 2, MPI_INT, &strided);
    MPI_Type_commit(&strided);
    for (int i = 0; i < WORDS; i++)
        words[i] = world_rank == 0 ? i : -1;
    if (world_rank == 0)
        MPI_Isend(words, 1, strided, 1, 0, comm, &request);
    else
        MPI_Irecv(words, 1, strided, 0, 0, comm, &request);
    MPI_Request_free(&request);
    MPI_Type_free(&strided);
    MPI_Comm_disconnect(&comm);
    for (int i = WORDS - 2; i >= 0; i -= 2) {
        CHECK_EQUAL(words[i], i);
        words[i] = 0;
    }
}

/* The publisher first needs its synchronous send matched. */
static void test_look_ups_progress(void)
{
    char port[MPI_MAX_PORT_NAME] = "somewhere", service[40];
    int owner = getpid();
    MPI_Bcast(&owner, 1, MPI_INT, 0, MPI_COMM_WORLD);
    snprintf(service, sizeof service, "pending %d", owner);
    MPI_Request request = MPI_REQUEST_NULL;
    if (world_rank == 0) {
        usleep(20000);
        MPI_Ssend(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
        MPI_Publish_name(service, MPI_INFO_NULL, port);
    } else {
        MPI_Irecv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
        while (MPI_Lookup_name(service, MPI_INFO_NULL, port) != MPI_SUCCESS)
            continue;
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* The child can finalise and exit while its parent goes on with the world model. */
static void test_session_ends_its_connection(char *program)
{
    Opened alone = session_open("mpi://SELF", "spawning");
    MPI_Comm inter;
    int child;
    MPI_Comm_spawn(program, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, alone.comm, &inter, MPI_ERRCODES_IGNORE);
    MPI_Recv(&child, 1, MPI_INT, 0, 0, inter, MPI_STATUS_IGNORE);
    MPI_Comm_free(&inter);
    session_close(&alone);
    while (kill(child, 0) == 0)
        usleep(2000);
}

int main(UNUSED int argc, char **argv)
{
    MPI_Comm parent;
    test_start(MPI_THREAD_SINGLE);
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL) {
        MPI_Send(&(int){getpid()}, 1, MPI_INT, 0, 0, parent);
        return test_finish();
    }
    test_disconnect_completes();
    if (world_rank == 0)
        test_session_ends_its_connection(argv[0]);
    test_return_errors();
    test_look_ups_progress();
    return test_finish();
}
