/* Messages that are never received do not end the job, although their sender exits before the receiver has
 * mapped the memory that holds them. With a network, the receiver still polls as it exits; a later session
 * polls too. */
#include "locks/compiler.h"
#include "tests/support/test.h"

#include <signal.h>

enum { SIZE = 1024, MESSAGES = 10000, TAG_PID = 0, TAG_UNREAD = 1, LOOKS_MOST = 6000 };

static void await_exit(int pid)
{
    for (int looks = 0; kill(pid, 0) == 0; looks++) {
        CHECK(looks < LOOKS_MOST);
        usleep(10000);
    }
}

static void poll_in_session(void)
{
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://SELF", &group);
    MPI_Comm_create_from_group(group, "later", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    for (int i = 0, found; i < MESSAGES; i++) {
        MPI_Iprobe(0, TAG_UNREAD, comm, &found, MPI_STATUS_IGNORE);
        CHECK(!found);
    }
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    MPI_Session_finalize(&session);
}

int main(int argc, UNUSED char **argv)
{
    static char data[SIZE];
    sigset_t sent;
    sigemptyset(&sent);
    sigaddset(&sent, SIGUSR1);
    sigprocmask(SIG_BLOCK, &sent, NULL);
    test_start(MPI_THREAD_SINGLE);
    int pid = getpid();
    if (world_rank < 2)
        MPI_Sendrecv_replace(&pid, 1, MPI_INT, 1 - world_rank, TAG_PID, 1 - world_rank, TAG_PID,
                             MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (world_rank == 0) {
        for (int i = 0; i < MESSAGES; i++)
            MPI_Send(data, SIZE, MPI_BYTE, 1, TAG_UNREAD, MPI_COMM_WORLD);
        kill(pid, SIGUSR1);
    } else if (world_rank == 1) {
        sigwait(&sent, &(int){0});
        usleep(100000); /* the last to finalise reads least while it waits for the others */
    }
    test_finish();
    if (world_rank == 1)
        await_exit(pid);
    if (world_rank == 1 && argc > 1)
        poll_in_session();
    return 0;
}
