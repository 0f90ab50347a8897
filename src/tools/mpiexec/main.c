/* mpiexec starts the ranks of a job on this host, serves them PMI-1, forwards their output, and ends them all
 * if one fails. This file has the main thread's loop and its signals. */
#include "src/tools/mpiexec/allocation.h"
#include "src/tools/mpiexec/ending.h"
#include "src/tools/mpiexec/fit.h"
#include "src/tools/mpiexec/handover.h"
#include "src/tools/mpiexec/input.h"
#include "src/tools/mpiexec/job.h"
#include "src/tools/mpiexec/libraries.h"
#include "src/tools/mpiexec/options.h"
#include "src/tools/mpiexec/orders.h"
#include "src/tools/mpiexec/output.h"
#include "src/tools/mpiexec/placement.h"
#include "src/tools/mpiexec/suspend.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <unistd.h>

static int events;

void watch_add(Watch *watch)
{
    if (epoll_ctl(events, EPOLL_CTL_ADD, watch->fd, &(struct epoll_event){EPOLLIN, {.ptr = watch}}) != 0)
        give_up(STATUS_FAILED, "cannot watch a descriptor: %s", strerror(errno));
}

void watch_close(Watch *watch)
{
    if (watch->fd < 0)
        return;
    /* Closing alone is not enough while a child that has yet to exec holds a copy. */
    epoll_ctl(events, EPOLL_CTL_DEL, watch->fd, NULL);
    close(watch->fd);
    watch->fd = -1;
}

static void take_signal(Watch *watch)
{
    struct signalfd_siginfo received;
    if (read(watch->fd, &received, sizeof received) != sizeof received)
        return;
    const int signal = (int)received.ssi_signo;
    if (signal == SIGCHLD) {
        jobs_reap();
    } else if (signal == SIGUSR1 || signal == SIGUSR2) {
        jobs_signal(signal);
    } else if (signal != SIGPIPE && (!options.serve || signal == SIGTERM)) {
        /* When serving, what the terminal sends is for the processes themselves to act on. */
        char why[96];
        snprintf(why, sizeof why, "the job was ended by signal %d (%s) to mpiexec", signal,
                 strsignal(signal));
        jobs_note_signal(signal, received.ssi_code);
        ending_begin(CAUSE_OUTSIDE, signal, STATUS_SIGNAL + signal, why);
    }
}

static void watch_signals(void)
{
    static Watch watch = {.readable = take_signal};
    static const int wanted[] = {SIGCHLD, SIGINT, SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2, SIGPIPE};
    sigset_t set, before;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        sigaddset(&set, wanted[i]);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* not under nohup */
        sigaddset(&set, SIGHUP);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &set, &before);
    if (options.serve)
        sigemptyset(&before); /* it is that of whichever thread spawned first */
    jobs_prepare(&before);
    watch.fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    watch_add(&watch);
}

/* What this host cannot do ends mpiexec here, before any rank has started. */
static void seat_ranks(void)
{
    Place *places = placement_places();
    if (options.show_map)
        placement_show_map(places);
    for (const Place *place = places; place < places + places->size; place++) {
        const Seat seat = placement_seat(place);
        char *line = options.show_bindings ? placement_describe(place, &seat, NULL) : NULL;
        if (line)
            fprintf(stderr, "mpiexec: %s\n", line);
        free(line);
    }
    free(places);
}

static void start_job(void)
{
    char *why;
    int status = plan_resolve(&options.plan, &why);
    if (!status)
        status = fit_check_plan(&options.plan, false, &why);
    if (status)
        give_up(status, "%s", why);
    seat_ranks();
    if (options.dry_run)
        _exit(puts("mpiexec would run this job itself, on this host") < 0 || fflush(stdout) != 0);
    output_start();
    suspend_watch();
    job_start(&options.plan, NULL);
    input_start();
}

static void run(void)
{
    for (int wait; wait = ending_advance(), jobs_running();) {
        /* One at a time, since handling an event can close what another names. */
        struct epoll_event event;
        if (epoll_wait(events, &event, 1, wait) == 1) {
            Watch *watch = event.data.ptr;
            watch->readable(watch);
        }
    }
}

/* The verdict comes last, after whatever the ranks said as they failed. */
static int finish(void)
{
    int status;
    const char *verdict = ending_verdict(&status);
    output_linger();
    if (verdict || status)
        jobs_kill();

    /* Only output is left, which may wait for its reader for ever. */
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    const int error = output_finish();
    if (error) {
        char text[128];
        snprintf(text, sizeof text, "some of the job's output could not be written: %s", strerror(error));
        output_say(text);
    }
    if (verdict)
        output_say(verdict);
    return error && !verdict && !status ? STATUS_FAILED : status;
}

int main(UNUSED int count, char **arguments)
{
    /* If a standard descriptor is closed, the next file that we open must not be taken for it. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
    if (arguments[1] && strcmp(arguments[1], ORDERS_OPTION) == 0)
        remote_rank_run(arguments + 2);
    options_parse(arguments);
    if (options.hosts.count == 0 && !options.serve)
        allocation_add(&options.hosts);
    options_say_ignored();
    placement_settle();
    if (options.timeout && !options.serve)
        ending_set_limit(options.timeout);
    if (options.abi != ABI_NONE)
        libraries_use_abi();
    libraries_guard_open_mpi();
    hand_over_if_needed(arguments);

    const pid_t parent = getppid();
    events = epoll_create1(EPOLL_CLOEXEC);
    watch_signals();
    if (options.serve) {
        output_start();
        job_adopt(STDIN_FILENO);
    } else {
        start_job();
    }
    run();
    int status;
    const bool failed = ending_verdict(&status);
    status = finish();
    if (options.serve && failed && getppid() == parent)
        kill(parent, SIGKILL); /* it may be waiting for the processes that have just been killed */
    return status;
}
