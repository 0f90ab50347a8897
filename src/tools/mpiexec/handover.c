/* Jobs on other hosts: puts the command line into the words of Hydra or prterun, and becomes that launcher.
 */
#include "src/tools/mpiexec/fit.h"
#include "src/tools/mpiexec/options.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static Words command;
static bool hydra;

static void add_pair(const char *option, const char *value)
{
    words_add(&command, option);
    words_add(&command, value);
}

static void add_number(const char *option, int number)
{
    char text[16];
    snprintf(text, sizeof text, "%d", number);
    add_pair(option, text);
}

static char *find_launcher(void)
{
    const char *path = getenv("PATH");
    char *found;
    if (options.via) {
        found = find_in_folders(strchr(options.via, '/') ? "" : path, options.via);
        if (!found)
            give_up(STATUS_NOT_FOUND, "--via is '%s', but there is no such program", options.via);
    } else if (!(found = find_in_folders(path, "mpiexec.hydra")) &&
               !(found = find_in_folders(path, "prterun"))) {
        give_up(
            STATUS_NOT_FOUND,
            "running on other hosts needs a launcher on PATH: install mpiexec.hydra (the mpich package of "
            "Debian or conda-forge) or prterun (conda-forge's openmpi). Under Slurm, use srun --mpi=pmi2");
    }
    const char *name = strrchr(found, '/') + 1;
    hydra = strstr(name, "hydra");
    if (!hydra && !strstr(name, "prterun"))
        give_up(STATUS_USAGE, "--via is '%s'; it must be an mpiexec.hydra or a prterun", options.via);
    return found;
}

static void add_hosts(void)
{
    char *list = NULL;
    size_t length;
    FILE *stream = must_have(open_memstream(&list, &length));
    for (int i = 0; i < options.hosts.count; i++)
        fprintf(stream, "%s%s:%d", i ? "," : "", options.hosts.items[i].name,
                options.policy.mapping.per_host ? options.policy.mapping.per_host
                                                : options.hosts.items[i].slots);
    fclose(stream);
    add_pair(hydra ? "-hosts" : "--host", must_have(list));
    free(list);
}

static void add_variables(const Words *variables, const char *hydra_option)
{
    for (size_t i = 0; i < variables->count; i++) {
        char *assignment = variables->items[i];
        if (!hydra) {
            add_pair("-x", assignment);
            continue;
        }
        char *equals = strchr(assignment, '=');
        *equals = '\0';
        add_pair(hydra_option, assignment);
        words_add(&command, equals + 1);
    }
}

/* Hydra passes the whole environment on. prterun passes only what it is told to. */
static void pass_settings(void)
{
    static const char *const prefixes[] = {"STRAND_", "FI_", "UCX_", "OMP_", "MPIEXEC_", "LD_LIBRARY_PATH="};
    /* Its daemons would otherwise give their own, and with it perhaps another libfabric than this host's. */
    if (!getenv("LD_LIBRARY_PATH"))
        add_pair("-x", "LD_LIBRARY_PATH=");
    for (char **variable = environ; *variable; variable++) {
        for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
            if (strncmp(*variable, prefixes[i], strlen(prefixes[i])) == 0) {
                char *name = must_have(strndup(*variable, strcspn(*variable, "=")));
                add_pair("-x", name);
                free(name);
            }
        }
    }
}

static void add_job_options(void)
{
    /* Neither can share a host's cores out, and prterun's default would pin a rank's threads to one core. */
    const char *binding =
        options.policy.binding.kind == BIND_PARTS ? part_name(options.policy.binding.part) : "none";
    add_pair(hydra ? "-bind-to" : "--bind-to", hydra && strcmp(binding, "package") == 0 ? "socket" : binding);
    if (!hydra)
        add_pair("--map-by", "slot:oversubscribe");
    if (options.as_root && !hydra)
        words_add(&command, "--allow-run-as-root");
    if (options.streams.label && hydra)
        words_add(&command, "-prepend-rank");
    if (options.streams.label && !hydra)
        add_pair("--output", "tag");
    if (options.universe_size && hydra)
        add_number("-usize", options.universe_size);
    if (hydra)
        add_variables(&options.environment, "-genv");

    char seconds[16];
    snprintf(seconds, sizeof seconds, "%d", options.timeout);
    if (options.timeout)
        setenv("MPIEXEC_TIMEOUT", seconds, true);
    else
        unsetenv("MPIEXEC_TIMEOUT");
}

static void add_program(const Program *program)
{
    add_number("-n", program->count);
    if (program->directory)
        add_pair(hydra ? "-wdir" : "--wdir", program->directory);
    if (!hydra) {
        add_hosts();
        pass_settings();
        add_variables(&options.environment, NULL);
    }
    add_variables(&program->environment, "-env");
    char *file = find_in_folders(program->search_path, program->arguments.items[0]);
    for (size_t i = 0; i < program->arguments.count; i++)
        words_add(&command, i == 0 && file ? file : program->arguments.items[i]);
    free(file);
}

_Noreturn void hand_over(void)
{
    char *launcher = find_launcher();
    words_add(&command, launcher);
    if (hydra)
        add_hosts();
    add_job_options();
    for (int i = 0; i < options.plan.count; i++) {
        if (i > 0)
            words_add(&command, ":");
        add_program(&options.plan.programs[i]);
    }
    if (options.dry_run) {
        for (size_t i = 0; i < command.count; i++)
            printf("%s%c", command.items[i], i + 1 < command.count ? ' ' : '\n');
        _exit(fflush(stdout) == 0 ? 0 : STATUS_FAILED);
    }
    fit_check_handed_over(&options.plan);
    execv(launcher, command.items);
    give_up(STATUS_CANNOT_RUN, "cannot run %s: %s", launcher, strerror(errno));
}
