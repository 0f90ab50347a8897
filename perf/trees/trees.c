/* Prints the cache-line transfers of the short collectives along the library's trees, beside those of the
 * flat form. */
#include "perf/trees/transfers.h"
#include "src/core/settings.h"

#include <err.h>
#include <getopt.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: trees [--ranks N] [--placement packed|round-robin]\n"
    "  --ranks N      up to 1024 (default: one for each core)\n"
    "  --placement P  packed fills the cores in order, and round-robin takes the NUMA nodes in turn\n"
    "                 (default: packed)\n"
    "STRAND_COLL_FAN_IN applies. HWLOC_SYNTHETIC describes another machine than this one, for example\n"
    "  HWLOC_SYNTHETIC='package:2 numa:4 l3:2 core:8 pu:1'\n";

static const char *const kinds[SMALL_KINDS] = {"barrier", "bcast", "reduce", "allreduce"};
static const char *const placings[] = {[PLACE_PACKED] = "packed", [PLACE_ROUND_ROBIN] = "round-robin"};

static int instances_in_use(const Node *node, int level)
{
    int count = 0;
    for (int rank = 0; rank < node->size; rank++) {
        int first = 0;
        while (node->locations[first].instances[level] != node->locations[rank].instances[level])
            first++;
        count += first == rank && node->locations[rank].instances[level] >= 0;
    }
    return count;
}

static void print_row(const char *kind, const char *form, Transfers transfers)
{
    printf("%-10s %-4s %9d %9d %9d %9d %6d %8d\n", kind, form, transfers.all, transfers.across[LEVEL_CACHE],
           transfers.across[LEVEL_NUMA], transfers.across[LEVEL_PACKAGE], transfers.chain, transfers.busiest);
}

static void print_table(int ranks, Placing placing)
{
    Node node = node_make(ranks, placing, (int)setting_coll_fan_in);
    printf("Reads of another rank's slot in one call with up to 48 bytes: counted, not timed. They are given "
           "in all,\n"
           "and across L3 caches, NUMA nodes and sockets. The chain is the most that wait for each other, "
           "and the\n"
           "last column the most by one rank. The root is rank 0.\n\n");
    printf("ranks: %d, %s; fan-in: %d; cores: %d; in use: L3 caches %d, NUMA nodes %d, sockets %d\n", ranks,
           placings[placing], (int)setting_coll_fan_in, topology_cores(),
           instances_in_use(&node, LEVEL_CACHE), instances_in_use(&node, LEVEL_NUMA),
           instances_in_use(&node, LEVEL_PACKAGE));
    printf("%-10s %-4s %9s %9s %9s %9s %6s %8s\n", "collective", "form", "all", "caches", "NUMA", "sockets",
           "chain", "busiest");
    for (SmallKind kind = 0; kind < SMALL_KINDS; kind++) {
        print_row(kinds[kind], "tree", transfers_of_tree(&node, kind));
        print_row(kinds[kind], "flat", transfers_of_flat(&node, kind));
    }
    node_free(&node);
}

static int ranks_option(void)
{
    char *end;
    const long value = strtol(optarg, &end, 10);
    if (*end || value < 1 || value > NODE_MEMBERS_MAX)
        errx(2, "--ranks is '%s', and must be a number from 1 to %d", optarg, NODE_MEMBERS_MAX);
    return (int)value;
}

static Placing placement_option(void)
{
    for (Placing placing = 0; placing < COUNT_OF(placings); placing++)
        if (strcmp(optarg, placings[placing]) == 0)
            return placing;
    errx(2, "--placement is '%s', and must be packed or round-robin", optarg);
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{"ranks", required_argument, NULL, 'r'},
                                            {"placement", required_argument, NULL, 'p'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    int ranks = 0;
    Placing placing = PLACE_PACKED;
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1 || optind < argc;) {
        if (option == 'r') {
            ranks = ranks_option();
        } else if (option == 'p') {
            placing = placement_option();
        } else {
            fputs(usage, option == 'h' ? stdout : stderr);
            return option == 'h' ? 0 : 2;
        }
    }
    MPI_Init(NULL, NULL); /* reads the settings */
    print_table(ranks ? ranks : (int)size_min((size_t)topology_cores(), NODE_MEMBERS_MAX), placing);
    return MPI_Finalize();
}
