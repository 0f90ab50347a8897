#include "src/tools/mpiexec/asking.h"

#include "endpoints/base/text.h"
#include "src/launcher/time_limit.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>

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
static bool catches_or_blocks(pid_t pid)
{
    Status status;
    read_status(pid, pid, &status);
    return set_has(&status, "\nSigCgt:", SIGUSR1) ||
           (set_has(&status, "\nSigBlk:", SIGUSR1) && !set_has(&status, "\nSigBlk:", SIGSEGV));
}

/* During sigwait the signals do not show as blocked. They are the call's first argument. */
static bool awaits(pid_t pid, pid_t thread)
{
    char path[64], call[256] = "", *arguments;
    snprintf(path, sizeof path, "/proc/%d/task/%d/syscall", pid, thread);
    text_read_file(path, call, sizeof call);
    if (strtol(call, &arguments, 10) != SYS_rt_sigtimedwait)
        return false;
    uint64_t set = 0;
    const struct iovec there = {(void *)(uintptr_t)strtoull(arguments, NULL, 16), sizeof set};
    return process_vm_readv(pid, &(struct iovec){&set, sizeof set}, 1, &there, 1, 0) > 0 &&
           set >> (SIGUSR1 - 1) & 1;
}

static bool is_reporter(pid_t pid, pid_t thread)
{
    Status status;
    read_status(pid, thread, &status);
    return strstr(status.text, "Name:\t" REPORTER_THREAD "\n") && !set_has(&status, "\nSigBlk:", SIGURG);
}

/* SIGURG for the whole process would cut short a sleep of its main thread, which the report should show. */
void pass_on_sigusr1(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *threads = opendir(path);
    bool takes_it = catches_or_blocks(pid);
    pid_t reporter = 0;
    for (const struct dirent *entry; threads && !takes_it && (entry = readdir(threads));) {
        const pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        takes_it = awaits(pid, thread);
        reporter = !reporter && is_reporter(pid, thread) ? thread : reporter;
    }
    if (threads)
        closedir(threads);
    if (takes_it)
        kill(pid, SIGUSR1);
    else if (!reporter || tgkill(pid, reporter, SIGURG) != 0)
        kill(pid, SIGURG);
}
