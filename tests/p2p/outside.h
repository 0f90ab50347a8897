/* Lets one of two ranks on a host stay outside MPI until the other releases it. */
#pragma once

#include "tests/support/test.h"

#include <fcntl.h>
#include <sys/mman.h>

/* By rank, in memory that both have mapped. */
static _Atomic unsigned *outside_releases;

/* Collective. */
static inline void outside_start(void)
{
    const size_t size = 2 * sizeof *outside_releases;
    char path[64] = "/tmp/strand-outside-XXXXXX";
    int file = world_rank == 0 ? mkstemp(path) : -1;
    MPI_Bcast(path, sizeof path, MPI_CHAR, 0, MPI_COMM_WORLD);
    if (world_rank != 0)
        file = open(path, O_RDWR);
    CHECK(file >= 0 && ftruncate(file, (off_t)size) == 0);
    outside_releases = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    CHECK(outside_releases != MAP_FAILED);
    close(file);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 0)
        unlink(path);
}

static inline void outside_wait(void)
{
    while (!outside_releases[world_rank])
        usleep(100);
    outside_releases[world_rank]--;
}

static inline void outside_release_other(void)
{
    outside_releases[1 - world_rank]++;
}
