/* Placements, teams and trees. A placement never changes once it is made, so any thread may read it. */
#include "src/coll/team.h"

#include "endpoints/base/map.h"
#include "endpoints/base/memory.h"
#include "src/core/settings.h"

/* Numbers the nodes in the order of their lowest ranks, and stores each rank's. Returns -1 without memory. */
static int number_nodes(int size, int (*node_of)(const void *, int), const void *context, int *numbers)
{
    Map seen = {0};
    int nodes = 0;
    for (int rank = 0; rank < size && nodes >= 0; rank++) {
        const uint64_t key = (uint32_t)node_of(context, rank);
        const void *found = map_find(&seen, key);
        numbers[rank] = found ? (int)(uintptr_t)found - 1 : nodes++;
        if (!found && !map_put(&seen, key, (void *)(uintptr_t)nodes))
            nodes = -1;
    }
    map_clear(&seen);
    return nodes;
}

/* Divides evenly each node that has too many ranks. Returns the new number of nodes, or -1 without memory. */
static int divide_nodes(int size, int nodes, int *numbers)
{
    struct {
        int64_t ranks, parts, first_part, seen;
    } *tally = memory_zeroed((size_t)nodes, sizeof *tally);
    if (!tally)
        return -1;
    for (int rank = 0; rank < size; rank++)
        tally[numbers[rank]].ranks++;
    int64_t parts = 0;
    for (int node = 0; node < nodes; node++) {
        tally[node].first_part = parts;
        parts += tally[node].parts = (tally[node].ranks - 1) / setting_coll_node_ranks + 1;
    }
    for (int rank = 0; rank < size; rank++) {
        const int node = numbers[rank];
        numbers[rank] =
            (int)(tally[node].first_part + tally[node].seen++ * tally[node].parts / tally[node].ranks);
    }
    free(tally);
    return (int)parts;
}

static bool sort_by_node(Placement *placement, const int *numbers)
{
    const int size = placement->size;
    int *first = placement->first = memory_zeroed((size_t)placement->nodes + 2, sizeof(int));
    if (!first)
        return false;
    bool sorted = true;
    for (int rank = 0; rank < size; rank++) {
        first[numbers[rank] + 2]++;
        sorted &= !rank || numbers[rank - 1] <= numbers[rank];
    }
    if (!sorted) {
        placement->order = memory_alloc(2 * (size_t)size * sizeof(int));
        if (!placement->order)
            return false;
        placement->position = placement->order + size;
    }

    /* first[node + 1] starts as the node's first position, and filling moves it to the next node's. */
    for (int node = 2; node <= placement->nodes; node++)
        first[node] += first[node - 1];
    for (int rank = 0; rank < size; rank++) {
        const int position = first[numbers[rank] + 1]++;
        if (!sorted) {
            placement->order[position] = rank;
            placement->position[rank] = position;
        }
    }
    return true;
}

bool placement_make(Placement *placement, int size, int rank, int (*node_of)(const void *context, int rank),
                    const void *context)
{
    *placement = (Placement){.size = size, .rank = rank, .nodes = 1};
    int together = 1;
    while (together < size && node_of(context, together) == node_of(context, 0))
        together++;
    if (together == size && size <= setting_coll_node_ranks)
        return true;

    int *numbers = memory_alloc((size_t)size * sizeof *numbers);
    placement->nodes = numbers ? number_nodes(size, node_of, context, numbers) : -1;
    if (placement->nodes > 0 && placement->nodes < size)
        placement->nodes = divide_nodes(size, placement->nodes, numbers);
    const bool made = placement->nodes > 0 && (placement->nodes == size || sort_by_node(placement, numbers));
    free(numbers);
    if (!made)
        placement_clear(placement);
    return made;
}

void placement_clear(Placement *placement)
{
    free(placement->first);
    free(placement->order);
    *placement = (Placement){0};
}

size_t placement_bytes(const Placement *placement)
{
    const size_t numbers = (placement->first ? (size_t)placement->nodes + 2 : 0) +
                           (placement->order ? 2 * (size_t)placement->size : 0);
    return sizeof *placement + numbers * sizeof(int);
}

static int node_at(const Placement *placement, int position)
{
    int low = 0, high = placement->nodes;
    while (high - low > 1) {
        const int middle = low + (high - low) / 2;
        if (placement->first[middle] <= position)
            low = middle;
        else
            high = middle;
    }
    return low;
}

static Team team_of_run(const Placement *placement, int start, int end, int root_position)
{
    return (Team){.size = end - start,
                  .me = placement_position(placement, placement->rank) - start,
                  .root = root_position - start,
                  .root_rank = placement->order ? placement->order[root_position] : root_position,
                  .start = start,
                  .order = placement->order};
}

Team team_of_node(const Placement *placement)
{
    if (placement->nodes == 1)
        return team_of_all(placement, 0);
    if (!placement->first)
        return team_of_run(placement, placement->rank, placement->rank + 1, placement->rank);
    const int *first = placement->first + node_at(placement, placement_position(placement, placement->rank));
    return team_of_run(placement, first[0], first[1], first[0]);
}

Levels levels_make(const Placement *placement, int root, bool ordered)
{
    if (!placement->first || (ordered && placement->order) || setting_coll_by_node == SETTING_OFF) {
        const Team alone = {.size = 1, .root_rank = placement->rank, .start = placement->rank};
        return (Levels){.node = alone, .leaders = team_of_all(placement, root), .leads = true};
    }
    const int root_position = placement_position(placement, root);
    const int root_node = node_at(placement, root_position);
    const int node = node_at(placement, placement_position(placement, placement->rank));
    const int *first = placement->first + node;
    Levels levels = {
        .node = team_of_run(placement, first[0], first[1], node == root_node ? root_position : first[0]),
        .leaders = {.size = placement->nodes,
                    .me = node,
                    .root = root_node,
                    .root_rank = root,
                    .runs = placement->first,
                    .order = placement->order},
        .order = placement->order};
    levels.leads = levels.node.me == levels.node.root;
    return levels;
}

/* The member that speaks for a run: the root if it is there, or else the first. */
static Edge edge_to_run(int64_t first, int64_t width, int size, int root)
{
    const int end = (int)(first + width < size ? first + width : size);
    return (Edge){root >= first && root < end ? root : (int)first, (int)first, end};
}

void tree_make(Tree *tree, int size, int me, int root)
{
    tree->count = 0;
    for (int64_t width = 1; width < size; width *= 2) {
        const int64_t mine = me & -width, other = mine ^ width;
        if (other >= size)
            continue;
        const int speaker = edge_to_run(me & -(2 * width), 2 * width, size, root).member;
        if (speaker != me) {
            tree->parent = edge_to_run(mine, width, size, root);
            tree->parent.member = speaker;
            return;
        }
        tree->children[tree->count++] = edge_to_run(other, width, size, root);
    }
    tree->parent = (Edge){-1, 0, size};
}
