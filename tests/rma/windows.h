/* A window of each kind that takes another way through the library, over MPI_COMM_WORLD. */
#pragma once

#include "tests/support/test.h"

#include <malloc.h>
#include <signal.h>

typedef enum {
    ALLOCATED,
    ALLOCATED_PRIVATELY,
    ALLOCATED_COARSE, /* accumulates under a lock */
    ALLOCATED_FINE,   /* and with the network's atomics */
    CREATED,
    DYNAMIC,
    KINDS
} Kind;

enum { RANKS_MAX = 16 };

typedef struct {
    Kind kind;
    MPI_Win win;
    void *memory; /* zeroed */
    MPI_Aint starts[RANKS_MAX];
} Window;

static inline MPI_Info info_with(const char *key, const char *value)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    return info;
}

/* Displacements count bytes from `starts`. Errors are fatal. */
static inline Window window_open(Kind kind, size_t size)
{
    Window window = {.kind = kind};
    MPI_Info info = kind == ALLOCATED_PRIVATELY ? info_with("alloc_shm", "false")
                    : kind == ALLOCATED_COARSE  ? info_with("mpi_accumulate_granularity", "1001")
                    : kind == ALLOCATED_FINE    ? info_with("mpi_accumulate_granularity", "1")
                                                : info_with("a_key_of_another_library", "ignored");
    CHECK(world_size <= RANKS_MAX);
    if (kind >= CREATED)
        window.memory = test_alloc(size);
    if (kind == CREATED) {
        MPI_Win_create(window.memory, (MPI_Aint)size, 1, info, MPI_COMM_WORLD, &window.win);
    } else if (kind == DYNAMIC) {
        MPI_Win_create_dynamic(info, MPI_COMM_WORLD, &window.win);
        MPI_Win_attach(window.win, window.memory, (MPI_Aint)size);
        MPI_Get_address(window.memory, &window.starts[world_rank]);
    } else {
        MPI_Win_allocate((MPI_Aint)size, 1, info, MPI_COMM_WORLD, &window.memory, &window.win);
    }
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, window.starts, 1, MPI_AINT, MPI_COMM_WORLD);
    MPI_Info_free(&info);
    return window;
}

static inline void window_close(Window *window)
{
    CHECK_EQUAL(MPI_Win_free(&window->win), MPI_SUCCESS);
    CHECK(window->win == MPI_WIN_NULL);
    if (window->kind >= CREATED)
        free(window->memory);
}

static inline MPI_Group group_of(int rank)
{
    MPI_Group world, group;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, &rank, &group);
    MPI_Group_free(&world);
    return group;
}

/* Under a sanitizer it is always 0. */
static inline long heap_in_use(void)
{
    const struct mallinfo2 heap = mallinfo2();
    return (long)(heap.uordblks + heap.hblkhd);
}

/* Until it is sent SIGCONT. */
static inline void stop_process(int pid)
{
    char path[64], line[256] = "";
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    CHECK(!kill(pid, SIGSTOP));
    for (; !strstr(line, ") T "); usleep(100)) {
        FILE *file = fopen(path, "r");
        CHECK(file && fgets(line, sizeof line, file));
        fclose(file);
    }
}
