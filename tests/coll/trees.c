/* The trees of a node follow its hardware and keep to the fan-in. The arguments give a synthetic topology:
 * packages, NUMA nodes in a package, caches in a NUMA node, and cores in a cache. */
#include "perf/trees/transfers.h"
#include "tests/support/check.h"

enum { LEVELS = LOCATION_LEVELS + 1 };

static int arities[LEVELS], cores = 1;

static int cores_in(int level)
{
    int count = 1;
    while (++level < LEVELS)
        count *= arities[level];
    return count;
}

static void check_locations(const Node *node, Placing placing)
{
    const int numa_nodes = cores / cores_in(LEVEL_NUMA);
    for (int rank = 0; rank < node->size; rank++) {
        const int turn = rank % cores,
                  core = placing == PLACE_PACKED
                             ? turn
                             : turn % numa_nodes * cores_in(LEVEL_NUMA) + turn / numa_nodes;
        for (int level = 0; level < LOCATION_LEVELS; level++)
            CHECK_EQUAL(node->locations[rank].instances[level], core / cores_in(level));
    }
}

static int instances_in_use(const Node *node, int level)
{
    bool used[NODE_MEMBERS_MAX] = {0};
    int count = 0;
    for (int rank = 0; rank < node->size; rank++) {
        count += !used[node->locations[rank].instances[level]];
        used[node->locations[rank].instances[level]] = true;
    }
    return count;
}

static int operands_of(const Formula *formula)
{
    return (formula->length + 1) / 2;
}

/* Appends a formula of `leader`, or of -1 for the top, with the other operands' own formulas put in. */
static void expand(Formula *whole, const Node *node, const NodeTree *trees, const Formula *formula,
                   int leader)
{
    for (const int16_t *term = formula->terms; term < formula->terms + formula->length; term++) {
        if (*term == FORMULA_COMBINE || *term == leader) {
            CHECK(whole->length < 2 * node->size - 1);
            whole->terms[whole->length++] = *term;
        } else {
            CHECK_EQUAL(trees[*term].parent, leader);
            expand(whole, node, trees, &trees[*term].own, *term);
        }
    }
}

/* The ranks' views make one tree that has each rank once. A reduction's groups its operands as messages do.
 */
static void check_whole(const Node *node, const NodeTree *trees)
{
    int16_t terms[2 * NODE_MEMBERS_MAX];
    bool seen[NODE_MEMBERS_MAX] = {0};
    Formula whole = {terms, 0};
    const Formula *top = &trees[0].top;
    for (int rank = 1; rank < node->size; rank++) {
        CHECK_EQUAL(trees[rank].top.length, top->length);
        CHECK(memcmp(trees[rank].top.terms, top->terms, (size_t)top->length * sizeof *terms) == 0);
    }
    expand(&whole, node, trees, top, -1);
    CHECK_EQUAL(whole.length, 2 * node->size - 1);
    for (int i = 0; i < whole.length; i++) {
        if (trees == node->ordered)
            CHECK_EQUAL(terms[i], node->flat[0].top.terms[i]);
        if (terms[i] != FORMULA_COMBINE) {
            CHECK(!seen[terms[i]]);
            seen[terms[i]] = true;
        }
    }
}

/* How deep groups nest over so many parts, with a fan-in that is a power of two. */
static int depth_over(int parts, int fan_in)
{
    int depth = 0;
    for (int reach = 1; reach < parts; reach *= fan_in)
        depth++;
    return depth;
}

/* The outermost level at which two ranks lie apart, or LOCATION_LEVELS. */
static int level_between(const Node *node, int a, int b)
{
    int level = 0;
    while (level < LOCATION_LEVELS &&
           node->locations[a].instances[level] == node->locations[b].instances[level])
        level++;
    return level;
}

/* A rank leads one group at each depth, and reads the other parts of each. */
static void check_fan_in(const Node *node, int fan_in)
{
    CHECK(operands_of(&node->by_location[0].top) <= fan_in);
    CHECK(operands_of(&node->ordered[0].top) <= fan_in);
    const int ranks_on_core = (node->size + cores - 1) / cores;
    for (int rank = 0; rank < node->size; rank++) {
        int children[LEVELS] = {0};
        for (int other = 0; other < node->size; other++)
            children[level_between(node, rank, other)] += node->by_location[other].parent == rank;
        for (int level = 0; level < LEVELS; level++) {
            const int parts = arities[level] * (level == LOCATION_LEVELS ? ranks_on_core : 1);
            CHECK(children[level] <= (fan_in - 1) * depth_over(parts, fan_in));
        }
        CHECK(operands_of(&node->ordered[rank].own) - 1 <=
              (fan_in - 1) * (depth_over(node->size, fan_in) + 1));
    }
}

static void check_transfers(const Node *node, int fan_in, bool aligned)
{
    const int size = node->size, top = operands_of(&node->by_location[0].top);
    const Transfers bcast = transfers_of_tree(node, SMALL_BCAST),
                    barrier = transfers_of_tree(node, SMALL_BARRIER),
                    reduce = transfers_of_tree(node, SMALL_REDUCE),
                    flat = transfers_of_flat(node, SMALL_BARRIER);
    CHECK(flat.all == size * (size - 1) && flat.chain == 1 && flat.busiest == size - 1);
    CHECK_EQUAL(bcast.all, size - 1);
    CHECK_EQUAL(reduce.all, size - 1);
    CHECK_EQUAL(barrier.all, 2 * (size - top) + top * (top - 1));
    if (size <= fan_in) {
        CHECK_EQUAL(top, size);
        return;
    }
    for (int level = 0; level < LOCATION_LEVELS; level++) {
        const int least = instances_in_use(node, level) - 1;
        CHECK_EQUAL(bcast.across[level], least);
        CHECK(barrier.across[level] <= 2 * least + (top - 1) * (top - 2));
        if (aligned)
            CHECK_EQUAL(reduce.across[level], least);
    }
}

static bool is_power_of_two(int number)
{
    return (number & (number - 1)) == 0;
}

static void check_node(int size, Placing placing, int fan_in)
{
    printf("%d ranks, placing %d, fan-in %d\n", size, placing, fan_in);
    fflush(stdout);
    Node node = node_make(size, placing, fan_in);
    check_locations(&node, placing);
    check_whole(&node, node.by_location);
    check_whole(&node, node.ordered);
    check_fan_in(&node, fan_in);
    /* A reduction halves the ranks in their order, which only then is where the hardware divides. */
    check_transfers(&node, fan_in,
                    placing == PLACE_PACKED && size <= cores && is_power_of_two(size) &&
                        is_power_of_two(cores));
    node_free(&node);
}

int main(int argc, char **argv)
{
    CHECK_EQUAL(argc, 1 + LEVELS);
    for (int level = 0; level < LEVELS; level++)
        cores *= arities[level] = atoi(argv[1 + level]);
    char description[96];
    snprintf(description, sizeof description, "package:%d numa:%d l3:%d core:%d pu:2", arities[0], arities[1],
             arities[2], arities[3]);
    setenv("HWLOC_SYNTHETIC", description, true);
    CHECK_EQUAL(topology_cores(), cores);
    const int sizes[] = {2, 8, 9, 37, cores / 2, cores / 2 + 1, cores - 1, cores, cores + 22};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        for (Placing placing = PLACE_PACKED; placing <= PLACE_ROUND_ROBIN; placing++)
            for (int fan_in = 2; fan_in <= 8; fan_in *= 2)
                check_node(sizes[i], placing, fan_in);
    return 0;
}
