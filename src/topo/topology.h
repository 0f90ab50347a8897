/* The inside of a topology, for this chapter and for the neighbourhood collectives. */
#pragma once

#include "src/comm/comm.h"
#include "src/topo/topo.h"

/* This rank's neighbours, in the order of a neighbourhood collective's blocks. */
typedef struct Neighbors {
    int in_degree, out_degree;
    int *sources, *destinations; /* ranks, or MPI_PROC_NULL */
    bool opposed;                /* they come in pairs, below and above along one dimension */
} Neighbors;

struct Topology {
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
};

/* With room for `count` numbers. NULL without memory. */
Topology *topology_new(int kind, size_t count);

/* As comm_check, and MPI_ERR_TOPOLOGY unless the communicator has a topology of that kind. */
int topology_check(MPI_Comm handle, int kind, Comm **comm);
