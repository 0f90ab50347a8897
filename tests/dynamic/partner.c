/* One of two connected jobs, for the scripts.
 *
 *     partner serve SERVICE ENDING     opens a port, publishes it and prints it
 *     partner find SERVICE ENDING      connects by the published name
 *     partner call PORT ENDING         connects by the port's name
 *     partner spawn - ENDING           spawns two copies
 *
 * The ENDING is "disconnect", "finalize", or "wait", which prints "ready RANK PID" and waits for ever.
 * "part" disconnects, prints that line, and finalises once there is a file named "go".
 * "copy-wait" and "copy-part" do the same on a duplicate, once the original and another copy are gone.
 * "crash" has the last rank of the caller or the child die as soon as it has disconnected.
 * "window-crash" and "file-crash" do the same once a window or a file, the last thing shared, is gone.
 * "copy-free" is "copy-part", but the caller frees its copy before the line, and the server after the file.
 */
#include "tests/dynamic/exchange.h"

#include <signal.h>

static MPI_Comm connect_as(char **argv)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm inter;
    MPI_Comm_get_parent(&inter);
    if (inter != MPI_COMM_NULL)
        return inter;
    if (strcmp(argv[1], "spawn") == 0) {
        MPI_Comm_spawn(argv[0], argv + 1, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter, MPI_ERRCODES_IGNORE);
    } else if (strcmp(argv[1], "serve") == 0) {
        if (world_rank == 0) {
            MPI_Open_port(MPI_INFO_NULL, port);
            MPI_Publish_name(argv[2], MPI_INFO_NULL, port);
            puts(port);
            fflush(stdout);
        }
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter);
    } else {
        const bool named = strcmp(argv[1], "find") == 0;
        if (named)
            MPI_Lookup_name(argv[2], MPI_INFO_NULL, port);
        MPI_Comm_connect(named ? port : argv[2], MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter);
    }
    return inter;
}

static MPI_Comm keep_only_a_copy(MPI_Comm inter)
{
    MPI_Comm copy, merged;
    MPI_Comm_dup(inter, &copy);
    MPI_Intercomm_merge(inter, 0, &merged);
    MPI_Comm_disconnect(&inter);
    MPI_Comm_free(&merged);
    return copy;
}

static void part_by_window(MPI_Comm inter)
{
    MPI_Comm merged;
    MPI_Win win;
    MPI_Intercomm_merge(inter, 0, &merged);
    MPI_Win_create(NULL, 0, 1, MPI_INFO_NULL, merged, &win);
    MPI_Comm_free(&merged);
    MPI_Comm_disconnect(&inter);
    MPI_Win_free(&win);
}

static void part_by_file(MPI_Comm inter)
{
    MPI_Comm merged;
    MPI_File file;
    MPI_Intercomm_merge(inter, 0, &merged);
    const int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    CHECK_EQUAL(MPI_File_open(merged, "shared", mode, MPI_INFO_NULL, &file), MPI_SUCCESS);
    MPI_Comm_free(&merged);
    MPI_Comm_disconnect(&inter);
    CHECK_EQUAL(MPI_File_close(&file), MPI_SUCCESS);
}

int main(int argc, char **argv)
{
    CHECK_EQUAL(argc, 4);
    test_start(MPI_THREAD_SINGLE);
    MPI_Comm inter = connect_as(argv), parent;
    MPI_Comm_get_parent(&parent);
    int remote_size;
    MPI_Comm_remote_size(inter, &remote_size);
    const int number = world_rank + (inter == parent ? remote_size : 0);
    if (strncmp(argv[3], "copy-", 5) == 0) {
        inter = keep_only_a_copy(inter);
        argv[3] += 5;
    }
    if (strstr(argv[3], "crash")) {
        const bool dies = (inter == parent || strcmp(argv[1], "call") == 0) && world_rank == world_size - 1;
        if (strcmp(argv[3], "window-crash") == 0)
            part_by_window(inter);
        else if (strcmp(argv[3], "file-crash") == 0)
            part_by_file(inter);
        else
            MPI_Comm_disconnect(&inter);
        if (dies)
            raise(SIGKILL);
    } else if (strcmp(argv[3], "part") == 0 || strcmp(argv[3], "free") == 0) {
        if (strcmp(argv[3], "part") == 0)
            MPI_Comm_disconnect(&inter);
        else if (strcmp(argv[1], "call") == 0)
            MPI_Comm_free(&inter);
        printf("ready %d %d\n", number, getpid());
        fflush(stdout);
        while (access("go", F_OK) != 0)
            usleep(10000);
        if (inter != MPI_COMM_NULL)
            MPI_Comm_free(&inter);
    } else {
        check_connected(inter, remote_size);
    }
    if (strcmp(argv[3], "wait") == 0) {
        printf("ready %d %d\n", number, getpid());
        fflush(stdout);
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, inter, MPI_STATUS_IGNORE);
    }
    if (strcmp(argv[3], "disconnect") == 0)
        MPI_Comm_disconnect(&inter);
    if (world_rank == 0)
        printf("met %d\n", remote_size);
    return test_finish();
}
