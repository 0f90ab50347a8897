/* Ends a failed run within a second: a signal that ranks can catch, then SIGKILL for all that is left. */
#include "src/tools/mpiexec/ending.h"

#include "endpoints/base/clock.h"
#include "src/launcher/time_limit.h"
#include "src/tools/mpiexec/output.h"
#include "src/tools/mpiexec/ties.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { LATE_EXIT_MILLISECONDS = 500, KILL_MILLISECONDS = 300, OUTSIDE_KILL_MILLISECONDS = 2000 };

/* A second signal from outside ends the job at once, but not so soon after the first. The command timeout
 * sends one to mpiexec and then one to its process group. */
enum { ECHO_MILLISECONDS = 250 };

static struct {
    Cause cause;
    int signal, status;
    uint64_t time;
    char why[1024]; /* empty while all is well */
} verdict;

static int partial_status; /* of the first failure that left other jobs running */
static bool jobs_ending;   /* some job has a step to come */
static int limit_seconds;
static uint64_t limit_at, reports_until, signal_at, kill_at; /* in milliseconds; 0 for never */

static uint64_t now(void)
{
    return clock_nanoseconds() / 1000000;
}

static uint64_t earlier(uint64_t time, uint64_t other)
{
    return !time || (other && other < time) ? other : time;
}

void ending_begin(Cause cause, int signal, int status, const char *why)
{
    if (!verdict.why[0]) {
        verdict.signal = signal;
        verdict.time = now();
        signal_at = now() + (cause == CAUSE_LATE_EXIT ? LATE_EXIT_MILLISECONDS : 0);
        kill_at = signal_at + (cause == CAUSE_OUTSIDE ? OUTSIDE_KILL_MILLISECONDS : KILL_MILLISECONDS);
        limit_at = 0;
    } else if (cause == CAUSE_OUTSIDE) {
        if (now() > verdict.time + ECHO_MILLISECONDS)
            kill_at = now();
        return;
    } else if (reports_until) {
        reports_until = now(); /* the report may never come */
        return;
    } else if (cause != CAUSE_CRASH || verdict.cause != CAUSE_RANK ||
               status == STATUS_SIGNAL + verdict.signal) {
        return;
    }
    verdict.cause = cause;
    verdict.status = status;
    snprintf(verdict.why, sizeof verdict.why, "%s", why);
}

void ending_begin_for(Job *job, Cause cause, int status, const char *why)
{
    if (verdict.why[0])
        return;
    output_interject(why);
    if (!partial_status)
        partial_status = status;
    ties_mark_connected(job);
    for (Job *other = jobs_newest(); other; other = other->next) {
        if (!other->marked)
            continue;
        other->failed = true;
        other->signal_at = now() + (cause == CAUSE_LATE_EXIT ? LATE_EXIT_MILLISECONDS : 0);
        other->kill_at = other->signal_at + KILL_MILLISECONDS;
        jobs_ending = true;
    }
}

/* Returns the time of the next step, or 0. */
static uint64_t advance_jobs(void)
{
    uint64_t next = 0;
    for (Job *job = jobs_newest(); job && jobs_ending; job = job->next) {
        if (job->signal_at && now() >= job->signal_at) {
            job->signal_at = 0;
            job_signal(job, SIGTERM);
        }
        if (job->kill_at && now() >= job->kill_at) {
            job->kill_at = 0;
            job_kill(job);
        }
        next = earlier(next, earlier(job->signal_at, job->kill_at));
    }
    jobs_ending = next != 0;
    return next;
}

void ending_set_limit(int seconds)
{
    limit_seconds = seconds;
    limit_at = now() + 1000ULL * seconds;
    char *deadline = text_format("%" PRId64, time_limit_now() + 1000 * (int64_t)seconds);
    setenv(TIME_LIMIT_VARIABLE, deadline, true);
    free(deadline);
}

/* Not the launcher's own limit: srun's is in minutes, and at Hydra's the exit status is 0. */
void ending_leave_watchdog(void)
{
    unsetenv("MPIEXEC_TIMEOUT");
    const pid_t launcher = getpid(), child = limit_seconds ? fork() : 1;
    if (child < 0)
        give_up(STATUS_FAILED, "cannot keep the time limit: %s", strerror(errno));
    if (child > 0)
        return;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() == launcher && sleep((unsigned)limit_seconds + TIME_LIMIT_GRACE_SECONDS) == 0) {
        fputs("mpiexec: " TIME_LIMIT_VERDICT "\n", stderr);
        kill(launcher, SIGTERM);
    }
    _exit(0);
}

static bool owes_report(const Job *job)
{
    for (int i = 0; i < job->size && job->on_strand && !job->reported && !job->failed; i++)
        if (job->ranks[i].stage == RANK_INITIALISED && !job->ranks[i].ended)
            return true;
    return false;
}

static void await_reports(void)
{
    bool owed = false;
    for (const Job *job = jobs_newest(); job; job = job->next)
        owed |= owes_report(job);
    if (owed && now() < reports_until)
        return;
    reports_until = 0;
    signal_at = now();
    kill_at = signal_at + KILL_MILLISECONDS;
}

int ending_advance(void)
{
    if (limit_at && now() >= limit_at) {
        char why[96];
        snprintf(why, sizeof why, "the job timed out after %d second%s (MPIEXEC_TIMEOUT or --timeout)",
                 limit_seconds, limit_seconds == 1 ? "" : "s");
        ending_begin(CAUSE_RANK, SIGTERM, TIME_LIMIT_STATUS, why);
        verdict.cause = CAUSE_OUTSIDE;
        signal_at = kill_at = 0;
        reports_until = now() + 1000ULL * TIME_LIMIT_GRACE_SECONDS;
    }
    if (reports_until)
        await_reports();
    if (signal_at && now() >= signal_at) {
        signal_at = 0;
        jobs_signal(verdict.signal);
    }
    if (kill_at && now() >= kill_at) {
        signal_at = kill_at = 0;
        jobs_kill();
    }
    const uint64_t next = earlier(advance_jobs(), signal_at ? signal_at
                                                  : kill_at ? kill_at
                                                            : earlier(limit_at, reports_until)),
                   time = now();
    return !next ? -1 : next <= time ? 0 : (int)size_min(next - time, 60000);
}

const char *ending_verdict(int *status)
{
    *status = verdict.why[0] ? verdict.status : partial_status;
    return verdict.why[0] ? verdict.why : NULL;
}
