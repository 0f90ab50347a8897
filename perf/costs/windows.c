/* Crowds of windows, of memory for them, and of one-sided requests. */
#include "perf/costs/costs.h"

enum { BLOCK_BYTES = 256 };

/* The operations use this dynamic window, in which each rank has attached `cell`. */
static MPI_Win window;
static int cell[2];
static MPI_Aint peer_cell;

static void open_window(int count)
{
    (void)count;
    MPI_Win_create_dynamic(MPI_INFO_NULL, main_comm, &window);
    MPI_Win_attach(window, cell, sizeof cell);
    MPI_Get_address(cell, &peer_cell);
    MPI_Sendrecv_replace(&peer_cell, 1, MPI_AINT, peer, TAG_OPERATION, peer, TAG_OPERATION, main_comm,
                         MPI_STATUS_IGNORE);
    MPI_Win_lock_all(0, window);
}

static void close_window(void)
{
    MPI_Win_unlock_all(window);
    MPI_Barrier(main_comm);
    MPI_Win_detach(window, cell);
    MPI_Win_free(&window);
}

static void put_and_flush(void)
{
    MPI_Put(&own_rank, 1, MPI_INT, peer, peer_cell, 1, MPI_INT, window);
    MPI_Win_flush(peer, window);
}

static void fetch_and_flush(void)
{
    int before;
    MPI_Fetch_and_op(&own_rank, &before, MPI_INT, peer, peer_cell, MPI_MAX, window);
    MPI_Win_flush(peer, window);
}

static void attach_and_put(void)
{
    static int region;
    MPI_Win_attach(window, &region, sizeof region);
    put_and_flush();
    MPI_Win_detach(window, &region);
}

static void allocate_block(Member *member)
{
    MPI_Alloc_mem(BLOCK_BYTES, MPI_INFO_NULL, &member->memory);
}

static void free_block(Member *member)
{
    MPI_Free_mem(member->memory);
}

static void use_block(void)
{
    Member member;
    allocate_block(&member);
    free_block(&member);
}

static const Operation operations[] = {{"put-flush", put_and_flush},
                                       {"fetch-flush", fetch_and_flush},
                                       {"attach-put-detach", attach_and_put},
                                       {"alloc-mem", use_block},
                                       {0}};

static void allocate_window(Member *member)
{
    void *base;
    MPI_Win_allocate(BLOCK_BYTES, 1, MPI_INFO_NULL, main_comm, &base, &member->window);
}

static void create_window(Member *member)
{
    MPI_Win_create(&member->value, sizeof member->value, 1, MPI_INFO_NULL, main_comm, &member->window);
}

static void free_window(Member *member)
{
    MPI_Win_free(&member->window);
}

static void attach_region(Member *member)
{
    MPI_Win_attach(window, &member->value, sizeof member->value);
}

static void detach_region(Member *member)
{
    MPI_Win_detach(window, &member->value);
}

static void start_get(Member *member)
{
    MPI_Rget(&member->value, 1, MPI_INT, peer, MPI_Aint_add(peer_cell, sizeof *cell), 1, MPI_INT, window,
             &member->request);
}

static void finish_get(Member *member)
{
    MPI_Wait(&member->request, MPI_STATUS_IGNORE);
}

const Crowd window_crowds[] = {
    {"allocated-windows", 30, allocate_window, free_window, operations, open_window, close_window, false},
    {"created-windows", 30, create_window, free_window, operations, open_window, close_window, false},
    {"attached-regions", 2000, attach_region, detach_region, operations, open_window, close_window, false},
    {"one-sided-requests", 2000, start_get, finish_get, operations, open_window, close_window, false},
    {"alloc-mem-blocks", 2000, allocate_block, free_block, operations, open_window, close_window, false},
    {0}};
