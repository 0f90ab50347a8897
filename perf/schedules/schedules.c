/* Builds the library's schedules for large jobs without running them, and prints what the busiest rank has to
 * do beside the lower bounds. STRAND_COLL_ settings apply. */
#include "src/coll/schedule.h"

#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

enum { RANKS_MOST = 1 << 20, EVERY_RANK_UP_TO = 256, SAMPLES = 24, ELEMENT = sizeof(double) };

static const char usage[] =
    "usage: schedules [--ranks N] [--per-node N] [--bytes N]\n"
    "  --ranks N     one size of job, up to 1048576 (default: 16, 1000, 4096 and 65536)\n"
    "  --per-node N  ranks on each node (default: 1)\n"
    "  --bytes N     of the vector, or of all ranks' blocks together, up to 1073741824; each block has at\n"
    "                least 8 (default: 8 and 67108864)\n";

typedef struct {
    const char *name;
    CollKind kind;
    bool in_blocks;
    int passes; /* of the data through the busiest rank, at the least */
} Subject;

static const Subject subjects[] = {{"barrier", COLL_BARRIER, false, 0},
                                   {"bcast", COLL_BCAST, false, 1},
                                   {"reduce", COLL_REDUCE, false, 1},
                                   {"allreduce", COLL_ALLREDUCE, false, 2},
                                   {"scan", COLL_SCAN, false, 1},
                                   {"exscan", COLL_EXSCAN, false, 1},
                                   {"reduce_scatter", COLL_REDUCE_SCATTER, true, 1},
                                   {"gather", COLL_GATHER, true, 1},
                                   {"scatter", COLL_SCATTER, true, 1},
                                   {"allgather", COLL_ALLGATHER, true, 1},
                                   {"alltoall", COLL_ALLTOALL, true, 1}};

/* Each is the most of any rank. Messages and bytes count the busier direction. */
typedef struct {
    size_t rounds, messages, bytes, steps_memory, scratch_memory;
} Cost;

static void add_schedule(Cost *cost, const Schedule *schedule)
{
    size_t rounds = 0, messages[2] = {0}, bytes[2] = {0};
    for (const Step *step = schedule->steps; step < schedule->steps + schedule->count; step++) {
        rounds += step->kind == STEP_WAIT;
        if (step->kind >= STEP_WAIT)
            continue;
        messages[step->kind == STEP_SEND]++;
        bytes[step->kind == STEP_SEND] += step->kind == STEP_RECEIVE_ANY_SIZE ? 0 : step->buffer.size;
    }
    const size_t steps_memory = (size_t)schedule->count * sizeof(Step) +
                                (size_t)schedule->widest * sizeof(Flight) +
                                placement_bytes(schedule->placement);
    *cost = (Cost){
        size_max(cost->rounds, rounds), size_max(cost->messages, size_max(messages[0], messages[1])),
        size_max(cost->bytes, size_max(bytes[0], bytes[1])), size_max(cost->steps_memory, steps_memory),
        size_max(cost->scratch_memory, schedule->scratch_bytes)};
}

/* The first ranks, the last, those at powers of two, and some in between. */
static bool is_sampled(int rank, int size)
{
    return size <= EVERY_RANK_UP_TO || rank == size - 1 || !(rank & (rank - 1)) ||
           rank % (size / SAMPLES | 1) == 0;
}

static Cost measure(const Subject *subject, Placement *placement, int64_t count)
{
    /* Building never touches the data, so any two distant addresses do. */
    Datatype *type = datatype_predefined(MPI_DOUBLE);
    const bool reduces = subject->kind >= COLL_REDUCE && subject->kind <= COLL_EXSCAN;
    const Collective call = {.kind = subject->kind,
                             .send = {.base = address_plus(NULL, 1LL << 40), .count = count, .type = type},
                             .receive = {.base = address_plus(NULL, 1LL << 41), .count = count, .type = type},
                             .reduction = {reduces ? op_predefined(MPI_SUM) : NULL, type}};
    Cost cost = {0};
    for (placement->rank = 0; placement->rank < placement->size; placement->rank++) {
        if (!is_sampled(placement->rank, placement->size))
            continue;
        Schedule schedule;
        schedule_init(&schedule, placement, 0);
        if (schedule_build(&schedule, &call))
            errx(1, "out of memory");
        add_schedule(&cost, &schedule);
        schedule_clear(&schedule);
    }
    return cost;
}

static int node_of(const void *per_node, int rank)
{
    return rank / *(const int *)per_node;
}

static void print_table(int ranks, int per_node, int64_t bytes)
{
    Placement placement;
    if (!placement_make(&placement, ranks, 0, node_of, &per_node))
        errx(1, "out of memory");
    const int depth = 32 - __builtin_clz((unsigned)ranks - 1);
    printf("\n%d ranks, %d on a node; any collective needs %d messages in sequence\n", ranks, per_node,
           depth);
    printf("%-15s %10s %7s %9s %11s %11s %6s %10s %10s\n", "collective", "data", "rounds", "messages",
           "bytes", "bound", "ratio", "schedule", "scratch");
    for (const Subject *subject = subjects; subject < subjects + COUNT_OF(subjects); subject++) {
        const int64_t blocks = subject->in_blocks ? ranks : 1;
        const int64_t count = subject->passes ? (int64_t)size_max((size_t)(bytes / ELEMENT / blocks), 1) : 0;
        const int64_t data = count * blocks * ELEMENT;
        const bool keeps_own_share = subject->in_blocks || subject->kind == COLL_ALLREDUCE;
        const int64_t bound = subject->passes * (data - (keeps_own_share ? (data + ranks - 1) / ranks : 0));
        const Cost cost = measure(subject, &placement, count);
        printf("%-15s %10lld %7zu %9zu %11zu %11lld %6.2f %10zu %10zu\n", subject->name, (long long)data,
               cost.rounds, cost.messages, cost.bytes, (long long)bound,
               bound ? (double)cost.bytes / (double)bound : 1, cost.steps_memory, cost.scratch_memory);
    }
    placement_clear(&placement);
}

static int number_option(const char *name, long least, long most)
{
    char *end;
    const long value = strtol(optarg, &end, 10);
    if (*end || value < least || value > most)
        errx(2, "--%s is '%s', and must be a number from %ld to %ld", name, optarg, least, most);
    return (int)value;
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{"ranks", required_argument, NULL, 'r'},
                                            {"per-node", required_argument, NULL, 'p'},
                                            {"bytes", required_argument, NULL, 'b'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    int ranks[] = {16, 1000, 4096, 65536, 0}, bytes[] = {ELEMENT, 64 << 20, 0}, per_node = 1;
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1 || optind < argc;) {
        if (option == 'r') {
            ranks[0] = number_option("ranks", 2, RANKS_MOST);
            ranks[1] = 0;
        } else if (option == 'b') {
            bytes[0] = number_option("bytes", 1, 1 << 30);
            bytes[1] = 0;
        } else if (option == 'p') {
            per_node = number_option("per-node", 1, RANKS_MOST);
        } else {
            fputs(usage, option == 'h' ? stdout : stderr);
            return option == 'h' ? 0 : 2;
        }
    }
    MPI_Init(NULL, NULL);
    printf(
        "Each figure is the most of any rank; past %d ranks, of a sample. A round is a wait for transfers.\n"
        "Messages and bytes count a rank's busier direction. The last two columns are bytes of memory.\n",
        EVERY_RANK_UP_TO);
    for (const int *size = ranks; *size; size++)
        for (const int *length = bytes; *length; length++)
            print_table(*size, per_node, *length);
    return MPI_Finalize();
}
