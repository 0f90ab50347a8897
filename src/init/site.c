#include "src/init/site.h"

#include "endpoints/base/cgroup.h"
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

/* These are NULL unless the program has an OpenMP runtime. The last is in LLVM's and Intel's alone. */
__attribute__((weak)) int omp_get_num_places(void);
__attribute__((weak)) int omp_get_place_num_procs(int place);
__attribute__((weak)) void omp_get_place_proc_ids(int place, int *ids);
__attribute__((weak)) int kmp_get_blocktime(void);

/* Under OMP_PROC_BIND, GCC's OpenMP runtime binds the first thread to its place before main, and only the
 * list of places still shows the rest. The other runtimes bind at their first call, which must not be ours.
 */
static void add_openmp_places(Processors *set)
{
    for (int place = 0; omp_get_num_places && !kmp_get_blocktime && place < omp_get_num_places(); place++) {
        const int count = omp_get_place_num_procs(place);
        int processors[count + 1];
        omp_get_place_proc_ids(place, processors);
        for (int i = 0; i < count; i++)
            CPU_SET_S((size_t)processors[i], sizeof *set, set->parts);
    }
}

int site_own_processors(Processors *own)
{
    *own = (Processors){0};
    const bool known = read_affinity(0, own);
    add_openmp_places(own);
    const long allowed = known ? CPU_COUNT_S(sizeof *own, own->parts) : sysconf(_SC_NPROCESSORS_ONLN);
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
