/* Starts ranks and judges how they end. Ranks stay in mpiexec's process group, so a terminal treats the job
 * as one program; mpiexec is their subreaper, so whatever they start can be found and killed. */
#include "src/tools/mpiexec/job.h"

#include "src/launcher/ancestors.h"
#include "src/tools/mpiexec/asking.h"
#include "src/tools/mpiexec/ending.h"
#include "src/tools/mpiexec/fit.h"
#include "src/tools/mpiexec/options.h"
#include "src/tools/mpiexec/process.h"
#include "src/tools/mpiexec/server.h"
#include "src/tools/mpiexec/ties.h"

#include <dirent.h>
#include <errno.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static Job *jobs;      /* the newest first */
static Job *jobs_over; /* to be freed once no caller has them in hand */
static void *jobs_by_id, *ranks_by_pid;
static int jobs_made, ranks_running;
static int typed; /* a signal that the terminal has sent to the whole process group */

static int compare_ids(const void *a, const void *b)
{
    const uint64_t one = ((const Job *)a)->id, other = ((const Job *)b)->id;
    return (one > other) - (one < other);
}

static int compare_pids(const void *a, const void *b)
{
    return ((const Rank *)a)->pid - ((const Rank *)b)->pid;
}

void jobs_prepare(const sigset_t *mask)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    process_prepare(mask);
}

static bool start_rank(Rank *rank)
{
    char *why = process_start(rank);
    if (why) {
        rank_fail(rank, STATUS_FAILED, "could not be started: %s", why);
        free(why);
        server_detach(rank);
        close(rank->lifeline);
        return false;
    }
    rank->job->running++;
    ranks_running++;
    must_have(tsearch(rank, &ranks_by_pid, compare_pids));
    return true;
}

/* The universe is never smaller than all that is running. */
static int universe_with(int newcomers)
{
    const int running = ranks_running + newcomers;
    const int wanted = options.universe_size ? options.universe_size : processors_allowed();
    return wanted > running ? wanted : running;
}

static Job *job_new(int size)
{
    Job *job = must_have(malloc(sizeof *job));
    *job = (Job){.next = jobs,
                 .link = &jobs,
                 .number = jobs_made++,
                 .size = size,
                 .universe_size = universe_with(size),
                 .ranks = must_have(calloc(size, sizeof *job->ranks))};
    for (int i = 0; i < size; i++)
        job->ranks[i] = (Rank){.socket.fd = -1, .job = job, .number = i, .lifeline = -1};
    if (getentropy(&job->id, sizeof job->id) != 0)
        give_up(STATUS_FAILED, "cannot get random numbers: %s", strerror(errno));
    must_have(tsearch(job, &jobs_by_id, compare_ids));
    if (jobs)
        jobs->link = &job->next;
    return jobs = job;
}

/* The first job stays, and so does one whose parent has yet to hear why it did not start. */
static void free_later_if_over(Job *job)
{
    if (job->number == 0 || job->running > 0 || (job->failure && !job->failure_told))
        return;
    tdelete(job, &jobs_by_id, compare_ids);
    job->next_over = jobs_over;
    jobs_over = job;
}

static void job_free(Job *job)
{
    *job->link = job->next;
    if (job->next)
        job->next->link = job->link;
    ties_cut_all(job);
    server_close(job);
    plan_free(&job->plan);
    free(job->ranks);
    free(job->failure);
    free(job);
}

Job *job_start(Plan *plan, const char *parent_port)
{
    Job *job = job_new((int)plan_size(plan));
    job->plan = *plan;
    *plan = (Plan){0};
    server_open(job, parent_port);
    Rank *rank = job->ranks;
    for (int appnum = 0; appnum < job->plan.count; appnum++) {
        for (int i = 0; i < job->plan.programs[appnum].count; i++, rank++) {
            rank->appnum = appnum;
            if (!start_rank(rank))
                return job;
        }
    }
    return job;
}

Job *job_spawn(const Rank *parent, Plan *plan, const char *port, char **why)
{
    for (int i = 0; i < plan->count && parent->job->plan.count > 0; i++) {
        Words environment = {0};
        words_add_all(&environment, &parent->job->plan.programs[parent->appnum].environment);
        for (size_t k = 0; k < plan->programs[i].environment.count; k++)
            words_assign(&environment, plan->programs[i].environment.items[k]);
        words_free(&plan->programs[i].environment);
        plan->programs[i].environment = environment;
    }
    if (parent->job->failed) {
        *why = text_format("the spawning job has failed");
    } else if (plan_resolve(plan, why) == 0 && fit_check_plan(plan, true, why) == 0) {
        Job *job = job_start(plan, port);
        tie_set(job->ranks, parent->job, true); /* before it can say so itself */
        return job;
    }
    plan_free(plan);
    return NULL;
}

void job_adopt(int socket)
{
    Job *job = job_new(1);
    job->running = ranks_running = 1;
    server_open(job, NULL);
    server_attach(job->ranks, socket);
}

void job_set_id(Job *job, uint64_t id)
{
    if (job->plan.count > 0)
        return;
    tdelete(job, &jobs_by_id, compare_ids);
    job->id = id;
    must_have(tsearch(job, &jobs_by_id, compare_ids));
}

Job *job_with_id(uint64_t id)
{
    Job *const *found = tfind(&(Job){.id = id}, &jobs_by_id, compare_ids);
    return found ? *found : NULL;
}

void job_tell_failure(Job *job)
{
    job->failure_told = true;
    free_later_if_over(job);
}

bool jobs_running(void)
{
    for (Job *job; (job = jobs_over);) {
        jobs_over = job->next_over;
        job_free(job);
    }
    return ranks_running > 0;
}

Job *jobs_newest(void)
{
    return jobs;
}

/* Whether it is connected to the first job and to all that are running. */
static bool connected_to_all(Job *job)
{
    ties_mark_connected(job);
    for (const Job *other = jobs; other; other = other->next)
        if ((other->running > 0 || other->number == 0) && !other->marked)
            return false;
    return true;
}

static bool adopted(const Rank *rank)
{
    return rank->job->plan.count == 0;
}

static void send_signal(const Rank *rank, pid_t pid, int signal)
{
    if (signal == SIGUSR1)
        pass_on_sigusr1(rank, pid);
    else if (signal != typed || getpgid(pid) != getpgrp())
        kill(pid, signal);
}

void job_signal(const Job *job, int signal)
{
    for (int i = 0; i < job->size && job->running > 0; i++) {
        const Rank *rank = &job->ranks[i];
        if (!rank->pid)
            continue;
        if (rank->stage == RANK_INITIALISED && rank->socket.fd >= 0 && rank->client > 0 &&
            rank->client != rank->pid)
            send_signal(rank, rank->client, signal);
        send_signal(rank, rank->pid, signal);
    }
}

void job_kill(const Job *job)
{
    job_signal(job, SIGKILL);
    if (adopted(job->ranks) && job->ranks->client == getppid())
        kill(job->ranks->client, SIGKILL);
}

void jobs_note_signal(int signal, int code)
{
    typed = code == SI_KERNEL && signal != SIGHUP ? signal : 0; /* that one goes to the session's leader */
}

void jobs_signal(int signal)
{
    for (const Job *job = jobs; job; job = job->next)
        job_signal(job, signal);
}

static void blame(Rank *rank, Cause cause, int status, const char *what)
{
    Job *job = rank->job;
    char *why;
    if (adopted(rank)) {
        why = text_format("the spawning process (pid %d) %s", rank->client, what);
    } else {
        char place[32] = "", pid[24] = "";
        if (job->number > 0)
            snprintf(place, sizeof place, " of spawned job %d", job->number);
        if (rank->pid)
            snprintf(pid, sizeof pid, ", pid %d", rank->pid);
        why = text_format("rank %d%s (%s%s) %s", rank->number, place,
                          job->plan.programs[rank->appnum].arguments.items[0], pid, what);
    }
    if (job->number > 0 && job->initialised < job->size && !job->failure) {
        job->failure = why;
        job_signal(job, SIGKILL);
        return;
    }
    if (!job->failure && !job->failed) {
        if (connected_to_all(job))
            ending_begin(cause, SIGTERM, status, why);
        else
            ending_begin_for(job, cause, status, why);
    }
    free(why);
}

void rank_fail(Rank *rank, int status, const char *format, ...)
{
    char what[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    blame(rank, CAUSE_RANK, status, what);
}

static void judge(Rank *rank, int status)
{
    char what[512];
    if (WIFSIGNALED(status)) {
        const int signal = WTERMSIG(status);
        snprintf(what, sizeof what, "was killed by signal %d (%s)", signal, strsignal(signal));
        blame(rank, CAUSE_CRASH, STATUS_SIGNAL + signal, what);
    } else if (WEXITSTATUS(status) != 0) {
        const bool unloaded = WEXITSTATUS(status) == STATUS_NOT_FOUND && rank->stage == RANK_STARTED;
        char *advice = unloaded ? fit_advice_on_loading(rank) : NULL;
        snprintf(what, sizeof what, "exited with status %d%s%s", WEXITSTATUS(status), advice ? "; " : "",
                 advice ? advice : "");
        free(advice);
        blame(rank, rank->stage == RANK_FINALISED ? CAUSE_LATE_EXIT : CAUSE_RANK, WEXITSTATUS(status), what);
    } else if (rank->stage == RANK_INITIALISED) {
        rank_fail(rank, STATUS_FAILED, "exited without calling MPI_Finalize");
    } else if (rank->stage == RANK_STARTED && rank->job->number > 0) {
        rank_fail(rank, STATUS_FAILED, "exited without calling MPI_Init");
    }
}

static void retire(Rank *rank)
{
    server_detach(rank);
    close(rank->lifeline);
    if (rank->pid)
        tdelete(rank, &ranks_by_pid, compare_pids);
    rank->pid = 0;
    rank->ended = true;
    ranks_running--;
    if (--rank->job->running == 0)
        ties_cut_all(rank->job);
    free_later_if_over(rank->job);
}

void rank_disconnected(Rank *rank)
{
    if (!adopted(rank))
        return; /* its exit status will say more */
    if (rank->stage == RANK_INITIALISED && jobs_made > 1)
        rank_fail(rank, STATUS_FAILED, "ended without calling MPI_Finalize");
    retire(rank);
}

static Rank *rank_with_pid(pid_t pid)
{
    Rank *const *found = tfind(&(Rank){.pid = pid}, &ranks_by_pid, compare_pids);
    return found ? *found : NULL;
}

void jobs_reap(void)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        Rank *rank = rank_with_pid(pid);
        if (!rank)
            continue;
        server_drain(rank); /* its last words may be an abort */
        judge(rank, status);
        retire(rank);
        server_check_barrier(rank->job);
    }
}

/* Returns whether there was one. */
static bool kill_orphans(void)
{
    bool found = false;
    DIR *processes = opendir("/proc");
    for (const struct dirent *entry; processes && (entry = readdir(processes));) {
        const pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && ancestor_parent(pid) == getpid() && kill(pid, SIGKILL) == 0)
            found |= waitpid(pid, NULL, 0) == pid;
    }
    if (processes)
        closedir(processes);
    return found;
}

void jobs_kill(void)
{
    jobs_signal(SIGKILL);
    for (Job *job = jobs; job; job = job->next) {
        for (int i = 0; i < job->size && job->running > 0; i++) {
            Rank *rank = &job->ranks[i];
            if (rank->pid)
                waitpid(rank->pid, NULL, 0);
            if (rank->pid || adopted(rank))
                retire(rank);
        }
    }
    /* Each death makes the children of the dead ours. */
    while (waitpid(-1, NULL, WNOHANG) >= 0 && kill_orphans())
        continue;
}
