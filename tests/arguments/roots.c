/* The calls that join groups of processes read most of their arguments only in the root or leader. */
#include "tests/arguments/calls.h"

#define JUNK_POINTER ((void *)0x7770)
#define JUNK_INFO ((MPI_Info)0x7770)
#define JUNK_COMM ((MPI_Comm)0x7770)

static void check_and_disconnect(MPI_Comm *joined, int remote_size)
{
    int size;
    MPI_Comm_remote_size(*joined, &size);
    CHECK_EQUAL(size, remote_size);
    ACCEPTED(MPI_Comm_disconnect(joined));
}

static void test_ports(bool leads)
{
    char port[MPI_MAX_PORT_NAME] = "";
    const char *name = leads ? port : JUNK_POINTER;
    MPI_Info info = leads ? MPI_INFO_NULL : JUNK_INFO;
    MPI_Comm joined;
    if (own_rank == 0)
        ACCEPTED(MPI_Open_port(MPI_INFO_NULL, port));
    MPI_Bcast(port, sizeof port, MPI_CHAR, 0, MPI_COMM_WORLD);
    if (own_rank < 2)
        ACCEPTED(MPI_Comm_accept(name, info, 0, own_half, &joined));
    else
        ACCEPTED(MPI_Comm_connect(name, info, 0, own_half, &joined));
    check_and_disconnect(&joined, 2);
    if (own_rank == 0)
        MPI_Close_port(port);
}

static void test_groups(bool leads)
{
    MPI_Group local, remote;
    MPI_Comm joined;
    MPI_Comm_group(between_halves, &local);
    MPI_Comm_remote_group(between_halves, &remote);
    ACCEPTED(MPI_Intercomm_create_from_groups(local, 0, leads ? remote : MPI_GROUP_NULL, leads ? 0 : -7,
                                              "halves", MPI_INFO_NULL, MPI_ERRORS_RETURN, &joined));
    MPI_Comm_free(&joined);
    MPI_Group_free(&local);
    MPI_Group_free(&remote);
}

static void test_spawning(char *program)
{
    MPI_Comm joined;
    if (own_rank == 0)
        ACCEPTED(MPI_Comm_spawn(program, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, own_half, &joined,
                                MPI_ERRCODES_IGNORE));
    else if (own_rank == 1)
        ACCEPTED(MPI_Comm_spawn(JUNK_POINTER, JUNK_POINTER, -7, JUNK_INFO, 0, own_half, &joined,
                                MPI_ERRCODES_IGNORE));
    else if (own_rank == 2)
        ACCEPTED(MPI_Comm_spawn_multiple(1, &program, MPI_ARGVS_NULL, (int[]){1}, (MPI_Info[]){MPI_INFO_NULL},
                                         0, own_half, &joined, MPI_ERRCODES_IGNORE));
    else
        ACCEPTED(MPI_Comm_spawn_multiple(7, JUNK_POINTER, JUNK_POINTER, JUNK_POINTER, JUNK_POINTER, 0,
                                         own_half, &joined, MPI_ERRCODES_IGNORE));
    check_and_disconnect(&joined, 1);
}

void test_roots(char *program)
{
    const bool leads = own_rank % 2 == 0;
    MPI_Comm joined;
    case_describe(NULL, "junk outside the root");
    ACCEPTED(MPI_Intercomm_create(own_half, 0, leads ? MPI_COMM_WORLD : JUNK_COMM, leads ? own_rank ^ 2 : -7,
                                  0, &joined));
    MPI_Comm_free(&joined);
    test_groups(leads);
    test_ports(leads);
    test_spawning(program);
}
