/* A wrong guess either way is bad, but SIGUSR1 kills a process that does not take it. So doubt means no. */
#include "src/tools/mpiexec/asking.h"

#include "endpoints/base/clock.h"
#include "endpoints/base/text.h"
#include "src/launcher/job_socket.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

static bool has(uint64_t set, int signal)
{
    return set >> (signal - 1) & 1;
}

static uint64_t read_set(pid_t pid, const char *name)
{
    char path[32], status[8192] = "";
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    text_read_file(path, status, sizeof status);
    const char *line = strstr(status, name);
    return line ? strtoull(line + strlen(name), NULL, 16) : 0;
}

/* Valgrind catches every signal, and so does bash with a trap on EXIT, only to die of it afterwards. */
static bool catches(pid_t pid)
{
    const uint64_t caught = read_set(pid, "\nSigCgt:");
    return has(caught, SIGUSR1) && !(has(caught, SIGVTALRM) && has(caught, SIGXFSZ) && has(caught, SIGSYS));
}

/* For a signalfd or a later sigwait. But the C library blocks all signals now and then, and a rank has
 * mpiexec's mask until it becomes its program. */
static bool blocks(pid_t pid)
{
    const uint64_t blocked = read_set(pid, "\nSigBlk:");
    return has(blocked, SIGUSR1) && !has(blocked, SIGSEGV) && blocked != read_set(getpid(), "\nSigBlk:");
}

/* During sigwait the signals do not show as blocked. They are the call's first argument. */
static bool thread_awaits(pid_t pid, const char *thread)
{
    char path[300], call[256] = "", *arguments;
    snprintf(path, sizeof path, "/proc/%d/task/%s/syscall", pid, thread);
    text_read_file(path, call, sizeof call);
    if (strtol(call, &arguments, 10) != SYS_rt_sigtimedwait)
        return false;
    uint64_t set = 0;
    const struct iovec there = {(void *)(uintptr_t)strtoull(arguments, NULL, 16), sizeof set};
    return process_vm_readv(pid, &(struct iovec){&set, sizeof set}, 1, &there, 1, 0) > 0 && has(set, SIGUSR1);
}

static bool awaits(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *threads = opendir(path);
    if (!threads)
        return false;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(threads));)
        found = entry->d_name[0] != '.' && thread_awaits(pid, entry->d_name);
    closedir(threads);
    return found;
}

/* Not by a signal, which would cut short the sleep that the report should show. A full queue has others. */
static bool ask_for_report(const Rank *rank)
{
    const uint64_t now = clock_nanoseconds();
    const int fd = job_socket_connect(rank->job->id, JOB_SOCKET_REPORTS, (uint64_t)rank->number);
    if (fd < 0)
        return false;
    send(fd, &now, sizeof now, MSG_DONTWAIT | MSG_NOSIGNAL);
    close(fd);
    return true;
}

void pass_on_sigusr1(const Rank *rank, pid_t pid)
{
    if (catches(pid) || blocks(pid) || awaits(pid))
        kill(pid, SIGUSR1);
    else if (pid != rank->client || !ask_for_report(rank))
        kill(pid, SIGURG);
}
