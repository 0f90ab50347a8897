/* The options of srun, Hydra and prterun. None of them binds: Hydra and srun cannot divide a host's cores as
 * mpiexec does, and prterun's default would pin a rank's threads to one core. */
#include "src/tools/mpiexec/launchers.h"

#include "src/launcher/wire.h"
#include "src/tools/mpiexec/options.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LIST_BYTES_MAX = 2048 }; /* a longer list of hosts goes into a file */

/* Takes the word. */
static void add_made(Words *command, char *word)
{
    words_add(command, word);
    free(word);
}

static void add_each(Words *command, const char *const *words)
{
    for (; *words; words++)
        words_add(command, *words);
}

static bool fits_an_argument(const Words *words)
{
    size_t length = 0;
    for (size_t i = 0; i < words->count; i++)
        length += strlen(words->items[i]) + 1;
    return length <= LIST_BYTES_MAX;
}

/* The path of a file with these lines. The launcher inherits it, so nothing is left to remove. */
static char *file_of(Words *lines)
{
    char *text = words_joined(lines, "\n");
    const int fd = memfd_create("hosts", 0);
    if (fd < 0 || dprintf(fd, "%s\n", text) < 0)
        give_up(STATUS_FAILED, "cannot write the list of hosts: %s", strerror(errno));
    free(text);
    return text_format("/proc/self/fd/%d", fd);
}

static Words host_of_each_rank(const Spread *spread)
{
    Words names = {0};
    int *hosts = layout_hosts(&spread->layout);
    for (int rank = 0; rank < spread->layout.size; rank++)
        words_add(&names, spread->hosts[hosts[rank]].name);
    free(hosts);
    return names;
}

static char *host_with_slots(const Host *host, const char *between, int slots)
{
    return text_format("%s%s%s%s%d", host->user ? host->user : "", host->user ? "@" : "", host->name, between,
                       slots);
}

static char *input_target(void)
{
    const int rank = options.streams.input_rank;
    return rank >= 0 ? text_format("%d", rank) : text_format("%s", rank == INPUT_ALL ? "all" : "none");
}

/* srun takes these for options, which would narrow the step, label twice or warn. */
static void drop_step_variables(const Spread *spread)
{
    static const char *const names[] = {"SLURM_EXACT", "SLURM_EXCLUSIVE", "SLURM_HINT", "SLURM_LABELIO"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        unsetenv(names[i]);
    int each;
    for (int i = 0; i < spread->host_count; i++)
        if (!pmi_number(getenv("SLURM_NTASKS_PER_NODE"), 1, INT_MAX, &each) || spread->hosts[i].slots != each)
            unsetenv("SLURM_NTASKS_PER_NODE");
}

/* With --overcommit a step has all of the job's processors on its nodes, whatever the job said of tasks. With
 * --overlap it does not wait for the step that mpiexec may itself be in. */
static void add_srun_options(Words *command, const Spread *spread)
{
    drop_step_variables(spread);
    const char *protocol = getenv("SLURM_MPI_TYPE");
    if (!protocol || strncmp(protocol, "pmix", 4) != 0)
        words_add(command, "--mpi=pmi2");
    add_each(command,
             (const char *[]){"--kill-on-bad-exit", "--wait=0", "--export=ALL", "--cpu-bind=none",
                              "--overcommit", "--overlap", "--distribution=arbitrary", "--nodelist", NULL});
    Words names = host_of_each_rank(spread);
    add_made(command, fits_an_argument(&names) ? words_joined(&names, ",") : file_of(&names));
    words_free(&names);
    if (options.streams.raw)
        words_add(command, "--unbuffered");
    words_add(command, "--input");
    add_made(command, input_target());
}

/* Hydra deals ranks out by the slots, round after round. Only since MPICH 4.1 can it be told otherwise. */
static bool is_dealt_in_rounds(const Spread *spread)
{
    int hosts = 0;
    for (int i = 0; i < spread->layout.count; i++)
        hosts += spread->layout.blocks[i].hosts;
    return hosts == spread->host_count;
}

static void add_hydra_hosts(Words *command, const Spread *spread)
{
    const bool in_rounds = is_dealt_in_rounds(spread);
    const Block *block = spread->layout.blocks;
    Words hosts = {0};
    for (int i = 0; i < spread->host_count; i++) {
        const Host *host = &spread->hosts[i];
        if (strchr(host->name, ':'))
            give_up(STATUS_USAGE, "Hydra cannot take an IPv6 address; give %s by its name", host->name);
        block += in_rounds && i == block->first + block->hosts;
        add_made(&hosts, host_with_slots(host, ":", in_rounds ? block->ranks : host->slots));
    }
    words_add(command, fits_an_argument(&hosts) ? "-hosts" : "-f");
    add_made(command, fits_an_argument(&hosts) ? words_joined(&hosts, ",") : file_of(&hosts));
    words_free(&hosts);
    if (!in_rounds) {
        words_add(command, "-rankmap");
        add_made(command, layout_mapping(&spread->layout));
    }
    add_each(command, (const char *[]){"-bind-to", "none", NULL});
}

/* Intel MPI has a launcher of the same name, which takes slots only from a file and follows its order. */
static bool is_intels(const char *file)
{
    char *real = realpath(file, NULL);
    char *proxy =
        real ? text_format("%.*s/hydra_bstrap_proxy", (int)(strrchr(real, '/') - real), real) : NULL;
    const bool found = proxy && access(proxy, F_OK) == 0;
    free(proxy);
    free(real);
    return found;
}

static void add_intel_hosts(Words *command, const Spread *spread)
{
    Words names = host_of_each_rank(spread);
    words_add(command, "-machinefile");
    add_made(command, file_of(&names));
    words_free(&names);
    setenv("I_MPI_PIN", "off", true);
    unsetenv("I_MPI_PERHOST");
}

static void add_hydra_options(Words *command, const Spread *spread)
{
    if (is_intels(command->items[0]))
        add_intel_hosts(command, spread);
    else
        add_hydra_hosts(command, spread);
    words_add(command, "-genvall");
    if (options.launcher)
        add_each(command, (const char *[]){"-launcher", options.launcher, NULL});
    if (options.launcher_file)
        add_each(command, (const char *[]){"-launcher-exec", options.launcher_file, NULL});
}

/* Only its files may have users and IPv6 addresses. */
static void add_prterun_hosts(Words *command, const Spread *spread)
{
    Words items = {0}, lines = {0};
    bool plain = true;
    for (const Host *host = spread->hosts; host < spread->hosts + spread->host_count; host++) {
        plain &= !host->user && !strchr(host->name, ':');
        add_made(&items, host_with_slots(host, ":", host->slots));
        add_made(&lines, host_with_slots(host, " slots=", host->slots));
    }
    plain &= fits_an_argument(&items);
    words_add(command, plain ? "--host" : "--hostfile");
    add_made(command, plain ? words_joined(&items, ",") : file_of(&lines));
    words_free(&items);
    words_free(&lines);
}

static void add_prterun_options(Words *command, const Spread *spread)
{
    add_prterun_hosts(command, spread);
    Words names = host_of_each_rank(spread);
    char *sequence = file_of(&names);
    words_add(command, "--map-by");
    add_made(command, text_format("seq:oversubscribe:file=%s", sequence));
    free(sequence);
    words_free(&names);
    add_each(command, (const char *[]){"--bind-to", "none", "-x", "*", "--stdin", NULL});
    add_made(command, input_target());
    /* Its daemons would otherwise give their own, and with it perhaps another libfabric than this host's. */
    if (!getenv("LD_LIBRARY_PATH"))
        add_each(command, (const char *[]){"-x", "LD_LIBRARY_PATH=", NULL});
    if (options.launcher && (strcmp(options.launcher, "ssh") == 0 || strcmp(options.launcher, "rsh") == 0))
        add_each(command, (const char *[]){"--prtemca", "plm", "ssh", NULL});
    if (options.launcher_file)
        add_each(command, (const char *[]){"--prtemca", "plm_ssh_agent", options.launcher_file, NULL});
    if (options.as_root)
        words_add(command, "--allow-run-as-root");
}

const Launcher srun = {"srun", "srun", "SLURM_PROCID", add_srun_options};
const Launcher hydra = {"mpiexec.hydra", "hydra", "PMI_RANK", add_hydra_options};
const Launcher prterun = {"prterun", "prterun", "PMIX_RANK", add_prterun_options};
