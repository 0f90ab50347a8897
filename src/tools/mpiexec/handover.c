/* Chooses the launcher for a job on other hosts, and becomes it. */
#include "src/tools/mpiexec/handover.h"

#include "src/launcher/ticket.h"
#include "src/tools/mpiexec/allocation.h"
#include "src/tools/mpiexec/ending.h"
#include "src/tools/mpiexec/fit.h"
#include "src/tools/mpiexec/launchers.h"
#include "src/tools/mpiexec/lines.h"
#include "src/tools/mpiexec/options.h"
#include "src/tools/mpiexec/orders.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const Launcher *const launchers[] = {&srun, &hydra, &prterun};

static Spread spread_of(const Place *places)
{
    Spread spread;
    int *used = must_have(calloc(options.hosts.count, sizeof *used));
    spread.host_count = layout_from_places(&spread.layout, places, used);
    spread.hosts = must_have(calloc(spread.host_count, sizeof *spread.hosts));
    for (int rank = 0, i = 0; rank < places->size; rank++) {
        if (places[rank].local_rank > 0)
            continue;
        Host *host = &spread.hosts[i];
        *host = options.hosts.items[used[i++]];
        host->slots = places[rank].local_size;
        host->user = host->local ? NULL : host->user;
        if (host->slots > RANKS_MAX)
            give_up(STATUS_USAGE, "%s would get %d ranks, which are more than the %d that one host may run",
                    host->name, host->slots, RANKS_MAX);
    }
    free(used);
    return spread;
}

static int find_node(const Hosts *nodes, const char *name)
{
    char *without_domain = must_have(strndup(name, strcspn(name, ".")));
    const int whole = hosts_find(nodes, name), found = whole >= 0 ? whole : hosts_find(nodes, without_domain);
    free(without_domain);
    return found;
}

/* If the hosts are all nodes of the Slurm job that mpiexec is in, gives them Slurm's names. */
static bool take_names_of_nodes(Spread *spread)
{
    static Hosts nodes; /* which keeps the names */
    if (getenv("SLURM_JOB_ID"))
        allocation_add_slurm_nodes(&nodes);
    for (int i = 0; i < spread->host_count; i++)
        if (spread->hosts[i].user || find_node(&nodes, spread->hosts[i].name) < 0)
            return false;
    for (int i = 0; i < spread->host_count; i++)
        spread->hosts[i].name = nodes.items[find_node(&nodes, spread->hosts[i].name)].name;
    return true;
}

/* Hydra has the other hosts connect to the name that this one has in the list, and prterun would not know its
 * own name in other letter case. */
static void use_own_name(Spread *spread)
{
    static char own[HOST_NAME_MAX + 1];
    gethostname(own, sizeof own);
    for (Host *host = spread->hosts; host < spread->hosts + spread->host_count; host++) {
        const bool loopback = strncasecmp(host->name, "localhost", 9) == 0 ||
                              strcmp(host->name, "127.0.0.1") == 0 || strcmp(host->name, "::1") == 0;
        if (host->local && (loopback ? spread->host_count > 1 : strcasecmp(host->name, own) == 0))
            host->name = own;
    }
}

static bool is_asked_for(const char *way)
{
    return options.launcher && strcmp(options.launcher, way) == 0;
}

/* What keeps the launcher from doing as the command line asks, or NULL. */
static const char *objection_to(const Launcher *launcher, const Spread *spread)
{
    const int reader = options.streams.input_rank;
    if (launcher == &hydra && reader != 0 && reader != INPUT_NONE)
        return "Hydra gives standard input only to rank 0; for another, use prterun or srun";
    if (launcher == &prterun && reader == INPUT_ALL && (spread->host_count > 1 || !spread->hosts->local))
        return "prterun gives standard input to all ranks only on its own host; choose one rank, or use srun";
    if (launcher == &srun && (options.launcher ? !is_asked_for("slurm") : options.launcher_file != NULL))
        return "srun has only one way to start ranks; leave out -launcher, or use mpiexec.hydra";
    if (launcher == &prterun && is_asked_for("fork"))
        return "-launcher fork with other hosts' names needs mpiexec.hydra";
    return NULL;
}

static const Launcher *find_named(char **file)
{
    *file = find_in_folders(strchr(options.via, '/') ? "" : getenv("PATH"), options.via);
    if (!*file)
        give_up(STATUS_NOT_FOUND, "--via is '%s', but there is no such program", options.via);
    for (size_t i = 0; i < COUNT_OF(launchers); i++)
        if (strstr(strrchr(*file, '/'), launchers[i]->mark))
            return launchers[i];
    give_up(STATUS_USAGE, "--via is '%s'; it must be an srun, an mpiexec.hydra or a prterun", options.via);
}

/* The first that is installed and can do what is asked, or else the last that is installed. */
static const Launcher *find_installed(const Spread *spread, bool in_slurm_job, char **file)
{
    const Launcher *found = NULL;
    for (size_t i = 0; i < COUNT_OF(launchers) && (!found || objection_to(found, spread)); i++) {
        char *path = find_in_folders(getenv("PATH"), launchers[i]->program);
        if (path && (launchers[i] != &srun || in_slurm_job)) {
            found = launchers[i];
            free(*file);
            *file = path;
        } else {
            free(path);
        }
    }
    if (!found)
        give_up(
            STATUS_NOT_FOUND,
            "running on other hosts, such as %s, needs a launcher on PATH: install mpiexec.hydra (the mpich "
            "package of Debian or conda-forge) or prterun (conda-forge's openmpi). srun serves for the "
            "nodes of a Slurm job",
            spread->hosts[spread->hosts->local].name);
    return found;
}

static void add_rank_command(Words *command, const Launcher *launcher, const Spread *spread,
                             int universe_size, char **arguments)
{
    char *own = realpath("/proc/self/exe", NULL);
    if (!own)
        give_up(STATUS_FAILED, "cannot find mpiexec's own file for the other hosts without /proc");
    char count[16];
    snprintf(count, sizeof count, "%d", spread->layout.size);
    words_add(command, "-n");
    words_add(command, count);
    words_add(command, own);
    free(own);

    Orders orders = {launcher->rank_variable, spread->layout, universe_size, .programs = options.plan.count,
                     .files = lines_carried};
    orders.counts = must_have(calloc(orders.programs, sizeof *orders.counts));
    for (int i = 0; i < orders.programs; i++)
        orders.counts[i] = options.plan.programs[i].count;
    words_add(&orders.command, *arguments++);
    words_add_all(&orders.command, &options.implied);
    for (; *arguments; arguments++)
        words_add(&orders.command, *arguments);
    orders_write(&orders, command);
    words_free(&orders.command);
    free(orders.counts);
}

/* If mpiexec is itself a rank, the new ranks must not take its launcher for theirs. */
static void forget_own_launcher(void)
{
    static const char *const names[] = {"PMI_FD",        "PMI_RANK",      "PMI_SIZE",
                                        "PMI_JOBID",     "PMIX_RANK",     "PMIX_NAMESPACE",
                                        TICKET_VARIABLE, "MPIEXEC_CLAIM", "MPIEXEC_PID"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        unsetenv(names[i]);
}

/* Hosts that append to one file of a network file system overwrite each other. */
bool is_launchers_file(const char *pattern)
{
    return pattern && options.streams.files_only && !strstr(pattern, "%r") && !strstr(pattern, "%h") &&
           !strstr(pattern, "%p");
}

/* None of the ranks that share a file can tell that it is the first to open it. */
static void empty_shared_files(const Spread *spread, int target)
{
    const char *pattern = options.streams.files[target - STDOUT_FILENO];
    for (int i = 0; pattern && !strstr(pattern, "%r") && i < spread->host_count; i++) {
        const Host *host = &spread->hosts[i];
        char *path = streams_path(
            pattern, &(StreamsOwner){.host_number = i, .host = host->local ? NULL : host->name}, target);
        if (i == 0 && is_launchers_file(pattern)) {
            const int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
            if (fd < 0 || dup2(fd, target) < 0)
                give_up(STATUS_FAILED, "cannot write to '%s': %s", path, strerror(errno));
        }
        UNUSED const int missing = strncmp(path, "/dev/", 5) == 0 ? 0 : truncate(path, 0); /* not the log */
        free(path);
    }
}

static _Noreturn void hand_over(const Place *places, char **arguments)
{
    Spread spread = spread_of(places);
    const bool in_slurm_job = take_names_of_nodes(&spread);
    char *file = NULL;
    const Launcher *launcher = options.via ? find_named(&file) : find_installed(&spread, in_slurm_job, &file);
    if (launcher != &srun)
        use_own_name(&spread);
    if (objection_to(launcher, &spread))
        give_up(STATUS_USAGE, "%s", objection_to(launcher, &spread));

    if (options.show_map)
        placement_show_map(places);
    Words command = {0};
    words_add(&command, file);
    launcher->add_options(&command, &spread);
    add_rank_command(&command, launcher, &spread, places->universe_size, arguments);
    if (options.dry_run)
        _exit(puts(words_joined(&command, " ")) < 0 || fflush(stdout) != 0);
    fit_check_handed_over(&options.plan);
    forget_own_launcher();
    empty_shared_files(&spread, STDOUT_FILENO);
    empty_shared_files(&spread, STDERR_FILENO);
    ending_leave_watchdog();
    execv(file, command.items);
    give_up(STATUS_CANNOT_RUN, "cannot run %s: %s", file, strerror(errno));
}

void hand_over_if_needed(char **arguments)
{
    if (options.hosts.count == 0 || (!options.via && hosts_all_local(&options.hosts)))
        return;
    Place *places = placement_places();
    if (options.via || places->local_size < places->size || !options.hosts.items[places->host].local)
        hand_over(places, arguments);
    free(places);
}
