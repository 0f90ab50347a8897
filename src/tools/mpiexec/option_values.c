#include "src/tools/mpiexec/option_values.h"

#include "src/tools/mpiexec/keywords.h"
#include "src/tools/mpiexec/options.h"

#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static Program *program(void)
{
    return &options.plan.programs[options.plan.count - 1];
}

void take_count(const char *option, const char *value)
{
    program()->count = number_for(option, value, 1);
}

void take_directory(UNUSED const char *option, const char *value)
{
    replace_text(&program()->directory, value);
}

void take_path(UNUSED const char *option, const char *value)
{
    replace_text(&program()->search_path, value);
}

void take_job_directory(UNUSED const char *option, const char *value)
{
    replace_text(&options.directory, value);
}

void take_job_path(UNUSED const char *option, const char *value)
{
    replace_text(&options.search_path, value);
}

void take_app_file(const char *option, const char *value)
{
    if (options.app_file)
        give_up(STATUS_USAGE, "%s names '%s', but the programs are already in '%s'", option, value,
                options.app_file);
    replace_text(&options.app_file, value);
}

static void assign(Words *environment, const char *option, const char *assignment)
{
    if (*assignment == '=')
        give_up(STATUS_USAGE, "%s needs the name of a variable, not '%s'", option, assignment);
    words_assign(environment, assignment);
}

void take_variable(const char *option, const char *value)
{
    assign(&program()->environment, option, value);
}

void take_job_variable(const char *option, const char *value)
{
    assign(&options.environment, option, value);
}

/* It is for every program, but a later one that gives another value keeps that to itself. */
static void export_variable(const char *option, const char *assignment)
{
    char *name = must_have(strndup(assignment, strcspn(assignment, "=")));
    const bool own = options.plan.count > 1 && words_value(&options.environment, name);
    assign(own ? &program()->environment : &options.environment, option, assignment);
    free(name);
}

void take_export(const char *option, const char *value)
{
    if (strchr(value, '=')) {
        export_variable(option, value);
        return;
    }
    for (char **variable = environ; *variable; variable++)
        if (variable_matches(*variable, value))
            export_variable(option, *variable);
}

/* "NAME[SEPARATOR]=TEXT" */
static void extend_variable(const char *option, const char *value, bool before)
{
    char *name = must_have(strdup(value));
    const char *text = cut_value(name, '='), *separator = cut_value(name, '[');
    if (!*name || (*separator && strcmp(separator + 1, "]") != 0))
        give_up(STATUS_USAGE, "%s needs a name and a separator, as in PATH[:], and then a text", option);
    const char *old = words_value(&options.environment, name);
    old = old ? old : getenv(name);
    if (old && *old)
        words_set(&options.environment, name, "%s%c%s", before ? text : old, *separator ? *separator : ':',
                  before ? old : text);
    else
        words_set(&options.environment, name, "%s", text);
    free(name);
}

void take_prefix(const char *option, const char *value)
{
    extend_variable(option, value, true);
}

void take_suffix(const char *option, const char *value)
{
    extend_variable(option, value, false);
}

static void add_names(Words *names, const char *list)
{
    Words more = pieces_of(list ? list : "", ",");
    words_add_all(names, &more);
    words_free(&more);
}

void take_passed(UNUSED const char *option, const char *value)
{
    program()->inheritance.kind = INHERIT_LISTED;
    add_names(&program()->inheritance.passed, value);
}

void take_all_passed(UNUSED const char *option, UNUSED const char *value)
{
    program()->inheritance.kind = INHERIT_ALL;
}

void take_withheld(UNUSED const char *option, const char *value)
{
    add_names(&program()->inheritance.withheld, value);
}

void take_job_passed(UNUSED const char *option, const char *value)
{
    options.inheritance.kind = INHERIT_LISTED;
    add_names(&options.inheritance.passed, value);
}

void take_job_all_passed(UNUSED const char *option, UNUSED const char *value)
{
    options.inheritance.kind = INHERIT_ALL;
}

void take_job_withheld(UNUSED const char *option, const char *value)
{
    add_names(&options.inheritance.withheld, value);
}

void take_hosts(UNUSED const char *option, const char *value)
{
    if (!options.as_rank)
        hosts_add_list(&options.own_hosts[options.plan.count - 1], value);
}

void take_hostfile(UNUSED const char *option, const char *value)
{
    if (!options.as_rank)
        hosts_add_file(&options.filed_hosts, value);
}

void take_per_host(const char *option, const char *value)
{
    Mapping *mapping = &options.policy.mapping;
    const bool threads = strcasecmp(value, "all") == 0;
    mapping->fills = threads || strcasecmp(value, "allcores") == 0;
    mapping->hwthreads |= threads;
    mapping->per_host = mapping->fills ? 0 : number_for(option, value, 1);
}

void take_via(UNUSED const char *option, const char *value)
{
    replace_text(&options.via, value);
}

void take_launcher(const char *option, const char *value)
{
    static const char *const names[] = {"ssh",        "rsh",         "fork",     "slurm srun",
                                        "pbs pbsdsh", "lsf blaunch", "sge qrsh", "ll"};
    const char *name = names[keyword_choose(option, value, names, COUNT_OF(names))];
    free(options.launcher);
    options.launcher = must_have(strndup(name, strcspn(name, " ")));
}

void take_launcher_file(UNUSED const char *option, const char *value)
{
    replace_text(&options.launcher_file, value);
}

void take_interface(const char *option, const char *value)
{
    if (!*value || strlen(value) >= IF_NAMESIZE)
        give_up(STATUS_USAGE, "%s is '%s'; it must name a network interface, such as eth0", option, value);
    words_set(&options.environment, "FI_TCP_IFACE", "%s", value);
    words_set(&options.environment, "FI_SOCKETS_IFACE", "%s", value);
}

void take_input(const char *option, const char *value)
{
    if (strpbrk(value, ",-"))
        give_up(STATUS_USAGE, "%s is '%s'; it must be one rank, all or none", option, value);
    options.streams.input_rank = strcasecmp(value, "all") == 0    ? INPUT_ALL
                                 : strcasecmp(value, "none") == 0 ? INPUT_NONE
                                                                  : number_for(option, value, 0);
}

void take_label(UNUSED const char *option, const char *value)
{
    replace_text(&options.streams.label, value ? value : "[%r] ");
}

static void set_files(int stream, const char *option, const char *pattern)
{
    if (!*pattern)
        give_up(STATUS_USAGE, "%s needs the name of a file", option);
    replace_text(&options.streams.files[stream], pattern);
}

void take_output_files(const char *option, const char *value)
{
    set_files(0, option, value);
    options.streams.files_only = true;
}

void take_error_files(const char *option, const char *value)
{
    set_files(1, option, value);
    options.streams.files_only = true;
}

/* Open MPI's names are no patterns, and may have ":nocopy" after them. */
static void set_files_after(const char *option, const char *name, const char *const endings[2])
{
    const char *colon = strrchr(name, ':');
    const bool only = colon && strcasecmp(colon, ":nocopy") == 0;
    const char *end = only ? colon : name + strlen(name);
    if (end == name)
        give_up(STATUS_USAGE, "%s needs a name for the files", option);
    options.streams.files_only |= only;
    char *escaped = must_have(calloc(2, strlen(name) + 1));
    for (char *to = escaped; name < end; name++)
        to = *name == '%' ? stpcpy(to, "%%") : mempcpy(to, name, 1);
    for (int stream = 0; stream < 2; stream++) {
        free(options.streams.files[stream]);
        options.streams.files[stream] = text_format("%s%s", escaped, endings[stream]);
    }
    free(escaped);
}

void take_output_folder(const char *option, const char *value)
{
    set_files_after(option, value, (const char *[]){"/%j/rank.%r/stdout", "/%j/rank.%r/stderr"});
}

/* Open MPI 4 takes the name for a folder's. */
void take_output_name(const char *option, const char *value)
{
    struct stat status;
    if (*value && (value[strlen(value) - 1] == '/' || (stat(value, &status) == 0 && S_ISDIR(status.st_mode))))
        take_output_folder(option, value);
    else
        set_files_after(option, value, (const char *[]){".%r", ".%r"});
}

void take_output(const char *option, const char *value)
{
    enum { TAG, DETAILED, TIME, MERGE, NAME, FOLDER, NO_COPY, RAW };
    static const char *const names[] = {
        "tag tag-fullname", "tag-detailed",  "timestamp", "merge merge-stderr-to-stdout",
        "file filename",    "dir directory", "nocopy",    "raw"};
    Streams *streams = &options.streams;
    Words words = pieces_of(value, ",:");
    for (size_t i = 0; i < words.count; i++) {
        const char *name = cut_value(words.items[i], '=');
        const int found = keyword_choose(option, words.items[i], names, COUNT_OF(names));
        if (found == TAG || found == DETAILED)
            take_label(option, found == TAG ? "[%j,%r]<%s>: " : "[%j,%r][%h]<%s>: ");
        if (found == NAME)
            take_output_name(option, name);
        if (found == FOLDER)
            take_output_folder(option, name);
        streams->timestamps |= found == TIME;
        streams->merged |= found == MERGE;
        streams->files_only |= found == NO_COPY;
        streams->raw |= found == RAW;
    }
    words_free(&words);
}

void take_display(const char *option, const char *value)
{
    enum { BINDINGS, ALLOCATION, MAP };
    static const char *const names[] = {"bindings", "allocation", "map map-devel"};
    Words words = pieces_of(value, ",");
    for (size_t i = 0; i < words.count; i++) {
        const int found = keyword_choose(option, words.items[i], names, COUNT_OF(names));
        options.show_bindings |= found != ALLOCATION;
        options.show_map |= found != BINDINGS;
    }
    words_free(&words);
}

void take_report(UNUSED const char *option, UNUSED const char *value)
{
    words_assign(&options.environment, "STRAND_REPORT=on");
}

void take_timeout(const char *option, const char *value)
{
    options.timeout = number_for(option, value, 0);
}

void take_abi(const char *option, const char *value)
{
    options.abi = abi_named(value);
    if (options.abi != ABI_MPICH && options.abi != ABI_STANDARD)
        give_up(STATUS_USAGE, "%s is '%s'; it must be mpich or standard", option, value);
}

/* The default is the system's size, and is no limit. */
void take_universe(const char *option, const char *value)
{
    const bool usual = strcasecmp(value, "system") == 0 || strcasecmp(value, "infinite") == 0;
    options.universe_size = usual ? 0 : number_for(option, value, 1);
}

void take_errhandler(const char *option, const char *value)
{
    static const char *const names[] = {"mpi_errors_are_fatal", "mpi_errors_abort", "mpi_errors_return"};
    words_set(&options.environment, "MPIEXEC_INITIAL_ERRHANDLER", "%s",
              names[keyword_choose(option, value, names, COUNT_OF(names))]);
}

void print_version(UNUSED const char *option, UNUSED const char *value)
{
    puts("mpiexec (Strand) " STRAND_VERSION);
    exit(0);
}
