/* Where the ranks of a group are, and the subsets of them that an algorithm runs on. Plain arithmetic: none
 * of it needs a live communicator. */
#pragma once

#include "locks/compiler.h"

/* A rank's position is its place when the ranks are listed node by node. */
typedef struct {
    int size, rank, nodes;
    int *first;            /* the first position of each node, then `size`; NULL if there is one level only */
    int *order, *position; /* the rank at a position, and the reverse; NULL if they are the same */
} Placement;

/* Nodes are told apart by any numbers, and one past STRAND_COLL_NODE_RANKS becomes several. Fails only
 * without memory. */
bool placement_make(Placement *placement, int size, int rank, int (*node_of)(const void *context, int rank),
                    const void *context);
void placement_clear(Placement *placement);
size_t placement_bytes(const Placement *placement);

static inline int placement_position(const Placement *placement, int rank)
{
    return placement->position ? placement->position[rank] : rank;
}

/* Ranks numbered from 0. Each member stands for a run of positions: one, or a whole node. */
typedef struct {
    int size, me;
    int root;         /* the member that a rooted algorithm starts from or ends at */
    int root_rank;    /* its rank, which need not be the first of its run */
    int start;        /* the position of member 0, without `runs` */
    const int *runs;  /* the first position of each member, and then the end */
    const int *order; /* as in Placement */
    bool remote;      /* these are ranks of an intercommunicator's other group */
    bool direct;      /* they are a node, and go through its shared memory */
} Team;

/* For a member, or for `size`. */
static inline int team_position(const Team *team, int member)
{
    return team->runs ? team->runs[member] : team->start + member;
}

static inline int team_rank(const Team *team, int member)
{
    if (member == team->root)
        return team->root_rank;
    const int position = team_position(team, member);
    return team->order ? team->order[position] : position;
}

/* The member so many places on, round the ring. */
static inline int team_after(const Team *team, int64_t places)
{
    return (int)(((team->me + places) % team->size + team->size) % team->size);
}

/* All ranks, in rank order. */
static inline Team team_of_all(const Placement *placement, int root)
{
    return (Team){.size = placement->size, .me = placement->rank, .root = root, .root_rank = root};
}

/* The two levels of an algorithm. A node's leader is the root of its team. Where there is one level, every
 * rank leads a node of its own. */
typedef struct {
    Team node, leaders;
    bool leads;
    const int *order; /* that positions follow; NULL for rank order */
} Levels;

/* `root` leads its node. With `ordered`, combining members from left to right keeps rank order. */
Levels levels_make(const Placement *placement, int root, bool ordered);

/* The ranks of this rank's node. */
Team team_of_node(const Placement *placement);

/* A binomial tree whose subtrees are aligned runs of members, whatever the root. */
typedef struct {
    int member;     /* -1 for the root's parent */
    int first, end; /* the subtree of the lower of the two */
} Edge;

enum { TREE_CHILDREN_MAX = 31 };

typedef struct {
    Edge parent;
    int count;
    Edge children[TREE_CHILDREN_MAX]; /* the nearest first */
} Tree;

void tree_make(Tree *tree, int size, int me, int root);

/* Algorithms that need a power of two first fold `extra` pairs of neighbours into one seat each. */
typedef struct {
    int seats, extra;
} Fold;

static inline Fold fold_make(int size)
{
    const int seats = 1 << (31 - __builtin_clz((unsigned)size));
    return (Fold){seats, size - seats};
}

static inline int fold_seat(Fold fold, int member)
{
    return member < 2 * fold.extra ? member / 2 : member - fold.extra;
}

/* For a seat, or for `seats`. */
static inline int fold_first_member(Fold fold, int seat)
{
    return seat < fold.extra ? 2 * seat : seat + fold.extra;
}

/* Reductions group their operands as a binary tree. For the members [first, end) of one of its nodes, this is
 * the first member of the right half. */
static inline int fold_split(Fold fold, int first, int end)
{
    const int low = fold_seat(fold, first), high = fold_seat(fold, end - 1);
    return low == high ? first + 1 : fold_first_member(fold, (low + high + 1) / 2);
}
