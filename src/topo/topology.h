/* Topologies. One never changes, so duplicates of a communicator share it. */
#pragma once

#include "src/coll/collective.h"
#include "src/comm/comm.h"
#include "src/info/info.h"

typedef struct {
    Attachment attachment;
    _Atomic int references;
    int kind; /* MPI_CART, MPI_GRAPH or MPI_DIST_GRAPH */
    Neighbors neighbors;
    union {
        struct {
            int dimensions;
            int *extents, *periodic;
        } cart;
        struct {
            int *ends, *edges; /* node i has edges [ends[i - 1], ends[i]) */
        } graph;
        struct {
            bool weighted;
            int *source_weights, *destination_weights;
        } distributed;
    };
    int numbers[]; /* what the arrays above point into */
} Topology;

/* NULL if it has none. */
static inline Topology *topology_of(const Comm *comm)
{
    return attachments_find(&comm->attachments, ATTACHMENT_TOPOLOGY);
}

/* With room for `count` numbers. NULL without memory. */
Topology *topology_new(int kind, size_t count);

/* As comm_check, and MPI_ERR_TOPOLOGY unless the communicator has a topology of that kind. */
int topology_check(MPI_Comm handle, int kind, Comm **comm);

/* The arguments that all constructors have. Checks them, and notes the call. */
int topology_enter(MPI_Comm handle, MPI_Comm *newcomm, const char *function, Comm **parent);

/* Collective over `parent`: a communicator of `count` of its ranks, as for comm_create, that takes over
 * `topology`. Those outside it give NULL. An `error` in any process fails the call in all. */
int topology_create(Comm *parent, const int *ranks, int count, Topology *topology, const Info *hints,
                    int error, Comm **result);

/* MPI_ERR_ARG for a negative length, or for a NULL array with a positive one. */
int topology_check_array(const int *array, const char *name, int length, const char *length_name);

/* MPI_ERR_RANK unless the communicator has that rank. */
int topology_check_rank(const Comm *comm, int rank);

/* Gives the user as many of `count` numbers as there is room for. */
void topology_give(int *array, int room, const int *numbers, int count);
