/* strand_info: prints how Strand was built, its settings, and what this machine offers it. */
#include "endpoints/endpoints.h"
#include "src/core/settings.h"

#include <err.h>
#include <getopt.h>
#include <hwloc.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum { HELP_WIDTH = 92 };

static const char usage[] = "usage: strand_info [--build] [--settings] [--topology] [--providers]\n"
                            "Prints the sections that are named, or all of them.\n"
                            "  --markdown  print the reference page of the settings\n"
                            "  --version   print Strand's version\n";

static const char reference_opening[] =
    "# Settings\n\n"
    "Settings are environment variables, and Strand needs none to run at full speed. Give every rank the\n"
    "same ones. `strand_info --settings` shows the values in force. A tool may also write them as\n"
    "[control variables](tools.md#control-variables) before `MPI_Init`.\n\n"
    "- Letter case and spaces around a value do not matter, and an empty value means the default.\n"
    "- A number may end in `K`, `M`, `G` or `T`, which are powers of 1024.\n"
    "- `1`, `yes` and `true` mean `on`; `0`, `no` and `false` mean `off`.\n"
    "- A wrong value or a misspelt name stops `MPI_Init` with a message that suggests the right spelling.\n"
    "  Unrelated names, such as the `STRAND_ROOT` of an environment module, are ignored.\n\n"
    "libfabric's own `FI_PROVIDER` chooses the provider. `STRAND_CC`, `STRAND_CXX` and `STRAND_FC` choose "
    "the compilers\n"
    "behind `mpicc`, `mpicxx` and `mpifort`. `STRAND_GRANULARITY` and `STRAND_LOCK` are [options of the "
    "build](installing.md#options).\n\n"
    "<!-- Generated from the settings.def files by the build target `refresh`. -->\n";

static const struct {
    const char *heading, *opening;
} audiences[AUDIENCE_COUNT] = {
    [FOR_USERS] = {"Settings for users", "These choose a network, set time-outs and turn on reports."},
    [FOR_TUNING] = {"Settings for tuning",
                    "These change limits, thresholds and algorithms. Measure before and after you change "
                    "one.\nThe [glossary](architecture.md#glossary) explains their words."},
    [FOR_TESTS] = {"Settings for tests",
                   "Strand's own tests use these to inject faults and to force rare paths. A real job has "
                   "no use for them."}};

static void print_number(int64_t number)
{
    const char *unit = " KMGT";
    for (; unit[1] && number >= 1024 && number % 1024 == 0; unit++)
        number /= 1024;
    printf("%lld%.*s", (long long)number, *unit != ' ', unit);
}

static void print_value(const Setting *setting, bool initial)
{
    if (setting->kind == SETTING_IS_NUMBER) {
        print_number(initial ? setting->initial : *setting->number);
    } else if (setting->kind == SETTING_IS_CHOICE) {
        char choice[CHOICE_MAX];
        choices_name(setting->choices, initial ? 0 : *setting->number, choice);
        fputs(choice, stdout);
    } else {
        const char *text = initial ? setting->initial_text : *setting->text;
        fputs(text && *text ? text : "(none)", stdout);
    }
}

static void print_range(const Setting *setting)
{
    if (setting->kind == SETTING_IS_NUMBER) {
        print_number(setting->least);
        fputs(" to ", stdout);
        print_number(setting->most);
    } else if (setting->kind == SETTING_IS_CHOICE) {
        char choice[CHOICE_MAX];
        for (int i = 0; choices_name(setting->choices, i, choice); i++)
            printf("%s%s", i ? ", " : "", choice);
    } else {
        fputs("text", stdout);
    }
}

static void print_wrapped(const char *text)
{
    while (*text) {
        const char *space = strlen(text) > HELP_WIDTH ? memrchr(text, ' ', HELP_WIDTH) : NULL;
        const int length = space ? (int)(space - text) : (int)strlen(text);
        printf("      %.*s\n", length, text);
        text += length + (space != NULL);
    }
}

static void print_each(SettingAudience audience, void (*print)(const Setting *))
{
    for (const Setting *setting = settings; setting < settings + setting_count; setting++)
        if (setting->audience == audience)
            print(setting);
}

static void print_row(const Setting *setting)
{
    printf("| `%s` | ", setting->name);
    print_value(setting, true);
    fputs(" | ", stdout);
    print_range(setting);
    printf(" | %s |\n", setting->help);
}

static bool print_reference(void)
{
    fputs(reference_opening, stdout);
    for (SettingAudience audience = 0; audience < AUDIENCE_COUNT; audience++) {
        printf("\n## %s\n\n%s\n\n", audiences[audience].heading, audiences[audience].opening);
        puts("| Name | Default | Values | Meaning |\n|---|---|---|---|");
        print_each(audience, print_row);
    }
    return true;
}

static bool print_version(void)
{
    printf("Strand %s (MPI %d.%d, standard ABI %d.%d)\n", STRAND_VERSION, MPI_VERSION, MPI_SUBVERSION,
           MPI_ABI_VERSION, MPI_ABI_SUBVERSION);
    return true;
}

static bool print_build(void)
{
    print_version();
    puts("  build type          " BUILD_TYPE "\n"
         "  compiler            " BUILD_COMPILER "\n"
         "  Fortran compiler    " BUILD_FORTRAN "\n"
         "  STRAND_GRANULARITY  " BUILD_GRANULARITY "\n"
         "  STRAND_LOCK         " BUILD_LOCK "\n"
         "  STRAND_SANITIZE     " BUILD_SANITIZE);
    return true;
}

static void print_in_force(const Setting *setting)
{
    printf("  %s = ", setting->name);
    print_value(setting, false);
    fputs("  (", stdout);
    print_range(setting);
    fputs("; default ", stdout);
    print_value(setting, true);
    puts(")");
    print_wrapped(setting->help);
}

static bool print_settings(void)
{
    const int error = settings_read();
    if (error) {
        char text[MPI_MAX_ERROR_STRING];
        int length;
        MPI_Error_string(error, text, &length);
        warnx("%s", text);
    }
    for (SettingAudience audience = 0; audience < AUDIENCE_COUNT; audience++) {
        printf("%s%s\n", audience ? "\n" : "", audiences[audience].heading);
        print_each(audience, print_in_force);
    }
    return !error;
}

static bool print_topology(void)
{
    static const struct {
        hwloc_obj_type_t type;
        const char *label;
    } levels[] = {{HWLOC_OBJ_PACKAGE, "packages"},
                  {HWLOC_OBJ_NUMANODE, "NUMA nodes"},
                  {HWLOC_OBJ_CORE, "cores"},
                  {HWLOC_OBJ_PU, "hardware threads"}};
    hwloc_topology_t topology;
    if (hwloc_topology_init(&topology) != 0 || hwloc_topology_load(topology) != 0)
        err(1, "hwloc cannot read this machine's topology");
    puts("Topology");
    for (size_t i = 0; i < COUNT_OF(levels); i++)
        printf("  %-19s %d\n", levels[i].label, hwloc_get_nbobjs_by_type(topology, levels[i].type));
    char list[256];
    hwloc_bitmap_t bound = hwloc_bitmap_alloc();
    if (bound && hwloc_get_cpubind(topology, bound, HWLOC_CPUBIND_PROCESS) == 0 &&
        hwloc_bitmap_list_snprintf(list, sizeof list, bound) >= 0)
        printf("  %-19s %s\n", "allowed CPUs", list);
    hwloc_bitmap_free(bound);
    hwloc_topology_destroy(topology);
    return true;
}

/* A machine with no network library is not at fault: jobs on one node need none. */
static bool print_providers(void)
{
    NetProviders found;
    puts("Networks");
    if (endpoints_list_providers(&found) != RESULT_OK) {
        printf("  none: %s\n", result_cause());
        return true;
    }
    printf("  %-19s %s\n", "UCX", *found.ucx_version ? found.ucx_version : "not available");
    printf("  %-19s %s, whose usable providers are, best first:\n", "libfabric", found.libfabric_version);
    for (unsigned i = 0; i < found.count; i++)
        printf("    %-17s scalable endpoints: %s\n", found.providers[i].name,
               found.providers[i].scalable ? "yes" : "no");
    return true;
}

int main(int argc, char **argv)
{
    enum { SECTIONS = 4 }; /* that are printed when none is named */
    static bool (*const printers[])(void) = {print_build,     print_settings,  print_topology,
                                             print_providers, print_reference, print_version};
    static const struct option options[] = {
        {"build", no_argument, NULL, 0},    {"settings", no_argument, NULL, 1},
        {"topology", no_argument, NULL, 2}, {"providers", no_argument, NULL, 3},
        {"markdown", no_argument, NULL, 4}, {"version", no_argument, NULL, 5},
        {"help", no_argument, NULL, 'h'},   {0}};
    unsigned wanted = 0;
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1; wanted |= 1U << option) {
        if (option >= (int)COUNT_OF(printers)) {
            fputs(usage, option == 'h' ? stdout : stderr);
            return option == 'h' ? 0 : 2;
        }
    }
    if (optind < argc)
        errx(2, "'%s' is not an option; try --help", argv[optind]);
    wanted = wanted ? wanted : (1U << SECTIONS) - 1;

    bool fine = true;
    for (unsigned i = 0; i < COUNT_OF(printers); i++) {
        if (wanted >> i & 1) {
            fine &= printers[i]();
            fputs(wanted >> i > 1 ? "\n" : "", stdout);
        }
    }
    if (fflush(stdout) == EOF || ferror(stdout))
        err(1, "cannot print");
    return !fine;
}
