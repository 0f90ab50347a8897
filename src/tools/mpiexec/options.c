/* Reads the command line. Options take one dash or two, and also have the names that other MPIs gave them. */
#include "src/tools/mpiexec/options.h"

#include "src/launcher/wire.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

Options options;

typedef enum {
    OPTION_COUNT,
    OPTION_DIRECTORY,
    OPTION_PATH,
    OPTION_ENV,
    OPTION_GLOBAL_ENV,
    OPTION_EXPORT,
    OPTION_BIND,
    OPTION_SHOW_BINDINGS,
    OPTION_LABEL,
    OPTION_TIMEOUT,
    OPTION_REPORT,
    OPTION_ABI,
    OPTION_HOSTS,
    OPTION_HOSTFILE,
    OPTION_PER_HOST,
    OPTION_VIA,
    OPTION_DRY_RUN,
    OPTION_UNIVERSE,
    OPTION_ERRHANDLER,
    OPTION_MEMORY_KINDS,
    OPTION_VERSION,
    OPTION_HELP,
    OPTION_IGNORED,
    OPTION_AS_ROOT,
    OPTION_SERVE
} OptionId;

static const struct {
    const char *usual, *others, *value, *help;
} table[] = {
    [OPTION_COUNT] = {"-n", "np", "N", "start N ranks of the program (default 1)"},
    [OPTION_DIRECTORY] = {"-wdir", "wd", "FOLDER", "the program's working directory"},
    [OPTION_PATH] = {"-path", "", "FOLDERS", "look for the program there first"},
    [OPTION_ENV] = {"-env", "", "NAME=VALUE", "set a variable for the program"},
    [OPTION_GLOBAL_ENV] = {"-genv", "", "NAME=VALUE", "set a variable for every program"},
    [OPTION_EXPORT] = {"-x", "", "NAME[=VALUE]", "the same; without a value, pass on this shell's"},
    [OPTION_BIND] = {"--bind-to", "", "WHAT",
                     "share (default), none, hwthread, core, l3cache, numa, package"},
    [OPTION_SHOW_BINDINGS] = {"--report-bindings", "", NULL, "print the processors of each rank"},
    [OPTION_LABEL] = {"--label", "l prepend-rank tag-output", NULL,
                      "start each line of output with its rank"},
    [OPTION_TIMEOUT] = {"--timeout", "", "SECONDS", "end the job after this long (also MPIEXEC_TIMEOUT)"},
    [OPTION_REPORT] = {"--report", "", NULL, "end with each rank's account of its traffic and contention"},
    [OPTION_ABI] = {"--abi", "", "mpich|standard", "run a program that another MPI built for that ABI"},
    [OPTION_HOSTS] = {"--hosts", "host H", "HOST[:N],...", "run on these hosts, through Hydra or prterun"},
    [OPTION_HOSTFILE] = {"--hostfile", "f machinefile", "FILE", "the same, with the hosts in a file"},
    [OPTION_PER_HOST] = {"-ppn", "npernode", "N", "ranks on each of those hosts"},
    [OPTION_VIA] = {"--via", "", "LAUNCHER", "the mpiexec.hydra or prterun to use for them"},
    [OPTION_DRY_RUN] = {"--dry-run", "", NULL, "print that launcher's command instead of running it"},
    [OPTION_UNIVERSE] = {"-usize", "universe-size", "N", "MPI_UNIVERSE_SIZE (default: the processors)"},
    [OPTION_ERRHANDLER] = {"-initial-errhandler", "mpi-initial-errhandler", "NAME",
                           "the initial error handler"},
    [OPTION_MEMORY_KINDS] = {"-memory-alloc-kinds", "mpi-memory-alloc-kinds", "KINDS", NULL},
    [OPTION_VERSION] = {"--version", "V", NULL, "print the version"},
    [OPTION_HELP] = {"--help", "h", NULL, "print this"},
    [OPTION_IGNORED] = {"--oversubscribe", "", NULL, NULL},
    [OPTION_AS_ROOT] = {"--allow-run-as-root", "", NULL, NULL},
    [OPTION_SERVE] = {"--serve", "", NULL, NULL},
};

static char **unread;
static char **uncopied; /* the first word that options.command has yet to get */

static void print_help(void)
{
    puts("Usage: mpiexec [OPTION]... PROGRAM [ARGUMENT]... [: [OPTION]... PROGRAM [ARGUMENT]...]...\n"
         "Starts an MPI job. The first four options apply to the program that follows them.\n");
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (table[i].help)
            printf("  %s %-*s %s\n", table[i].usual, 25 - (int)strlen(table[i].usual),
                   table[i].value ? table[i].value : "", table[i].help);
    puts("\nSIGUSR1 to mpiexec makes every waiting rank say what it waits for.");
}

static bool listed(const char *names, const char *name, size_t length)
{
    while (*(names += strspn(names, " -"))) {
        const size_t next = strcspn(names, " ");
        if (next == length && strncmp(names, name, length) == 0)
            return true;
        names += next;
    }
    return false;
}

static int number_for(const char *what, const char *text, int least)
{
    int number;
    if (!pmi_number(text, least, INT_MAX, &number))
        give_up(STATUS_USAGE, "%s is '%s'; it must be a whole number from %d to %d", what, text, least,
                INT_MAX);
    return number;
}

static const char *take_value(const char *option, const char *what)
{
    if (!*unread)
        give_up(STATUS_USAGE, "%s needs %s", option, what);
    return *unread++;
}

/* NAME=VALUE, or NAME and VALUE as two words. */
static void set_variable(Words *environment, const char *option, const char *text)
{
    if (!*text || *text == '=')
        give_up(STATUS_USAGE, "%s needs the name of a variable, not '%s'", option, text);
    if (strchr(text, '='))
        words_assign(environment, text);
    else
        words_set(environment, text, "%s", take_value(option, "a value after the name"));
}

static void export_variable(const char *option, const char *text)
{
    if (strchr(text, '='))
        set_variable(&options.environment, option, text);
    else if (getenv(text))
        words_set(&options.environment, text, "%s", getenv(text));
}

static void set_errhandler(const char *option, const char *name)
{
    static const char *const names[] = {"mpi_errors_are_fatal", "mpi_errors_abort", "mpi_errors_return"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcasecmp(name, names[i]) == 0) {
            words_set(&options.environment, "MPIEXEC_INITIAL_ERRHANDLER", "%s", names[i]);
            return;
        }
    }
    give_up(STATUS_USAGE, "%s is '%s'; it must be %s, %s or %s", option, name, names[0], names[1], names[2]);
}

static void replace_text(char **text, const char *value)
{
    free(*text);
    *text = must_have(strdup(value));
}

static void apply_flag(OptionId id)
{
    options.show_bindings |= id == OPTION_SHOW_BINDINGS;
    if (id == OPTION_LABEL)
        options.streams.label = "[%r] ";
    options.dry_run |= id == OPTION_DRY_RUN;
    options.as_root |= id == OPTION_AS_ROOT;
    options.serve |= id == OPTION_SERVE;
    if (id == OPTION_REPORT)
        words_assign(&options.environment, "STRAND_REPORT=on");
    if (id == OPTION_VERSION)
        puts("mpiexec (Strand) " STRAND_VERSION);
    if (id == OPTION_HELP)
        print_help();
    if (id == OPTION_VERSION || id == OPTION_HELP)
        exit(0);
}

static void apply_value(OptionId id, const char *option, const char *value, Program *program)
{
    switch (id) {
    case OPTION_COUNT:
        program->count = number_for(option, value, 1);
        break;
    case OPTION_DIRECTORY:
        replace_text(&program->directory, value);
        break;
    case OPTION_PATH:
        replace_text(&program->search_path, value);
        break;
    case OPTION_ENV:
        set_variable(&program->environment, option, value);
        break;
    case OPTION_GLOBAL_ENV:
        set_variable(&options.environment, option, value);
        break;
    case OPTION_EXPORT:
        export_variable(option, value);
        break;
    case OPTION_BIND:
        options.binding = binding_named(value);
        break;
    case OPTION_TIMEOUT:
        options.timeout = number_for(option, value, 0);
        break;
    case OPTION_ABI:
        options.abi = abi_named(value);
        if (options.abi != ABI_MPICH && options.abi != ABI_STANDARD)
            give_up(STATUS_USAGE, "%s is '%s'; it must be mpich or standard", option, value);
        break;
    case OPTION_HOSTS:
        hosts_add_list(&options.hosts, value);
        break;
    case OPTION_HOSTFILE:
        hosts_add_file(&options.hosts, value);
        break;
    case OPTION_PER_HOST:
        options.per_host = number_for(option, value, 1);
        break;
    case OPTION_VIA:
        options.via = value;
        break;
    case OPTION_UNIVERSE:
        options.universe_size = number_for(option, value, 1);
        break;
    case OPTION_ERRHANDLER:
        set_errhandler(option, value);
        break;
    default:
        break; /* every job has all the kinds of memory that Strand supports */
    }
}

static void copy_command_until(char **end)
{
    for (; uncopied < end; uncopied++)
        words_add(&options.command, *uncopied);
}

static void take_option(Program *program)
{
    copy_command_until(unread);
    const char *word = *unread++, *name = word + (word[1] == '-' ? 2 : 1);
    if (word[1] == 'n' && pmi_number(word + 2, 1, INT_MAX, &program->count))
        return;
    const size_t length = strcspn(name, "=");
    for (OptionId id = 0; id < COUNT_OF(table); id++) {
        if (!listed(table[id].usual, name, length) && !listed(table[id].others, name, length))
            continue;
        char option[40];
        snprintf(option, sizeof option, "%.*s", (int)(name + length - word), word);
        if (table[id].value)
            apply_value(id, option, name[length] ? name + length + 1 : take_value(option, table[id].value),
                        program);
        else if (name[length])
            give_up(STATUS_USAGE, "%s takes no value", option);
        else
            apply_flag(id);
        if (id == OPTION_ABI)
            uncopied = unread;
        return;
    }
    give_up(STATUS_USAGE, "unknown option '%s'; mpiexec --help lists the options", word);
}

static void take_program(void)
{
    Program *program = plan_add(&options.plan);
    while (*unread && **unread == '-' && strcmp(*unread, "--") != 0)
        take_option(program);
    if (*unread && strcmp(*unread, "--") == 0)
        unread++;
    while (*unread && strcmp(*unread, ":") != 0)
        words_add(&program->arguments, *unread++);
    if (!options.serve && (program->arguments.count == 0 || !*program->arguments.items[0]))
        give_up(STATUS_USAGE, "no program to run%s; the usage is mpiexec -n N PROGRAM [ARGUMENT]...",
                options.plan.count > 1 ? " after ':'" : "");
}

static int number_from_environment(const char *variable)
{
    const char *text = getenv(variable);
    return text && *text ? number_for(variable, text, 0) : 0;
}

void options_parse(char **arguments)
{
    options.binding = binding_named("share");
    options.timeout = number_from_environment("MPIEXEC_TIMEOUT");
    options.universe_size = number_from_environment("MPIEXEC_UNIVERSE_SIZE");
    uncopied = arguments;
    unread = arguments + 1;
    do
        take_program();
    while (*unread++);
    copy_command_until(unread - 1);
}
