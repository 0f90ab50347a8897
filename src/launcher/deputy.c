#include "src/launcher/deputy.h"

#include <errno.h>
#include <spawn.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* A line on standard input dismisses it, and standard output is Hydra's socket. The shell that is started
 * leaves the work to a child, so that the program's own wait() finds no child that it does not know. */
static const char script[] =
    "exec 3<&0; { read -r line <&3 || { echo cmd=finalize; read -r reply <&1; }; } &";

static int dismissal = -1;

/* With no environment, and no descriptor but those two: Hydra waits for a rank's output to close. */
static bool run_shell(int input, int output)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    pid_t shell;
    const bool started = !posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO) &&
                         !posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) &&
                         !posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO) &&
                         !posix_spawn(&shell, "/bin/sh", &actions, NULL,
                                      (char *[]){"sh", "-c", (char *)script, NULL}, (char *[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    while (started && waitpid(shell, NULL, 0) < 0 && errno == EINTR)
        continue;
    return started;
}

void deputy_start(int pmi_socket)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0)
        return;
    if (run_shell(pair[1], pmi_socket))
        dismissal = pair[0];
    else
        close(pair[0]);
    close(pair[1]);
}

void deputy_dismiss(void)
{
    if (dismissal < 0)
        return;
    send(dismissal, "\n", 1, MSG_NOSIGNAL);
    close(dismissal);
    dismissal = -1;
}
