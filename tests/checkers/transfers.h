/* Ways to move a buffer from rank 0 to rank 1, for the tests of both checkers. */
#pragma once

#include "tests/support/test.h"

/* Elements have 8 bytes, for which ThreadSanitizer remembers only a few accesses. */
typedef struct {
    int64_t *data;
    int count;
    MPI_Datatype type;
    MPI_Comm comm;
} Payload;

static inline void by_blocking_calls(Payload p)
{
    if (world_rank == 0)
        MPI_Send(p.data, p.count, p.type, 1, 0, p.comm);
    else
        MPI_Recv(p.data, p.count, p.type, 0, 0, p.comm, MPI_STATUS_IGNORE);
}

static inline void by_requests(Payload p)
{
    MPI_Request request;
    if (world_rank == 0)
        MPI_Issend(p.data, p.count, p.type, 1, 0, p.comm, &request);
    else
        MPI_Irecv(p.data, p.count, p.type, MPI_ANY_SOURCE, MPI_ANY_TAG, p.comm, &request);
    MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
}

static inline void by_persistent_requests(Payload p)
{
    MPI_Request request;
    if (world_rank == 0)
        MPI_Send_init(p.data, p.count, p.type, 1, 0, p.comm, &request);
    else
        MPI_Recv_init(p.data, p.count, p.type, 0, 0, p.comm, &request);
    MPI_Start(&request);
    for (int done = 0; !done;)
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
}

static inline void by_partitions(Payload p)
{
    MPI_Request request;
    if (world_rank == 0)
        MPI_Psend_init(p.data, 2, p.count / 2, p.type, 1, 0, p.comm, MPI_INFO_NULL, &request);
    else
        MPI_Precv_init(p.data, 2, p.count / 2, p.type, 0, 0, p.comm, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    if (world_rank == 0)
        MPI_Pready_range(0, 1, request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
}

static inline void by_broadcast(Payload p)
{
    MPI_Bcast(p.data, p.count, p.type, 0, p.comm);
}

static inline void by_gathering(Payload p)
{
    MPI_Request request;
    MPI_Igatherv(world_rank ? MPI_IN_PLACE : p.data, p.count, p.type, p.data, (int[]){p.count, 0},
                 (int[]){0, 0}, p.type, 1, p.comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Rank 1 leaves the helper thread time to do its part. */
static inline void by_the_helper(Payload p)
{
    MPI_Request request;
    MPI_Ibcast(p.data, p.count, p.type, 0, p.comm, &request);
    if (world_rank == 1)
        usleep(2000);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static inline void through_window(Payload p, int origin)
{
    MPI_Aint lb, extent;
    MPI_Type_get_extent(p.type, &lb, &extent);
    MPI_Win win;
    MPI_Win_create(p.data, world_rank == origin ? 0 : p.count * extent, 1, MPI_INFO_NULL, p.comm, &win);
    MPI_Win_fence(0, win);
    if (world_rank == origin && origin == 0)
        MPI_Put(p.data, p.count, p.type, 1, 0, p.count, p.type, win);
    else if (world_rank == origin)
        MPI_Get(p.data, p.count, p.type, 0, 0, p.count, p.type, win);
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
}

static inline void by_put(Payload p)
{
    through_window(p, 0);
}

static inline void by_get(Payload p)
{
    through_window(p, 1);
}

static const struct {
    const char *name;
    void (*move)(Payload);
    int one_sided_rank; /* the only one that names the buffer in a call, or -1 */
} ways[] = {{"blocking calls", by_blocking_calls, -1},
            {"requests", by_requests, -1},
            {"persistent requests", by_persistent_requests, -1},
            {"partitions", by_partitions, -1},
            {"a broadcast", by_broadcast, -1},
            {"a gather", by_gathering, -1},
            {"the helper thread", by_the_helper, -1},
            {"a put", by_put, 0},
            {"a get", by_get, 1}};

enum { WAYS = sizeof ways / sizeof *ways };

/* Inline, eager and rendezvous messages. */
static const int counts[] = {2, 500, 20000};

/* Calls `check` for every way and count, with adjacent integers and with every second one. */
static inline void for_each_transfer(void (*check)(int way, Payload payload, int stride))
{
    MPI_Datatype spaced;
    MPI_Type_create_resized(MPI_INT64_T, 0, 2 * sizeof(int64_t), &spaced);
    MPI_Type_commit(&spaced);
    for (int way = 0; way < WAYS; way++) {
        for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
            for (int stride = 1; stride <= 2; stride++) {
                int64_t *data = malloc((size_t)(counts[i] * stride + 1) * sizeof *data);
                check(way, (Payload){data, counts[i], stride == 1 ? MPI_INT64_T : spaced, MPI_COMM_WORLD},
                      stride);
                free(data);
            }
        }
    }
    MPI_Type_free(&spaced);
}
