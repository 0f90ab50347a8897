/* A search in depth. A rank has an edge to each rank without which one of its threads cannot go on. */
#include "src/diagnostics/cycles.h"

#include <stdlib.h>
#include <string.h>

typedef enum { RANK_NEW, RANK_ON_PATH, RANK_DONE } Visit;

typedef struct {
    Visit visit;
    int state, end; /* its states that are left */
    int edge;       /* the next of that state: first the needed ranks, then the absent ones */
    int before;     /* on the path, or -1 */
} Node;

static bool waits_for_other_threads(const Place *place)
{
    static const char *const parts[] = {"join",     "omp",      "kmp",      "futex",
                                        "pthread_", "lll_lock", "sem_wait", "condition"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strcasestr(place->call, parts[i]))
            return true;
    return false;
}

/* A thread that would go on after any one of several things needs no rank in particular. And a rank is not
 * stuck while another of its threads works outside MPI. */
static bool has_edges(const Census *census, const ThreadState *state)
{
    if (state->waited < STEADY_NANOSECONDS || (state->awaited.any_one && state->awaited.things > 1))
        return false;
    const ThreadState *other = state;
    while (other > census->states && other[-1].rank == state->rank)
        other--;
    for (; other < census->states + census->count && other->rank == state->rank; other++)
        if (other->activity == THREAD_ELSEWHERE
                ? !waits_for_other_threads(&other->place)
                : other != state && other->place.thread == state->place.thread)
            return false;
    return true;
}

/* -1 when there is none left. The node stays at the state that has the edge. */
static int next_edge(const Census *census, Node *node)
{
    for (; node->state < node->end; node->state++, node->edge = 0) {
        const ThreadState *state = &census->states[node->state];
        if (!node->edge && !has_edges(census, state))
            continue;
        const int needed = state->awaited.needed_count;
        if (node->edge < needed)
            return state->awaited.needed[node->edge++];
        const StuckCollective *stuck = census_collective_of(census, state);
        while (stuck && node->edge - needed < census->size)
            if (stuck->absent[node->edge++ - needed])
                return node->edge - 1 - needed;
    }
    return -1;
}

static int list_cycle(const Census *census, const Node *nodes, int start, int last,
                      const ThreadState **states)
{
    int length = 1;
    for (int rank = last; rank != start; rank = nodes[rank].before)
        length++;
    for (int i = length, rank = last; i-- > 0; rank = nodes[rank].before)
        states[i] = &census->states[nodes[rank].state];
    return length;
}

int cycles_find(const Census *census, const ThreadState **first, int *length)
{
    Node *nodes = calloc((size_t)census->size, sizeof *nodes);
    if (!nodes)
        return 0;
    for (int i = census->count; i-- > 0;) { /* they are in the order of their ranks */
        Node *node = &nodes[census->states[i].rank];
        node->state = i;
        node->end = node->end ? node->end : i + 1;
    }
    int found = 0;
    for (int root = 0; root < census->size; root++) {
        nodes[root].before = -1;
        for (int rank = nodes[root].visit == RANK_NEW ? root : -1; rank >= 0;) {
            nodes[rank].visit = RANK_ON_PATH;
            const int next = next_edge(census, &nodes[rank]);
            if (next >= 0 && nodes[next].visit == RANK_NEW) {
                nodes[next].before = rank;
                rank = next;
            } else if (next < 0 || nodes[next].visit == RANK_ON_PATH) {
                if (next >= 0 && !found++)
                    *length = list_cycle(census, nodes, next, rank, first);
                for (const int back_to = nodes[next < 0 ? rank : next].before; rank != back_to;
                     rank = nodes[rank].before)
                    nodes[rank].visit = RANK_DONE;
            }
        }
    }
    free(nodes);
    return found;
}
