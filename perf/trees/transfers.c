#include "perf/trees/transfers.h"

#include "src/environment/hardware.h"

#include <err.h>
#include <hwloc.h>
#include <stdlib.h>

enum { ROOT = 0 };

static void *allocate(int count, size_t each)
{
    void *block = calloc((size_t)count, each);
    if (!block)
        errx(1, "out of memory");
    return block;
}

static hwloc_topology_t loaded_topology(void)
{
    static hwloc_topology_t topology;
    if (!topology && (hwloc_topology_init(&topology) != 0 || hwloc_topology_load(topology) != 0))
        errx(1, "hwloc cannot load the topology");
    return topology;
}

/* Hardware threads stand in where hwloc knows of no cores. */
static int core_depth(void)
{
    return hwloc_get_type_or_below_depth(loaded_topology(), HWLOC_OBJ_CORE);
}

int topology_cores(void)
{
    return (int)hwloc_get_nbobjs_by_depth(loaded_topology(), core_depth());
}

typedef struct {
    Location location;
    int turn, number; /* cores are taken in this order */
} Core;

static int compare_cores(const void *a, const void *b)
{
    const Core *first = a, *second = b;
    return first->turn != second->turn ? first->turn - second->turn : first->number - second->number;
}

static Location *place_ranks(int size, Placing placing)
{
    const int count = topology_cores();
    Core *cores = allocate(count, sizeof *cores);
    for (int i = 0; i < count; i++) {
        hwloc_obj_t unit = hwloc_get_obj_by_depth(loaded_topology(), core_depth(), (unsigned)i);
        while (unit->first_child)
            unit = unit->first_child;
        hardware_locate((int)unit->os_index, cores[i].location.instances);
        cores[i].number = i;
        if (placing == PLACE_ROUND_ROBIN && i &&
            cores[i].location.instances[LEVEL_NUMA] == cores[i - 1].location.instances[LEVEL_NUMA])
            cores[i].turn = cores[i - 1].turn + 1;
    }
    qsort(cores, (size_t)count, sizeof *cores, compare_cores);
    Location *locations = allocate(size, sizeof *locations);
    for (int rank = 0; rank < size; rank++)
        locations[rank] = cores[rank % count].location;
    free(cores);
    return locations;
}

/* With no shape, the flat form. The formulas' terms follow the trees, in one block. */
static NodeTree *make_trees(int size, const NodeShape *shape)
{
    NodeTree *trees = allocate(size, sizeof *trees + 4 * (size_t)size * sizeof(int16_t));
    int16_t *terms = (int16_t *)(trees + size);
    for (int rank = 0; rank < size; rank++, terms += 4 * size) {
        terms[0] = (int16_t)rank;
        trees[rank] = (NodeTree){-1, {terms, 1}, {terms + 2 * size, 0}};
        if (shape)
            node_tree_make(&trees[rank], shape, rank);
        else
            formula_of_all(&trees[rank].top, size);
    }
    return trees;
}

Node node_make(int size, Placing placing, int fan_in)
{
    Location *locations = place_ranks(size, placing);
    int16_t *order = allocate(size, sizeof *order);
    node_order_by_location(locations, size, order);
    const Node node = {size, locations, make_trees(size, &(NodeShape){size, fan_in, locations, order}),
                       make_trees(size, &(NodeShape){size, fan_in, locations, NULL}), make_trees(size, NULL)};
    free(order);
    return node;
}

void node_free(Node *node)
{
    free(node->by_location);
    free(node->ordered);
    free(node->flat);
    free(node->locations);
}

/* One collective. A time is the length of the chain of transfers that leads to an event. */
typedef struct {
    const Node *node;
    const NodeTree *trees;
    Transfers transfers;
    int reads[NODE_MEMBERS_MAX];
    int posted[NODE_MEMBERS_MAX]; /* when a rank posts its subtree's result */
} Walk;

static int later(int a, int b)
{
    return a > b ? a : b;
}

/* Returns when the reader has a line that was written at `written`. */
static int read_slot(Walk *walk, int reader, int writer, int written)
{
    Transfers *transfers = &walk->transfers;
    const Location *locations = walk->node->locations;
    transfers->all++;
    for (int level = 0; level < LOCATION_LEVELS; level++)
        transfers->across[level] += locations[reader].instances[level] != locations[writer].instances[level];
    transfers->busiest = later(transfers->busiest, ++walk->reads[reader]);
    transfers->chain = later(transfers->chain, written + 1);
    return written + 1;
}

static bool is_other(int term, int rank)
{
    return term != FORMULA_COMBINE && term != rank;
}

/* As await_operands. */
static int read_operands(Walk *walk, int rank, const Formula *formula)
{
    int time = walk->posted[rank];
    for (const int16_t *term = formula->terms; term < formula->terms + formula->length; term++)
        if (is_other(*term, rank))
            time = later(time, read_slot(walk, rank, *term, walk->posted[*term]));
    return time;
}

/* As climb_tree, for a rank and all below it. */
static void climb(Walk *walk, int rank)
{
    const Formula *own = &walk->trees[rank].own;
    for (int i = 0; i < own->length; i++)
        if (is_other(own->terms[i], rank))
            climb(walk, own->terms[i]);
    walk->posted[rank] = read_operands(walk, rank, own);
}

/* As descend and bcast_to_here, for all below a rank that has the result at `time`. */
static void descend(Walk *walk, int rank, int time)
{
    for (int child = 0; child < walk->node->size; child++)
        if (walk->trees[child].parent == rank)
            descend(walk, child, read_slot(walk, child, rank, time));
}

static Transfers count_transfers(const Node *node, const NodeTree *trees, SmallKind kind)
{
    Walk walk = {.node = node, .trees = trees};
    for (int rank = 0; kind != SMALL_BCAST && rank < node->size; rank++)
        if (trees[rank].parent < 0)
            climb(&walk, rank);
    if (kind == SMALL_REDUCE) {
        read_operands(&walk, ROOT, &trees[ROOT].top);
        return walk.transfers;
    }
    /* The root is on the first core, and so in the top group. */
    for (int rank = 0; rank < node->size; rank++) {
        if (trees[rank].parent >= 0)
            continue;
        if (kind == SMALL_BCAST)
            descend(&walk, rank, rank == ROOT ? 0 : read_slot(&walk, rank, ROOT, 0));
        else
            descend(&walk, rank, read_operands(&walk, rank, &trees[rank].top));
    }
    return walk.transfers;
}

Transfers transfers_of_tree(const Node *node, SmallKind kind)
{
    const bool reduces = kind == SMALL_REDUCE || kind == SMALL_ALLREDUCE;
    return count_transfers(node, reduces ? node->ordered : node->by_location, kind);
}

Transfers transfers_of_flat(const Node *node, SmallKind kind)
{
    return count_transfers(node, node->flat, kind);
}
