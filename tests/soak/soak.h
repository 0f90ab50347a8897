/* What the files of the soak share. Thread t of every rank draws the same steps from the seed, and data
 * travels around the ring of ranks. */
#pragma once

#include "tests/p2p/pattern.h"

enum { THREADS = 8, BYTES_MAX = 200000, TAGS_PER_STEP = 40 };

typedef struct {
    int rank, size, left, right;
} Ring;

typedef struct {
    int index;
    uint64_t random;
    MPI_Comm comm;
    MPI_Win window; /* its own, over `exposed` */
    unsigned char *exposed;
    MPI_File file;
    long added;

    /* New for each step. */
    unsigned serial;
    int tag; /* the first of the step's, which no other thread uses */
    int size;
    unsigned char *out, *in; /* `out` has this rank's pattern */
} Worker;

extern Ring ring;
extern Worker workers[THREADS];

static inline int draw(Worker *self, int bound)
{
    return (int)test_random(&self->random, bound);
}

static inline void check_from(const Worker *self, int rank)
{
    CHECK(pattern_holds(self->in, self->serial + rank, self->size));
}

/* Each list ends with NULL. */
typedef void Step(Worker *self);
extern Step *const message_steps[], *const storage_steps[], *const freeing_steps[];

/* A committed type that covers `size` bytes, in another order than theirs. */
MPI_Datatype odd_bytes_first(int size);
void flood_every_endpoint(void);

/* Collective. They make and free the workers' windows and files. */
void storage_open(void);
void storage_close(void);

/* Collective over `comm`: starts `program` as a job of children, has them work, and disconnects. */
void spawn_and_check(const char *program, MPI_Comm comm, uint64_t *random);
void serve_parent(MPI_Comm parent);
