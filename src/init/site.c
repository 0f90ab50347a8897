#include "src/init/site.h"

#include "endpoints/base/cgroup.h"
#include "endpoints/base/text.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

enum { PROCESSORS_MAX = 8192 };

typedef struct {
    cpu_set_t parts[PROCESSORS_MAX / CPU_SETSIZE];
} Processors;

int site_launcher_socket(void)
{
    const char *text = getenv("PMI_FD");
    return text ? (int)strtol(text, NULL, 10) : -1;
}

static int parent_of(int pid)
{
    char path[32], text[256] = "";
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    text_read_file(path, text, sizeof text);
    const char *end_of_name = strrchr(text, ')'); /* the state and the parent follow */
    return end_of_name && strlen(end_of_name) > 3 ? (int)strtol(end_of_name + 3, NULL, 10) : 0;
}

/* Whether a process was started with that "NAME=value". */
static bool has_variable(int pid, const char *wanted)
{
    char path[32], bytes[4096];
    snprintf(path, sizeof path, "/proc/%d/environ", pid);
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool found = false;
    const char *next = wanted; /* NULL once the present variable differs */
    for (ssize_t got; !found && (got = read(fd, bytes, sizeof bytes)) > 0;) {
        for (ssize_t i = 0; i < got && !found; i++) {
            const bool same = next && *next == bytes[i];
            found = same && !bytes[i];
            next = !bytes[i] ? wanted : same ? next + 1 : NULL;
        }
    }
    close(fd);
    return found;
}

/* A wrapper has the job's variables, and the launcher has not. Process 1 has adopted an orphan, and would
 * stand for everybody. */
static int ancestor_outside_of(const char *job)
{
    char variable[512];
    snprintf(variable, sizeof variable, "PMIX_NAMESPACE=%s", job);
    int pid = getppid();
    while (pid > 1 && has_variable(pid, variable))
        pid = parent_of(pid);
    return pid > 1 ? pid : 0;
}

int site_launcher_pid(void)
{
    struct ucred maker;
    if (getsockopt(site_launcher_socket(), SOL_SOCKET, SO_PEERCRED, &maker, &(socklen_t){sizeof maker}) == 0)
        return maker.pid;
    const char *job = getenv("PMIX_NAMESPACE");
    return job ? ancestor_outside_of(job) : 0;
}

static bool read_affinity(int pid, Processors *set)
{
    return sched_getaffinity(pid, sizeof *set, set->parts) == 0;
}

int site_own_processors(void)
{
    Processors own;
    const long allowed =
        read_affinity(0, &own) ? CPU_COUNT_S(sizeof own, own.parts) : sysconf(_SC_NPROCESSORS_ONLN);
    return (int)size_min((size_t)allowed, (size_t)cgroup_processors(CGROUP_SELF));
}

/* A rank's own affinity and quota may be only its share, so the launcher's stand for the job's. The former
 * lies within the job's cpuset, and says nothing if the rank has been placed outside it. */
static long job_affinity_count(int launcher_pid)
{
    Processors own, launcher;
    if (read_affinity(0, &own) && read_affinity(launcher_pid, &launcher)) {
        const int count = CPU_COUNT_S(sizeof launcher, launcher.parts);
        CPU_OR_S(sizeof own, own.parts, own.parts, launcher.parts);
        if (CPU_COUNT_S(sizeof own, own.parts) == count)
            return count;
    }
    return sysconf(_SC_NPROCESSORS_ONLN);
}

bool site_is_crowded(int ranks, int launcher_pid)
{
    if (!launcher_pid)
        return ranks > sysconf(_SC_NPROCESSORS_ONLN);
    return ranks > 1 && (ranks > job_affinity_count(launcher_pid) || ranks > cgroup_processors(launcher_pid));
}
