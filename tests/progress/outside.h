/* Lets ranks wait for each other outside MPI, so that a test of progress needs no clock. Each rank has a FIFO
 * in the test's folder. */
#pragma once

#include "tests/io/files.h"

#include <sys/stat.h>

static int *fifos;

static inline const char *fifo_name(int rank)
{
    static char name[32];
    snprintf(name, sizeof name, "fifo-%d", rank);
    return name;
}

/* The program's first argument is "single" or "multiple". Returns that thread level. */
static inline int outside_start(int argc, char **argv)
{
    CHECK(argc > 1);
    const int level = strcmp(argv[1], "multiple") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    files_start(level);
    CHECK(mkfifo(fifo_name(world_rank), 0600) == 0);
    MPI_Barrier(MPI_COMM_WORLD);
    fifos = test_alloc(world_size * sizeof *fifos);
    for (int rank = 0; rank < world_size; rank++)
        CHECK((fifos[rank] = open(fifo_name(rank), O_RDWR)) >= 0);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(unlink(fifo_name(world_rank)) == 0);
    return level;
}

static inline int outside_finish(void)
{
    free(fifos);
    return files_finish();
}

static inline void outside_post(int rank)
{
    CHECK_EQUAL(write(fifos[rank], "", 1), 1);
}

/* Blocks until some rank has posted to this one. */
static inline void outside_wait(void)
{
    char token;
    CHECK_EQUAL(read(fifos[world_rank], &token, 1), 1);
}

/* The last rank stays in MPI, and the others leave. */
static inline bool stays_inside(void)
{
    return world_rank == world_size - 1;
}

/* Collective. The other ranks start their requests and leave MPI. Only then does the last start its own, and
 * the others come back only once that is complete. */
static inline void complete_outside(void (*start)(MPI_Request *request), MPI_Request *request)
{
    MPI_Barrier(MPI_COMM_WORLD);
    for (int rank = 0; stays_inside() && rank < world_size - 1; rank++)
        outside_wait();
    start(request);
    if (!stays_inside()) {
        outside_post(world_size - 1);
        outside_wait();
    }
    OK(MPI_Wait(request, MPI_STATUS_IGNORE));
    for (int rank = 0; stays_inside() && rank < world_size - 1; rank++)
        outside_post(rank);
}
