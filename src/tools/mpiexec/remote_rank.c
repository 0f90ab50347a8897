/* The mpiexec that another launcher starts for one rank. It becomes the program, unless the output has to be
 * labelled or filed. It then stays as the program's parent, in its process group, and ends as that ends. */
#include "src/tools/mpiexec/handover.h"

#include "src/launcher/correction.h"
#include "src/launcher/wire.h"
#include "src/tools/mpiexec/environment.h"
#include "src/tools/mpiexec/launchers.h"
#include "src/tools/mpiexec/libraries.h"
#include "src/tools/mpiexec/lines.h"
#include "src/tools/mpiexec/options.h"
#include "src/tools/mpiexec/orders.h"
#include "src/tools/mpiexec/output.h"
#include "src/tools/mpiexec/process.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static char host[HOST_NAME_MAX + 1];

static _Noreturn void fail(const Place *place, int status, const char *why)
{
    give_up(status, "rank %d on %s: %s", place->rank, host, why);
}

/* Hydra would let the other ranks wait for ever for one that has exited. It drops output that it has yet to
 * read when it gets the request. */
static void abort_hydra(int status)
{
    enum { PATIENCE_MILLISECONDS = 1000 };
    int fd, unread;
    if (!pmi_number(getenv("PMI_FD"), 0, INT_MAX, &fd))
        return;
    for (int waited = 0;
         waited < PATIENCE_MILLISECONDS && ioctl(STDERR_FILENO, FIONREAD, &unread) == 0 && unread > 0;
         waited++)
        usleep(1000);
    dprintf(fd, "cmd=abort exitcode=%d\n", status);
}

static Place find_place(const Orders *orders)
{
    Place place = {.size = orders->layout.size, .universe_size = orders->universe_size};
    if (!pmi_number(getenv(orders->rank_variable), 0, place.size - 1, &place.rank))
        give_up(STATUS_FAILED, "the launcher has not set %s to a rank of this job on %s",
                orders->rank_variable, host);
    int *hosts = layout_hosts(&orders->layout);
    place.host = hosts[place.rank];
    for (int rank = 0; rank < place.size; rank++) {
        place.local_size += hosts[rank] == place.host;
        place.local_rank += hosts[rank] == place.host && rank < place.rank;
    }
    free(hosts);
    for (int before = orders->counts[0]; before <= place.rank;)
        before += orders->counts[++place.appnum];
    return place;
}

static Program *find_program(const Orders *orders, const Place *place)
{
    if (options.plan.count != orders->programs)
        fail(place, STATUS_USAGE, "the command line gives other programs here than on the first host");
    for (int i = 0; i < orders->programs; i++)
        options.plan.programs[i].count = orders->counts[i];
    Program *program = &options.plan.programs[place->appnum];
    char *why;
    const int status = program_resolve(program, &why);
    if (status)
        fail(place, status, why);
    return program;
}

static void take_seat(const Place *place, const Seat *seat)
{
    if (seat->bound && sched_setaffinity(0, sizeof seat->mask, seat->mask.parts) != 0)
        fail(place, STATUS_FAILED, text_format("cannot bind it: %s", strerror(errno)));
    if (options.show_bindings) {
        char *line = placement_describe(place, seat, host);
        dprintf(STDERR_FILENO, "mpiexec: %s\n", line);
        free(line);
    }
}

/* The launcher knows of one program only. And srun, when it is told each rank's host, claims that no two
 * ranks share one. The true mapping starts with the name of its step, since a rank may start another. */
static void correct_launcher(Words *environment, const Place *place, const Layout *layout)
{
    enum { MAPPING_BYTES_MAX = 1 << 16 }; /* without a longer one, the ranks compare their hosts' names */
    int socket = -1;
    pmi_number(getenv("PMI_FD"), 0, INT_MAX, &socket);
    words_set(environment, CORRECTION_VARIABLE, "%x.%x.%" PRIx64 ".", place->appnum, place->universe_size,
              correction_connection(socket));
    if (!getenv("PMI_JOBID"))
        return;
    char *mapping = layout_mapping(layout);
    words_set(environment, "MPIEXEC_MAPPING", "%s %s", getenv("PMI_JOBID"),
              strlen(mapping) <= MAPPING_BYTES_MAX ? mapping : "");
    free(mapping);
}

static _Noreturn void end_as(int status)
{
    if (WIFEXITED(status))
        _exit(WEXITSTATUS(status));
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, WTERMSIG(status));
    prctl(PR_SET_DUMPABLE, 0); /* a core file would replace the program's */
    signal(WTERMSIG(status), SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &one, NULL);
    raise(WTERMSIG(status));
    _exit(STATUS_SIGNAL + WTERMSIG(status));
}

/* The launchers signal a rank's whole process group or step, so the program gets each signal without help.
 * The connection to the launcher stays open here, since Hydra kills the job as soon as it closes. */
static _Noreturn void run_as_child(const Program *program, char **environment, const Place *place,
                                   const Streams *streams)
{
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    signal(SIGCHLD, SIG_DFL);
    output_start();
    int ends[3], status;
    const StreamsOwner owner = {.rank = place->rank, .host_number = place->host, .alone = true};
    const char *why = streams_open(streams, &owner, ends);
    const pid_t parent = getpid(), child = why ? -1 : fork();
    if (child < 0)
        fail(place, STATUS_FAILED, why ? why : text_format("cannot start it: %s", strerror(errno)));
    if (child == 0) {
        process_follow(parent, ends);
        sigprocmask(SIG_SETMASK, &before, NULL);
        process_exec(program, environment);
    }
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        close(ends[i]);
    waitpid(child, &status, 0);
    on_giving_up = NULL;
    output_linger();
    const int error = output_finish();
    if (error && status == 0)
        fail(place, STATUS_FAILED, text_format("some output could not be written: %s", strerror(error)));
    end_as(status);
}

static _Noreturn void run(const Program *program, char **environment, const Place *place)
{
    Streams streams = options.streams;
    const bool reads = streams.input_rank == place->rank || streams.input_rank == INPUT_ALL;
    streams.input_rank = reads ? place->rank : INPUT_NONE;
    for (size_t i = 0; i < COUNT_OF(streams.files); i++)
        if (is_launchers_file(streams.files[i]))
            streams.files[i] = NULL;
    if (streams.label || streams.timestamps || streams.files[0] || streams.files[1])
        run_as_child(program, environment, place, &streams);
    if (!reads)
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    if (streams.merged)
        dup2(STDOUT_FILENO, STDERR_FILENO);
    process_exec(program, environment);
}

_Noreturn void remote_rank_run(char **arguments)
{
    gethostname(host, sizeof host);
    const Orders orders = orders_read(arguments);
    if (strcmp(orders.rank_variable, hydra.rank_variable) == 0)
        on_giving_up = abort_hydra;
    const Place place = find_place(&orders);
    options.as_rank = true;
    lines_carried = orders.files;
    options_parse(orders.command.items);
    if (options.abi != ABI_NONE)
        libraries_use_abi();
    const Program *program = find_program(&orders, &place);
    const Seat seat = placement_seat(&place);
    take_seat(&place, &seat);

    Words environment = environment_of_rank(program, &place, &seat);
    environment_keep_launcher(&environment);
    correct_launcher(&environment, &place, &orders.layout);
    run(program, environment.items, &place);
}
