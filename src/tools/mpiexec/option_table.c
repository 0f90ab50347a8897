/* Strand's own options, and those of Open MPI 4 and 5, MPICH's Hydra and Intel MPI. */
#include "src/tools/mpiexec/option_table.h"

#include "src/core/spelling.h"
#include "src/tools/mpiexec/keywords.h"
#include "src/tools/mpiexec/option_values.h"
#include "src/tools/mpiexec/options.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print_help(const char *option, const char *value);

// clang-format off
#define HEADING(text) {.names = "", .help = (text), .kind = OPTION_HEADING}
#define NEEDLESS(names_, value_) {.names = (names_), .value = (value_), .kind = OPTION_NEEDLESS}
#define IGNORED(names_, value_) {.names = (names_), .value = (value_), .kind = OPTION_IGNORED}
#define REFUSED(names_, advice) {.names = (names_), .help = (advice), .kind = OPTION_REFUSED}

static const Option table[] = {
    HEADING("For the program that follows"),
    {"-n -np -c", "N", "start N ranks (default: the slots of the hosts, or 1)", .apply = take_count},
    {"-wdir -wd", "FOLDER", "the working directory", .apply = take_directory},
    {"-path", "FOLDERS", "look for the program there first", .apply = take_path},
    {"-env", ASSIGNMENT, "set a variable", .apply = take_variable},
    {"-envlist", "NAMES", "pass on only these of this shell's variables", .apply = take_passed},
    {"-envnone", NULL, "pass on none of them", .apply = take_passed},
    {"-envall", NULL, "pass on all of them", .apply = take_all_passed},
    {"-envexcl", "NAMES", "pass on all but these", .apply = take_withheld},

    HEADING("For every program"),
    {"-gwdir", "FOLDER", "as -wdir", .apply = take_job_directory},
    {"-gpath", "FOLDERS", "as -path", .apply = take_job_path},
    {"-genv --set-env", ASSIGNMENT, "as -env", .apply = take_job_variable},
    {"-genvlist", "NAMES", "as -envlist", .apply = take_job_passed},
    {"-genvnone", NULL, "as -envnone", .apply = take_job_passed},
    {"-genvall", NULL, "as -envall (default)", .apply = take_job_all_passed},
    {"-genvexcl --unset-env", "NAMES", "as -envexcl; NAME* is all that begin so", .apply = take_job_withheld},
    {"-x", "NAME[=VALUE]", "set a variable, or pass on this shell's; NAME* too", .apply = take_export},
    {"--prepend-env --prepend-envar", "NAME[:] TEXT", "put the text and that separator before a variable", .apply = take_prefix},
    {"--append-env --append-envar", "NAME[:] TEXT", "or after it", .apply = take_suffix},
    {"--app -configfile", "FILE", "read programs and their options, one on each line", .apply = take_app_file},

    HEADING("Hosts"),
    {"--hosts -host -H -hostlist -hosts-group", "HOST[:N],...", "run on these hosts, with N slots on one",
     .apply = take_hosts},
    {"--hostfile -f -machinefile -machine -machines -machinelist", "FILE", "the same, with the hosts in a file",
     .apply = take_hostfile},
    {"-ppn -N -npernode -perhost -grr", "N", "ranks on each host; also all or allcores", .apply = take_per_host},
    {"-pernode", .means = "-ppn 1"},
    {"--nolocal -skip-launch-node", .means = "--map-by :nolocal"},
    {"--via", "LAUNCHER", "the srun, mpiexec.hydra or prterun that reaches other hosts", .apply = take_via},
    {"-launcher -bootstrap -rsh -r", "NAME", "how hosts are reached: slurm, ssh, fork and so on", .apply = take_launcher},
    {"-launcher-exec -bootstrap-exec", "FILE", "the program that Hydra runs for that", .apply = take_launcher_file},
    {"-iface", "NAME", "the network interface for TCP between hosts", .apply = take_interface},

    HEADING("Mapping and binding; a PART is hwthread, core, l1cache, l2cache, l3cache, numa or package"),
    {"--map-by", "WHAT[:HOW]...", "slot, node, PART, ppr:N:PART, ppr:N:node, seq or rankfile; then pe=N, span, "
     "hwtcpus, oversubscribe, nooversubscribe, nolocal, file=FILE, pe-list=CORES or ordered", .apply = policy_map_by},
    {"--rank-by", "WHAT", "slot, node, fill, span or PART", .apply = policy_rank_by},
    {"--bind-to", "WHAT", "share (default), none, PART, PART:N, rr or user:0+1,2+3", .apply = policy_bind_to},
    {"-binding", "WHAT", "the same, or Intel's keys pin, domain, order, map and cell", .apply = policy_binding},
    {"-cpu-bind", "WHAT", "the same, or N hardware threads each, or list:0-3:4-7", .apply = policy_cpu_bind},
    {"-membind", "POLICY", "firsttouch (default), bind:NODES or interleave:NODES", .apply = policy_membind},
    {"--rankfile -rf", "FILE", "a line 'rank N=HOST slot=CORES' for each rank", .apply = policy_rank_file},
    {"-rankmap", "HOST,...", "the number of each rank's host", .apply = policy_rank_map},
    {"--npersocket", "N", "N ranks on each package, and bound to it", .apply = policy_per_package},
    {"--cpu-set --cpu-list --slot-list", "CORES", .means = "--map-by pe-list=*"},
    {"--cpus-per-proc --cpus-per-rank", "N", .means = "--map-by :pe=*"},
    {"--depth", "N", .means = "--map-by :hwtcpus:pe=*"},
    {"--ppr", "N:PART", .means = "--map-by ppr:*"},
    {"--use-hwthread-cpus", .means = "--map-by :hwtcpus"},
    {"--oversubscribe", .means = "--map-by :oversubscribe"},
    {"--nooversubscribe --no-oversubscribe", .means = "--map-by :nooversubscribe"},
    {"--bynode -rr", .means = "--map-by node"},
    {"--byslot", .means = "--map-by slot"},
    {"--bycore", .means = "--map-by core"},
    {"--bysocket", .means = "--map-by package"},
    {"--loadbalance", .means = "--map-by node --rank-by slot"},
    {"--bind-to-core", .means = "--bind-to core"},
    {"--bind-to-socket", .means = "--bind-to package"},
    {"--bind-to-none -nopin", .means = "--bind-to none"},

    HEADING("Input and output; in a PATTERN, %r is the rank and %h its host"),
    {"--stdin -s", "RANK", "the rank that reads standard input (default 0), all or none", .apply = take_input},
    {"--label -l -prepend-rank", NULL, "start each line with its rank", .apply = take_label},
    {"-prepend-pattern", "PATTERN", "start each line with this", .apply = take_label},
    {"-outfile-pattern -outfile", "PATTERN", "send standard output to these files", .apply = take_output_files},
    {"-errfile-pattern -errfile", "PATTERN", "and standard error to these", .apply = take_error_files},
    {"--output", "WHAT,...", "tag, tag-detailed, timestamp, merge, file=NAME, dir=FOLDER, nocopy or raw",
     .apply = take_output},
    {"--output-filename", "NAME", "copy each rank's output to NAME.RANK", .apply = take_output_name},
    {"--output-directory", "FOLDER", "or to FOLDER/1/rank.RANK/stdout and stderr", .apply = take_output_folder},
    {"--tag-output", .means = "--output tag"},
    {"--timestamp-output -prepend-timestamp", .means = "--output timestamp"},
    {"--merge-stderr-to-stdout", .means = "--output merge"},

    HEADING("Seeing what happens"),
    {"--report-bindings", NULL, "print the processors of each rank", .flag = &options.show_bindings},
    {"-print-rank-map --display-allocation -v -verbose", NULL, "print the slots and ranks of each host",
     .flag = &options.show_map},
    {"--display", "WHAT,...", "bindings, allocation, or map for both", .apply = take_display},
    {"--display-map --display-devel-map", .means = "--display map"},
    {"--dry-run --do-not-launch", NULL, "start nothing, and print another launcher's command", .flag = &options.dry_run},
    {"--report", NULL, "end with each rank's account of its traffic and contention", .apply = take_report},
    {"--timeout", "SECONDS", "end the job after this long (also MPIEXEC_TIMEOUT)", .apply = take_timeout},

    HEADING("The rest"),
    {"--abi", "mpich|standard", "run a program that another MPI built for that ABI", .apply = take_abi},
    {"-usize -universe-size", "N", "MPI_UNIVERSE_SIZE (default: the processors)", .apply = take_universe},
    {"-initial-errhandler -mpi-initial-errhandler", "NAME", "the initial error handler", .apply = take_errhandler},
    {"--allow-run-as-root", NULL, "for prterun, which wants to be told", .flag = &options.as_root},
    {"--quiet -q", NULL, "do not name the options that are ignored", .flag = &options.quiet},
    {"--version -V -info", NULL, "print the version", .apply = print_version},
    {"--help -h", NULL, "print this", .apply = print_help},
    {"--serve", .flag = &options.serve},

    HEADING("Accepted, since mpiexec does so anyway"),
    NEEDLESS("-memory-alloc-kinds -mpi-memory-alloc-kinds", "KINDS"),
    NEEDLESS("-ordered-output -enable-auto-cleanup -disable-x -noconf --noprefix --hetero-nodes --hetero-apps "
             "--get-stack-traces --report-state-on-timeout", NULL),

    HEADING("Accepted and ignored, since they tune another library or its launcher"),
    IGNORED("--mca --gmca --omca --gomca --prtemca --gprtemca --pmixmca --gpmixmca", "NAME VALUE"),
    IGNORED("--tune --am --prefix --pmix-prefix --tmpdir --launch-agent --max-vm-size --personality -rmk -demux "
            "--app-pmix-prefix --gpu-support -topolib -localhost -tree-width -branch-count -pmi", "VALUE"),
    IGNORED("--debug-daemons --debug-daemons-file --debug-devel --leave-session-attached --show-progress --novm "
            "--do-not-resolve --fwd-mpirun-port -disable-hostname-propagation -enable-hostname-propagation "
            "-pmi-port -profile -prot -silent-abort -print-all-exitcodes -rdma -dapl -ib -ofi -mxm -psm -psm2 -tcp "
            "-tmi -fast --no-app-prefix --enable-prte-prefix-by-default --enable-orterun-prefix-by-default", NULL),

    REFUSED("--xml --xml-file", "--tag-output marks each line with its rank and stream"),
    REFUSED("--stream-buffering", "output goes by lines, and stdbuf before the program changes that"),
    REFUSED("--index-argv-by-rank", "each rank finds its number in MPIEXEC_RANK"),
    REFUSED("--report-child-jobs-separately", "a spawned job that fails ends its parents, and is named"),
    REFUSED("--pset", "MPI_APPNUM tells the programs of a job apart"),
    REFUSED("-umask", "run umask before mpiexec, or in a script before the program"),
    REFUSED("-ilp64", "integers have 32 bits, and the _c functions take larger counts"),
    REFUSED("-localonly", "--hosts localhost keeps the job on this host"),
    REFUSED("-output-from", "-outfile-pattern out.%r gives each rank a file"),
    REFUSED("--xterm -gdb -gdb-args -gdba -gdb-ia --debug --debugger -tv -tva --stop-on-exec --stop-in-init "
            "--stop-in-app", "put the debugger before the program, as in mpiexec -n 2 xterm -e gdb PROGRAM"),
    REFUSED("-gtool -gtoolfile -aps -mps --exec-agent",
            "put the tool before the program, as in mpiexec -n 1 TOOL PROGRAM : -n 3 PROGRAM"),
    REFUSED("-trace -trace-pt2pt -trace-collectives -trace-imbalance -check-mpi",
            "--report gives each rank's account, and -genv LD_PRELOAD loads a profiler"),
    REFUSED("-disable-auto-cleanup -dac --enable-recovery --disable-recovery --with-ft --continuous --max-restarts",
            "a rank that fails ends the job, so start independent tasks with an mpiexec each"),
    REFUSED("--preload-binary --preload-files -hybrid-hosts",
            "the program and its files need the same path on every host, so copy them first"),
    REFUSED("--set-cwd-to-session-dir", "-wdir sets the working directory"),
    REFUSED("--default-hostfile --add-hostfile", "--hostfile names the hosts"),
    REFUSED("--add-host -arch -order-nodes", "--hosts names the hosts, in their order"),
    REFUSED("-soft", "-n gives the number of ranks"),
    REFUSED("-file", "-configfile reads programs and options from a file"),
    REFUSED("--runtime-options --rtos --spawn-timeout", "--timeout and --dry-run are options of their own"),
    REFUSED("--forward-signals", "SIGINT, SIGTERM, SIGUSR1 and SIGUSR2 reach the ranks as it is"),
    REFUSED("-gpus-per-proc -g -gpu-subdevs-per-proc",
            "a script before the program can set CUDA_VISIBLE_DEVICES from MPIEXEC_LOCAL_RANK"),
    REFUSED("-nameserver --ompi-server --dvm --hnp --report-uri",
            "jobs on one host find each other's published names as it is, and others can pass a port's name"),
    REFUSED("--report-pid --output-proctable", "a script before the program can print $MPIEXEC_PID and $$"),
    REFUSED("--display-topo", "--report-bindings prints each rank's processors, and lstopo the machine"),
    REFUSED("-enable-x -bootstrap-exec-args", "set it for the hosts in ~/.ssh/config"),
    REFUSED("--mem-bind", "-membind sets the memory policy"),
    REFUSED("-d --cpus-per-task", "--cpus-per-rank gives each rank so many cores, and --depth hardware threads"),
    REFUSED("--ntasks", "-n gives the number of ranks"),
    REFUSED("--ntasks-per-node --nodes", "-ppn gives the ranks on each host"),
};
// clang-format on

static const char *undashed(const char *name)
{
    return name + strspn(name, "-");
}

const Option *option_named(const char *name)
{
    const size_t length = strlen(name);
    for (const Option *option = table; option < table + COUNT_OF(table); option++) {
        for (const char *next = option->names; *(next += strspn(next, " -")); next += strcspn(next, " "))
            if (strcspn(next, " ") == length &&
                (length > 1 ? strncasecmp(next, name, length) == 0 : *next == *name))
                return option;
    }
    return NULL;
}

static bool is_shown(const Option *option)
{
    return option->kind == OPTION_WORKS ? option->help || option->means : option->kind != OPTION_REFUSED;
}

char *option_nearest(const char *name)
{
    char *nearest = NULL;
    int least = (int)size_min(strlen(name), SPELLING_MAX) / 4 + 2;
    for (const Option *option = table; option < table + COUNT_OF(table); option++) {
        Words names = pieces_of(is_shown(option) ? option->names : "", " ");
        for (size_t i = 0; i < names.count; i++) {
            const char *known = undashed(names.items[i]);
            const bool begins = strlen(name) > 2 && strncasecmp(known, name, strlen(name)) == 0;
            const int distance = begins ? 1 : spelling_distance(name, known);
            if (distance < least && distance < (int)size_min(strlen(known), strlen(name))) {
                least = distance;
                replace_text(&nearest, names.items[i]);
            }
        }
        words_free(&names);
    }
    return nearest;
}

enum { HELP_COLUMN = 32, HELP_WIDTH = 100 };

/* Continues a line that has reached `column`, and returns where it ends. */
static int print_wrapped(const char *text, int column, int indent)
{
    Words words = pieces_of(text, " ");
    for (size_t i = 0; i < words.count; i++) {
        if (column + 1 + (int)strlen(words.items[i]) > HELP_WIDTH)
            column = printf("\n") - 1;
        column += printf("%*s%s", column < indent ? indent - column : 1, "", words.items[i]);
    }
    words_free(&words);
    return column;
}

static void print_option(const Option *option)
{
    int column = print_wrapped(option->value ? option->value : "", print_wrapped(option->names, 0, 2), 2);
    if (option->kind == OPTION_WORKS && column >= HELP_COLUMN - 1)
        column = printf("\n") - 1;
    if (option->means) {
        char *meaning = option_meaning(option, option->value);
        print_wrapped(meaning, print_wrapped("as", column, HELP_COLUMN), HELP_COLUMN);
        free(meaning);
    } else if (option->help) {
        print_wrapped(option->help, column, HELP_COLUMN);
    }
    putchar('\n');
}

char *option_meaning(const Option *option, const char *value)
{
    const int before = (int)strcspn(option->means, "*");
    return text_format("%.*s%s", before, option->means, option->means[before] ? value : "");
}

static void print_help(UNUSED const char *option, UNUSED const char *value)
{
    puts("Usage: mpiexec [OPTION]... PROGRAM [ARGUMENT]... [: [OPTION]... PROGRAM [ARGUMENT]...]...\n"
         "Starts an MPI job. Options take one dash or two, and their values may follow '='.");
    for (const Option *row = table; row < table + COUNT_OF(table); row++) {
        if (row->kind == OPTION_HEADING)
            printf("\n%s:\n", row->help);
        else if (is_shown(row))
            print_option(row);
    }
    puts("\nSIGUSR1 to mpiexec gives a report of what the ranks wait for.");
    exit(0);
}
