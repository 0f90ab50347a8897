/* Our mpiexec ends the jobs that are tied to a failed one, if both are its own. Any other job is watched by
 * each process that is tied to it. */
#include "src/dynamic/fate.h"

#include "endpoints/base/memory.h"
#include "endpoints/departure.h"
#include "endpoints/transport/stranger.h"
#include "src/dynamic/liveness.h"
#include "src/launcher/launcher.h"

typedef struct {
    int ties;
    bool same_launcher;
} TiedJob;

static Lock lock; /* also keeps what mpiexec is told in order */
static Map jobs;

/* Both return whether this process has to watch the job itself. */
static bool tie_job(uint64_t id)
{
    lock_acquire(&lock, LOCK_OUTER);
    TiedJob *job = map_find(&jobs, id);
    if (!job) {
        map_put_or_wait(&jobs, id, job = memory_lines_or_wait(sizeof *job));
        job->same_launcher = launcher_tie(id, true);
    }
    job->ties++;
    const bool watch = !job->same_launcher;
    lock_release(&lock);
    return watch;
}

static bool untie_job(uint64_t id)
{
    lock_acquire(&lock, LOCK_OUTER);
    TiedJob *job = map_find(&jobs, id);
    const bool watched = !job->same_launcher;
    if (--job->ties == 0) {
        if (job->same_launcher)
            launcher_tie(id, false);
        free(map_remove(&jobs, id));
    }
    lock_release(&lock);
    return watched;
}

/* How many members from `first` on are of one job. */
static int run_length(const Comm *comm, int first)
{
    const uint64_t job = peer_name(comm_member(comm, first)).job;
    int end = first + 1;
    while (end < comm_member_count(comm) && peer_name(comm_member(comm, end)).job == job)
        end++;
    return end - first;
}

/* Each rank watches another of the run, as far as they go round. */
static int watched_of_run(const Comm *comm, int first, int length)
{
    return comm_member(comm, first + comm->rank % length);
}

void fate_share(const Comm *comm)
{
    for (int first = 0, length; first < comm_member_count(comm); first += length) {
        length = run_length(comm, first);
        const int watched = watched_of_run(comm, first, length);
        if (!peer_is_stranger(watched))
            continue;
        for (int i = first; i < first + length; i++) {
            departure_tie(comm_member(comm, i));
            /* Now, since it may send its last message and exit before this process has had cause to reach it.
             */
            peer_find(comm_member(comm, i));
        }
        if (tie_job(peer_name(watched).job))
            liveness_watch_peer(watched);
    }
}

void fate_part(const Comm *comm)
{
    for (int first = 0, length; first < comm_member_count(comm); first += length) {
        length = run_length(comm, first);
        const int watched = watched_of_run(comm, first, length);
        if (!peer_is_stranger(watched))
            continue;
        if (untie_job(peer_name(watched).job))
            liveness_unwatch_peer(watched);
        for (int i = first; i < first + length; i++)
            departure_untie(comm_member(comm, i));
    }
}
