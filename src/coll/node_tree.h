/* The trees along which the members of a node pass short data through shared memory. Plain arithmetic.
 *
 * A tree is a binary grouping of the members, cut into groups of at most `fan_in` parts. The first member of
 * a part leads it, and a group's leader reads the other parts' leaders. A part that lies closer together than
 * its group is never opened up, so a line crosses to another cache, NUMA node or package once for each part.
 * The leaders of the top group all read each other; with few members that is all of them, in one step. */
#pragma once

#include "src/coll/team.h"

/* Which package, NUMA node and last-level cache a member is confined to; -1 for none. */
enum { LOCATION_LEVELS = 3 };

typedef struct {
    int32_t instances[LOCATION_LEVELS];
} Location;

/* Operands and operations in postfix order. An operand is a member. */
enum { FORMULA_COMBINE = -1, FORMULA_DEPTH_MAX = 12, NODE_MEMBERS_MAX = 1 << (FORMULA_DEPTH_MAX - 2) };

typedef struct {
    int16_t *terms; /* with room for twice the members */
    int length;
} Formula;

/* One member's view. */
typedef struct {
    int parent;  /* -1 in the top group */
    Formula own; /* of this member and those whose parent it is */
    Formula top;
} NodeTree;

typedef struct {
    int size, fan_in;
    const Location *locations;
    /* The members by location, from node_order_by_location. With NULL they stay in order, and are grouped as
     * team_reduce.c does, which keeps the bits of a reduction. */
    const int16_t *order;
} NodeShape;

enum { FAN_IN_MAX = 64 };

void node_order_by_location(const Location *locations, int size, int16_t *order);
void node_tree_make(NodeTree *tree, const NodeShape *shape, int me);

/* All the members, grouped as team_reduce.c does. */
void formula_of_all(Formula *formula, int size);
