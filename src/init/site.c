#include "src/init/site.h"

#include "endpoints/base/cgroup.h"
#include "endpoints/base/processors.h"
#include "src/launcher/ancestors.h"
#include "src/launcher/launcher.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

/* A wrapper has the job's variables, and the launcher has not. Process 1 has adopted an orphan, and would
 * stand for everybody. */
static int ancestor_outside_of_job(void)
{
    int pid = getppid();
    while (pid > 1 && ancestor_shares_variable(pid, "PMIX_NAMESPACE"))
        pid = ancestor_parent(pid);
    return pid > 1 ? pid : 0;
}

int site_launcher_pid(void)
{
    struct ucred maker;
    if (getsockopt(launcher_job.socket, SOL_SOCKET, SO_PEERCRED, &maker, &(socklen_t){sizeof maker}) == 0)
        return maker.pid;
    return getenv("PMIX_NAMESPACE") ? ancestor_outside_of_job() : 0;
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
