/* A rank inherits what mpiexec did, apart from its streams, its seat and its connections. */
#include "src/tools/mpiexec/process.h"

#include "endpoints/base/ulimits.h"
#include "src/tools/mpiexec/environment.h"
#include "src/tools/mpiexec/options.h"
#include "src/tools/mpiexec/tickets.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

static sigset_t rank_signals;
static struct rlimit rank_files;

typedef struct {
    int standard[3];
    Connections connections;
} Inherited;

void process_prepare(const sigset_t *mask)
{
    rank_signals = *mask;
    getrlimit(RLIMIT_NOFILE, &rank_files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){rank_files.rlim_max, rank_files.rlim_max});
}

static Words rank_environment(const Rank *rank, const Place *place, const Seat *seat, const Inherited *ends)
{
    Words environment = environment_of_rank(&rank->job->plan.programs[rank->appnum], place, seat);
    if (!words_value(&environment, "PYTHONUNBUFFERED")) /* a script may never load the library */
        words_add(&environment, "PYTHONUNBUFFERED=1");
    tickets_describe(rank, &ends->connections, &environment);
    return environment;
}

void process_follow(pid_t parent, const int standard[3])
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(STATUS_FAILED);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(standard[fd], fd);
}

_Noreturn void process_exec(const Program *program, char **environment)
{
    if (!program->directory || chdir(program->directory) == 0)
        execve(program->file, program->arguments.items, environment);

    char text[1024];
    snprintf(text, sizeof text, "mpiexec: cannot run '%.800s': %s\n", program->file,
             errno == ENOENT ? "its interpreter is missing" : strerrordesc_np(errno));
    UNUSED const ssize_t written = write(STDERR_FILENO, text, strlen(text));
    if (on_giving_up)
        on_giving_up(STATUS_CANNOT_RUN);
    _exit(STATUS_CANNOT_RUN);
}

/* In the child of a process with threads, so it allocates nothing. */
static _Noreturn void become_rank(const Rank *rank, const Inherited *ends, const Seat *seat,
                                  char **environment, pid_t parent)
{
    process_follow(parent, ends->standard);
    fcntl(ends->connections.socket, F_SETFD, 0);
    fcntl(ends->connections.lifeline, F_SETFD, 0);
    if (seat->bound)
        sched_setaffinity(0, sizeof seat->mask, seat->mask.parts);
    setrlimit(RLIMIT_NOFILE, &rank_files);
    sigprocmask(SIG_SETMASK, &rank_signals, NULL);
    process_exec(&rank->job->plan.programs[rank->appnum], environment);
}

static bool fork_rank(Rank *rank, const Place *place, const Seat *seat, const Inherited *ends)
{
    Words environment = rank_environment(rank, place, seat, ends);
    const pid_t parent = getpid(), child = fork();
    if (child == 0)
        become_rank(rank, ends, seat, environment.items, parent);
    rank->pid = child < 0 ? 0 : child;
    words_free(&environment);
    return child > 0;
}

char *process_start(Rank *rank)
{
    const Job *job = rank->job;
    const Place place = {rank->number, job->size, job->universe_size, rank->appnum, 0,
                         rank->number, job->size};
    const Seat seat = job->number == 0 ? placement_seat(&place) : (Seat){0};
    Inherited ends = {.connections = {-1, -1}};
    const StreamsOwner owner = {.rank = rank->number, .job = job->number};
    char *why = streams_open(&options.streams, &owner, ends.standard);
    if (!why && !(tickets_connect(rank, &ends.connections) && fork_rank(rank, &place, &seat, &ends)))
        why = text_format("%s", ulimit_strerror(errno));
    for (size_t i = 0; i < COUNT_OF(ends.standard); i++)
        close(ends.standard[i]);
    close(ends.connections.socket);
    close(ends.connections.lifeline);
    return why;
}
