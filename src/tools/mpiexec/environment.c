#include "src/tools/mpiexec/environment.h"

#include "src/tools/mpiexec/options.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_the_launchers(const char *variable)
{
    return variable_matches(variable, "PMI_*") || variable_matches(variable, "PMIX_*");
}

static bool is_listed(const char *variable, const Words *names)
{
    for (size_t i = 0; i < names->count; i++)
        if (variable_matches(variable, names->items[i]))
            return true;
    return false;
}

/* What a login on another host would have, and what mpiexec itself passes to the ranks. */
static bool is_basic(const char *variable)
{
    static char *names[] = {"PATH",  "HOME",   "USER",      "LOGNAME",
                            "SHELL", "TMPDIR", "MPIEXEC_*", "OMPI_MCA_opal_mca_base_component_path"};
    return is_listed(variable, &(Words){names, COUNT_OF(names)});
}

static bool is_inherited(const Program *program, const char *variable)
{
    const Inheritance *own = &program->inheritance, *job = &options.inheritance;
    const Inheritance *rule = own->kind == INHERIT_UNSAID ? job : own;
    if (is_the_launchers(variable) || is_listed(variable, &own->withheld) ||
        is_listed(variable, &job->withheld))
        return false;
    return rule->kind != INHERIT_LISTED || is_listed(variable, &rule->passed) || is_basic(variable);
}

/* Not OMPI_UNIVERSE_SIZE, under which Open MPI 4's mpirun refuses to start. */
static void set_place(Words *environment, const Place *place)
{
    const struct {
        const char *name;
        int value;
    } variables[] = {
        {"MPIEXEC_RANK", place->rank},
        {"MPIEXEC_SIZE", place->size},
        {"MPIEXEC_LOCAL_RANK", place->local_rank},
        {"MPIEXEC_LOCAL_SIZE", place->local_size},
        {"OMPI_COMM_WORLD_RANK", place->rank},
        {"OMPI_COMM_WORLD_SIZE", place->size},
        {"OMPI_COMM_WORLD_LOCAL_RANK", place->local_rank},
        {"OMPI_COMM_WORLD_LOCAL_SIZE", place->local_size},
        {"OMPI_COMM_WORLD_NODE_RANK", place->local_rank},
        {"MPI_LOCALRANKID", place->local_rank},
        {"MPI_LOCALNRANKS", place->local_size},
    };
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        words_set(environment, variables[i].name, "%d", variables[i].value);
}

Words environment_of_rank(const Program *program, const Place *place, const Seat *seat)
{
    Words environment = {0};
    for (char **variable = environ; *variable; variable++)
        if (is_inherited(program, *variable))
            words_add(&environment, *variable);
    char *directory = program->directory ? realpath(program->directory, NULL) : NULL;
    if (directory)
        words_set(&environment, "PWD", "%s", directory);
    free(directory);
    for (size_t i = 0; i < options.environment.count; i++)
        words_assign(&environment, options.environment.items[i]);
    for (size_t i = 0; i < program->environment.count; i++)
        words_assign(&environment, program->environment.items[i]);
    const char *threads = words_value(&environment, "OMP_NUM_THREADS");
    if (seat->threads && !(threads && *threads))
        words_set(&environment, "OMP_NUM_THREADS", "%d", seat->threads);
    set_place(&environment, place);
    return environment;
}

void environment_keep_launcher(Words *environment)
{
    for (char **variable = environ; *variable; variable++)
        if (is_the_launchers(*variable))
            words_assign(environment, *variable);
}

const char *environment_value(const Program *program, const char *name)
{
    const char *value = words_value(&program->environment, name);
    value = value ? value : words_value(&options.environment, name);
    value = value || !is_inherited(program, name) ? value : getenv(name);
    return value ? value : "";
}

void environment_note_threads(const Program *program, Binding *binding)
{
    const char *bind = environment_value(program, "OMP_PROC_BIND"),
               *intel = environment_value(program, "KMP_AFFINITY");
    binding->threads_pinned |=
        *bind ? strcasecmp(bind, "false") != 0 : *environment_value(program, "OMP_PLACES") != '\0';
    binding->threads_pinned |=
        strcasestr(intel, "compact") || strcasestr(intel, "scatter") || strcasestr(intel, "balanced");
    const long threads = strtol(environment_value(program, "OMP_NUM_THREADS"), NULL, 10);
    if (threads > binding->threads)
        binding->threads = (int)size_min(threads, INT_MAX);
}
