/* The mpiexec that spawns for a process which our mpiexec did not start. Any thread may enter. */
#include "src/launcher/client.h"

#include "src/launcher/installation.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static Lock lock;
static _Atomic pid_t manager; /* set under the lock, once `server` is open */
static PmiLink server;

/* The socket becomes its standard input. It inherits no other descriptor but those for output, or it would
 * keep this process's connections open. */
static Result run_mpiexec(int socket, pid_t *child)
{
    char path[INSTALLED_PATH_BYTES];
    if (!installed_path("bin/mpiexec", path))
        return result_fail("cannot find the folder of the MPI library, beside which mpiexec is");

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int error = posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
    if (!error)
        error = posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    if (!error)
        error = posix_spawn(child, path, &actions, NULL, (char *[]){path, "--serve", NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error ? result_fail("cannot run %s: %s", path, strerror(error)) : RESULT_OK;
}

static Result start_locked(void)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0)
        return result_fail("cannot make a socket for mpiexec: %s", strerror(errno));
    pid_t child = 0;
    Result result = run_mpiexec(pair[1], &child);
    close(pair[1]);
    if (result == RESULT_OK)
        result = pmi_link_open(&server, pair[0]);
    if (result == RESULT_OK)
        manager = child;
    else
        close(pair[0]);
    return result;
}

Result manager_link(PmiLink **link)
{
    if ((*link = pmi_own_mpiexec()))
        return RESULT_OK;
    lock_acquire(&lock, LOCK_OUTER);
    const Result result = manager ? RESULT_OK : start_locked();
    lock_release(&lock);
    *link = &server;
    return result;
}

bool manager_started(void)
{
    return manager != 0;
}

void manager_finish(void)
{
    if (!manager)
        return;
    pmi_link_finalize(&server);
    shutdown(server.fd, SHUT_RDWR);
    if (ftrylockfile(stdout) == 0) { /* a late failure among the spawned processes still ends this one */
        fflush(stdout);
        funlockfile(stdout);
    }
    while (waitpid(manager, NULL, 0) < 0 && errno == EINTR)
        continue;
}
