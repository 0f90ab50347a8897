#include "src/tools/mpiexec/asking.h"

#include "endpoints/base/text.h"
#include "src/launcher/time_limit.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    char text[8192];
} Status;

static void read_status(pid_t pid, pid_t thread, Status *status)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/status", pid, thread);
    *status = (Status){""};
    text_read_file(path, status->text, sizeof status->text);
}

static bool set_has(const Status *status, const char *set, int signal)
{
    const char *line = strstr(status->text, set);
    return line && strtoull(line + strlen(set), NULL, 16) >> (signal - 1) & 1;
}

/* A program blocks it for sigwait or a signalfd. But the C library blocks all signals now and then. */
static bool takes_sigusr1(pid_t pid)
{
    Status status;
    read_status(pid, pid, &status);
    return set_has(&status, "\nSigCgt:", SIGUSR1) ||
           (set_has(&status, "\nSigBlk:", SIGUSR1) && !set_has(&status, "\nSigBlk:", SIGSEGV));
}

/* A signal for the whole process would cut short a sleep of its main thread, which the report should show. */
static bool signal_reporter(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *threads = opendir(path);
    bool sent = false;
    for (const struct dirent *entry; threads && !sent && (entry = readdir(threads));) {
        const pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        Status status;
        read_status(pid, thread, &status);
        sent = strstr(status.text, "Name:\t" REPORTER_THREAD "\n") &&
               !set_has(&status, "\nSigBlk:", SIGURG) && tgkill(pid, thread, SIGURG) == 0;
    }
    if (threads)
        closedir(threads);
    return sent;
}

void pass_on_sigusr1(pid_t pid)
{
    if (takes_sigusr1(pid))
        kill(pid, SIGUSR1);
    else if (!signal_reporter(pid))
        kill(pid, SIGURG);
}
