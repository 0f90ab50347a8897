/* Prints what each operation costs beside N and beside 10 N unrelated things, and the ratio of the two. Times
 * are the thread's CPU time, so that other load counts for little. This is standard MPI. */
#include "perf/costs/costs.h"

#include <fnmatch.h>
#include <getopt.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { FACTOR = 10, GROWS_FROM = 3, TRIALS = 3, ROWS_MOST = 32, NAME_BYTES = 64, REPEATS_MOST = 1000000 };

static const char usage[] =
    "usage: mpiexec -n 2 costs [--scale X] [--repeats N] [--list] [ROW...]\n"
    "  ROW          CROWD, CROWD/OPERATION, or a shell pattern for either (default: all)\n"
    "  --scale X    multiplies each crowd's N, by 0.0001 to 100 (default: 1)\n"
    "  --repeats N  calls of an operation in each of three trials, up to 1000000 (default: 200)\n"
    "  --list       prints the names of the rows, and times nothing\n"
    "One rank alone is its own peer.\n";

static const Crowd *const chapters[] = {message_crowds, collective_crowds, object_crowds, window_crowds,
                                        file_crowds,    tool_crowds,       NULL};

MPI_Comm main_comm, side_comm;
int own_rank, peer;

static struct {
    double scale;
    int repeats;
    bool lists;
    char **patterns; /* ends with a null */
} options = {.scale = 1, .repeats = 200, .patterns = (char *[]){NULL}};

typedef enum { ROW_ADD, ROW_OPERATION, ROW_REMOVE_OLDEST, ROW_REMOVE_NEWEST } RowKind;

typedef struct {
    char name[NAME_BYTES];
    RowKind kind;
    void (*run)(void);
    double seconds[2]; /* for one call, beside N and beside 10 N */
} Row;

typedef struct {
    const Crowd *crowd;
    Row rows[ROWS_MOST];
    int count;
} Table;

void fail(const char *cause)
{
    fprintf(stderr, "costs: %s\n", cause);
    MPI_Abort(MPI_COMM_WORLD, 1);
    abort();
}

void *allocate(size_t count, size_t size)
{
    void *block = calloc(count, size);
    if (!block)
        fail("out of memory");
    return block;
}

static void add_row(Table *table, char *const *patterns, const char *name, RowKind kind, void (*run)(void))
{
    Row row = {.kind = kind, .run = run};
    snprintf(row.name, sizeof row.name, "%s/%s", table->crowd->name, name);
    bool chosen = !*patterns;
    for (; *patterns && !chosen; patterns++)
        chosen = !fnmatch(*patterns, row.name, 0) || !fnmatch(*patterns, table->crowd->name, 0);
    if (!chosen)
        return;
    if (table->count == ROWS_MOST)
        fail("a crowd has more rows than ROWS_MOST");
    table->rows[table->count++] = row;
}

static Table choose_rows(const Crowd *crowd, char *const *patterns)
{
    Table table = {.crowd = crowd};
    add_row(&table, patterns, "add", ROW_ADD, NULL);
    for (const Operation *operation = common_operations; operation->name; operation++)
        add_row(&table, patterns, operation->name, ROW_OPERATION, operation->run);
    for (const Operation *operation = crowd->operations; operation && operation->name; operation++)
        add_row(&table, patterns, operation->name, ROW_OPERATION, operation->run);
    add_row(&table, patterns, "remove-oldest", ROW_REMOVE_OLDEST, NULL);
    if (!crowd->is_queue)
        add_row(&table, patterns, "remove-newest", ROW_REMOVE_NEWEST, NULL);
    return table;
}

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* Afterwards, all that the peer has sent has arrived. */
static void meet(void)
{
    MPI_Sendrecv(NULL, 0, MPI_BYTE, peer, TAG_MEETING, NULL, 0, MPI_BYTE, peer, TAG_MEETING, main_comm,
                 MPI_STATUS_IGNORE);
}

static double time_adding(const Crowd *crowd, Member *members, int count)
{
    for (int i = 0; i < count; i++)
        members[i] = (Member){.request = MPI_REQUEST_NULL, .index = i};
    meet();
    const double start = cpu_seconds();
    for (int i = 0; i < count; i++)
        crowd->add(&members[i]);
    meet();
    return (cpu_seconds() - start) / count;
}

static double time_removing(const Crowd *crowd, Member *members, int count, bool newest_first)
{
    meet();
    const double start = cpu_seconds();
    for (int i = 0; i < count; i++)
        crowd->remove(&members[newest_first ? count - 1 - i : i]);
    for (int i = 0; i < count; i++)
        if (members[i].request != MPI_REQUEST_NULL)
            MPI_Wait(&members[i].request, MPI_STATUS_IGNORE);
    return (cpu_seconds() - start) / count;
}

static double time_operation(void (*run)(void))
{
    double best = INFINITY;
    for (int trial = 0; trial < TRIALS; trial++) {
        meet();
        const double start = cpu_seconds();
        for (int i = 0; i < options.repeats; i++)
            run();
        const double seconds = (cpu_seconds() - start) / options.repeats;
        best = seconds < best ? seconds : best;
    }
    return best;
}

/* Builds the crowd and takes it down. The second round exists only to do that newest first. */
static void run_round(Table *table, int column, int count, bool newest_first)
{
    const Crowd *crowd = table->crowd;
    Member *members = allocate((size_t)count, sizeof *members);
    MPI_Comm_dup(MPI_COMM_WORLD, &main_comm);
    MPI_Comm_dup(MPI_COMM_WORLD, &side_comm);
    if (crowd->set_up)
        crowd->set_up(count);
    const double adding = time_adding(crowd, members, count);
    for (Row *row = table->rows; row < table->rows + table->count && !newest_first; row++)
        if (row->kind == ROW_ADD || row->kind == ROW_OPERATION)
            row->seconds[column] = row->run ? time_operation(row->run) : adding;
    const double removing = time_removing(crowd, members, count, newest_first);
    for (Row *row = table->rows; row < table->rows + table->count; row++)
        if (row->kind == (newest_first ? ROW_REMOVE_NEWEST : ROW_REMOVE_OLDEST))
            row->seconds[column] = removing;
    if (crowd->tear_down)
        crowd->tear_down();
    MPI_Comm_free(&side_comm);
    MPI_Comm_free(&main_comm);
    free(members);
}

static void measure(Table *table)
{
    const double scaled = table->crowd->count * options.scale;
    const int count = scaled < 1 ? 1 : (int)scaled;
    for (int column = 0; column < 2; column++) {
        if (table->rows[0].kind != ROW_REMOVE_NEWEST)
            run_round(table, column, column ? FACTOR * count : count, false);
        if (table->rows[table->count - 1].kind == ROW_REMOVE_NEWEST)
            run_round(table, column, column ? FACTOR * count : count, true);
    }
    for (Row *row = table->rows; row < table->rows + table->count; row++) {
        /* The ranks do the same work, so the one that took longer was waiting for the other. */
        MPI_Allreduce(MPI_IN_PLACE, row->seconds, 2, MPI_DOUBLE, MPI_MIN, MPI_COMM_WORLD);
        const double ratio = row->seconds[1] / row->seconds[0];
        if (own_rank == 0)
            printf("%-42s %8d %12.3f %12.3f %7.2f%s\n", row->name, count, 1e6 * row->seconds[0],
                   1e6 * row->seconds[1], ratio, ratio >= GROWS_FROM ? "  grows" : "");
    }
    fflush(stdout);
}

/* Every rank finds the same fault in the command, and the first reports it. */
__attribute__((format(printf, 1, 2))) static _Noreturn void refuse(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (own_rank == 0)
        vfprintf(stderr, format, arguments);
    va_end(arguments);
    MPI_Finalize();
    exit(2);
}

static double number_option(const char *name, double least, double most, bool is_whole)
{
    char *end;
    const double value = strtod(optarg, &end);
    if (*end || !(value >= least && value <= most) || (is_whole && value != (int)value))
        refuse("costs: --%s is '%s', and must be a %snumber from %.7g to %.7g\n", name, optarg,
               is_whole ? "whole " : "", least, most);
    return value;
}

static bool names_a_row(char *pattern)
{
    for (const Crowd *const *chapter = chapters; *chapter; chapter++)
        for (const Crowd *crowd = *chapter; crowd->name; crowd++)
            if (choose_rows(crowd, (char *[]){pattern, NULL}).count)
                return true;
    return false;
}

/* False if there is nothing more to do. */
static bool read_options(int argc, char **argv)
{
    static const struct option known[] = {{"scale", required_argument, NULL, 's'},
                                          {"repeats", required_argument, NULL, 'r'},
                                          {"list", no_argument, NULL, 'l'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    opterr = own_rank == 0;
    for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        if (option == 's') {
            options.scale = number_option("scale", 0.0001, 100, false);
        } else if (option == 'r') {
            options.repeats = (int)number_option("repeats", 1, REPEATS_MOST, true);
        } else if (option == 'l') {
            options.lists = true;
        } else if (option == 'h') {
            fputs(own_rank == 0 ? usage : "", stdout);
            return false;
        } else {
            refuse("%s", usage);
        }
    }
    options.patterns = argv + optind;
    for (char **pattern = options.patterns; *pattern; pattern++)
        if (!names_a_row(*pattern))
            refuse("costs: no row is named '%s'; --list prints the names\n", *pattern);
    return true;
}

int main(int argc, char **argv)
{
    int provided, size;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &own_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (!read_options(argc, argv))
        return MPI_Finalize();
    if (size > 2)
        refuse("costs: the job has %d ranks, and must have 1 or 2\n", size);
    if (provided < MPI_THREAD_MULTIPLE)
        refuse("costs: the library lacks MPI_THREAD_MULTIPLE\n");
    peer = size - 1 - own_rank;
    if (own_rank == 0 && !options.lists)
        printf("%-42s %8s %12s %12s %7s\n", "crowd/operation", "N", "us at N", "us at 10 N", "ratio");
    for (const Crowd *const *chapter = chapters; *chapter; chapter++)
        for (const Crowd *crowd = *chapter; crowd->name; crowd++) {
            Table table = choose_rows(crowd, options.patterns);
            if (table.count && !options.lists)
                measure(&table);
            for (int i = 0; i < table.count && options.lists && own_rank == 0; i++)
                puts(table.rows[i].name);
        }
    return MPI_Finalize();
}
