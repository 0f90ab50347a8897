/* What is made from an intercommunicator keeps the jobs connected after that has been disconnected. Workers
 * send on it and finalise at once, while their receiver sleeps. */
#include "tests/support/test.h"

#include <signal.h>

enum { MESSAGES = 100, COUNT = 5000, SLEEP_MICROSECONDS = 300000 };

static int data[COUNT];
static volatile MPI_Comm never_freed[4]; /* kept where LeakSanitizer finds them */
static volatile MPI_Win never_freed_window;

static MPI_Comm spawn(const char *program, char *role)
{
    MPI_Comm worker;
    MPI_Comm_spawn(program, (char *[]){role, NULL}, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &worker,
                   MPI_ERRCODES_IGNORE);
    return worker;
}

static void send_all(MPI_Comm comm)
{
    for (int i = 0; i < MESSAGES; i++) {
        data[0] = i;
        data[COUNT - 1] = getpid();
        MPI_Send(data, COUNT, MPI_INT, 0, 0, comm);
    }
}

/* Returns the sender's process. */
static int receive_all(MPI_Comm comm, int source)
{
    for (int i = 0; i < MESSAGES; i++) {
        MPI_Recv(data, COUNT, MPI_INT, source, 0, comm, MPI_STATUS_IGNORE);
        CHECK_EQUAL(data[0], i);
    }
    return data[COUNT - 1];
}

static MPI_Comm derive(MPI_Comm original, const char *role, bool worker)
{
    MPI_Comm made;
    if (strcmp(role, "dup") == 0)
        MPI_Comm_dup(original, &made);
    else
        MPI_Intercomm_merge(original, worker, &made);
    MPI_Comm_disconnect(&original);
    return made;
}

static MPI_Win window_on(MPI_Comm merged)
{
    MPI_Win win;
    MPI_Win_create(data, sizeof data, sizeof *data, MPI_INFO_NULL, merged, &win);
    MPI_Comm_disconnect(&merged);
    return win;
}

/* The manager introduces its two workers, who then have no other connection. */
static MPI_Comm meet_through_manager(MPI_Comm merged, MPI_Comm bridge, int other_leader)
{
    MPI_Comm both, all, pair;
    MPI_Intercomm_create(merged, 0, bridge, other_leader, 0, &both);
    MPI_Intercomm_merge(both, merged == MPI_COMM_SELF, &all);
    int rank;
    MPI_Comm_rank(all, &rank);
    MPI_Comm_split(all, rank == 0 ? MPI_UNDEFINED : 0, 0, &pair);
    MPI_Comm_disconnect(&all);
    MPI_Comm_disconnect(&both);
    MPI_Comm_disconnect(merged == MPI_COMM_SELF ? &bridge : &merged);
    return pair;
}

static void work(const char *role, MPI_Comm parent)
{
    if (strcmp(role, "third") == 0) {
        send_all(never_freed[0] = meet_through_manager(MPI_COMM_SELF, parent, 0));
        return;
    }
    MPI_Comm comm = derive(parent, role, true);
    if (strcmp(role, "window") == 0) {
        data[0] = getpid();
        never_freed_window = window_on(comm);
    } else if (strcmp(role, "second") == 0) {
        never_freed[0] = meet_through_manager(comm, MPI_COMM_NULL, 0);
        usleep(SLEEP_MICROSECONDS);
        CHECK(kill(receive_all(never_freed[0], 1), 0) == 0);
    } else {
        send_all(never_freed[0] = comm);
    }
}

static void manage(const char *program)
{
    never_freed[0] = derive(spawn(program, "dup"), "dup", false);
    MPI_Comm merged = derive(spawn(program, "merge"), "merge", false);
    never_freed_window = window_on(derive(spawn(program, "window"), "window", false));
    MPI_Comm second = derive(spawn(program, "second"), "second", false), third = spawn(program, "third");
    CHECK(meet_through_manager(second, third, 0) == MPI_COMM_NULL);
    MPI_Comm_disconnect(&third);

    usleep(SLEEP_MICROSECONDS);
    CHECK(kill(receive_all(never_freed[0], 0), 0) == 0);
    CHECK(kill(receive_all(merged, 1), 0) == 0);
    MPI_Comm_free(&merged);
    int owner;
    MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, never_freed_window);
    MPI_Get(&owner, 1, MPI_INT, 1, 0, 1, MPI_INT, never_freed_window);
    MPI_Win_unlock(1, never_freed_window);
    CHECK(kill(owner, 0) == 0);
}

int main(int argc, char **argv)
{
    MPI_Comm parent;
    test_start(MPI_THREAD_SINGLE);
    MPI_Comm_get_parent(&parent);
    CHECK_EQUAL(argc, parent == MPI_COMM_NULL ? 1 : 2);
    if (parent == MPI_COMM_NULL)
        manage(argv[0]);
    else
        work(argv[1], parent);
    return test_finish();
}
