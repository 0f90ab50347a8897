/* Making a board, and waiting at one. */
#include "src/coll/board.h"

#include "endpoints/base/clock.h"
#include "endpoints/base/memory.h"
#include "endpoints/shm/segment.h"
#include "src/coll/algorithms.h"
#include "src/comm/comm.h"
#include "src/runtime/settings.h"

#include <sched.h>
#include <sys/mman.h>

enum {
    PAGE_BYTES = 4096,
    SPINS_BETWEEN_CLOCKS = 32,
    OWN_YIELDS = 8,     /* before a wait becomes an ordinary one, which may sleep */
    PATIENCE_RATIO = 6, /* of member 0 to the others */
};

static _Atomic int64_t open_boards;

static size_t processors_bytes(const Board *board)
{
    return size_round_up((size_t)board->size * sizeof *board->processors, BOARD_APART);
}

static size_t control_bytes(const Board *board)
{
    return size_round_up(processors_bytes(board) + (size_t)board->size * board->desk_bytes, PAGE_BYTES);
}

/* NULL without memory, or past the limit. */
static Board *board_new(const Comm *comm, const Team *node)
{
    const size_t members = (size_t)node->size;
    Board *board = NULL;
    if (open_boards++ < setting_coll_direct_limit)
        board = memory_lines(sizeof *board + members * sizeof(Peer *));
    if (!board) {
        open_boards--;
        return NULL;
    }
    board->step = 1;
    board->size = node->size;
    board->me = node->me;
    board->cell_room = (size_t)setting_coll_whole_bytes;
    board->cell_bytes = size_round_up(sizeof(Cell) + board->cell_room, BOARD_APART);
    board->desk_bytes = BOARD_APART + BOARD_CELLS * board->cell_bytes;
    board->share_bytes = (size_t)setting_coll_slice_bytes / members / CACHE_LINE * CACHE_LINE;
    board->slice_bytes = members * board->share_bytes;
    board->mapping_bytes = control_bytes(board) + members * BOARD_SLICES * board->slice_bytes;
    board->endpoint = context_endpoint(&comm->lanes[LANE_COLLECTIVE], 0);
    board->key = comm->lanes[LANE_COLLECTIVE].base;
    for (int i = 1; i < node->size; i++)
        board->others[i - 1] = peer_get(comm_peer(comm, team_rank(node, team_after(node, i))));
    return board;
}

static bool board_map(Board *board, const Peer *owner, const SegmentKey *key)
{
    if (key->size != board->mapping_bytes || segment_map(owner, key, NULL, &board->mapping) != RESULT_OK)
        return false;
    board->processors = board->mapping;
    board->desks = (char *)board->mapping + processors_bytes(board);
    board->slices = (char *)board->mapping + control_bytes(board);
    board->processors[board->me] = sched_getcpu();
    return true;
}

void board_close(Board *board)
{
    if (!board)
        return;
    if (board->mapping)
        munmap(board->mapping, board->mapping_bytes);
    open_boards--;
    free(board);
}

/* Runs the steps that have been added since the last time. */
static bool run_added(Schedule *schedule)
{
    return !schedule_seal(schedule) && schedule_advance(schedule, true) && !schedule->error;
}

Board *board_open(Schedule *schedule)
{
    const Team node = team_of_node(schedule->placement);
    if (node.size == 1)
        return NULL;
    Board *board = board_new(schedule->comm, &node);
    SegmentKey key = {0};
    const bool created =
        board && node.me == 0 && segment_create(board->mapping_bytes, false, &key) == RESULT_OK;
    team_spread(schedule, &node, buffer_of_bytes(&key, sizeof key));
    int64_t mapped = run_added(schedule) && board &&
                     board_map(board, peer_get(comm_peer(schedule->comm, node.root_rank)), &key);

    schedule->reduction = (Reduction){op_predefined(MPI_MIN), datatype_predefined(MPI_INT64_T)};
    team_allreduce(schedule, &node, &mapped, &mapped, 1);
    const bool agreed = run_added(schedule) && mapped;
    if (created)
        segment_close(&key);
    if (agreed)
        return board;
    board_close(board);
    return NULL;
}

/* What is awaited. */
typedef struct {
    const Board *board;
    size_t offset;
    uint64_t step;
    int first, end;
} Awaited;

static ALWAYS_INLINE bool arrived(Awaited *awaited)
{
    while (board_reached(awaited->board, awaited->first, awaited->offset, awaited->step))
        if (++awaited->first == awaited->end)
            return true;
    return false;
}

/* Whether one of the awaited members probably needs this thread's processor. */
static ALWAYS_INLINE bool in_the_way(const Awaited *awaited)
{
    const Board *board = awaited->board;
    const int processor = sched_getcpu();
    if (UNLIKELY(atomic_load_explicit(&board->processors[board->me], memory_order_relaxed) != processor))
        atomic_store_explicit(&board->processors[board->me], processor, memory_order_relaxed);
    for (int member = awaited->first; member < awaited->end; member++)
        if (atomic_load_explicit(&board->processors[member], memory_order_relaxed) == processor &&
            !board_reached(board, member, awaited->offset, awaited->step))
            return true;
    return false;
}

/* Where threads take turns on the cores, members that gave up after the same time could miss each other for
 * ever. So member 0 stays long enough for the others to come round. */
static ALWAYS_INLINE bool spin(Awaited *awaited)
{
    for (uint64_t deadline = 0;;) {
        for (int i = 0; i < SPINS_BETWEEN_CLOCKS; i++) {
            if (arrived(awaited))
                return true;
            cpu_relax();
        }
        const uint64_t now = clock_nanoseconds();
        if (!deadline)
            deadline = now + (uint64_t)setting_coll_spin_microseconds * 1000 /
                                 (awaited->board->me ? PATIENCE_RATIO : 1);
        if (now >= deadline)
            return false;
        progress_poll(awaited->board->endpoint);
    }
}

/* With more ranks than cores, a member yields at once while another on its core has yet to arrive. The last
 * one on a core spins, since those that it would yield to wait for the same members. */
void board_wait(Board *board, size_t offset, uint64_t step, int first, int end)
{
    Awaited awaited = {board, offset, step, first, end};
    progress_flush();
    for (int yields = 0; yields < OWN_YIELDS; yields++) {
        if (!in_the_way(&awaited)) {
            if (spin(&awaited))
                return;
            break;
        }
        if (yields)
            progress_poll(board->endpoint);
        sched_yield();
        if (arrived(&awaited))
            return;
    }
    Waiter waiter = waiter_start(board->endpoint);
    while (!arrived(&awaited))
        waiter_step(&waiter);
    waiter_finish(&waiter);
}

NOINLINE void board_catch_up(Board *board, uint64_t step)
{
    board_await(board, 0, step, 0, board->size);
    board->finished = board->step - 1;
    for (int member = 0; member < board->size; member++) {
        const uint64_t finished = atomic_load_explicit(board_word(board, member, 0), memory_order_acquire);
        if (finished < board->finished)
            board->finished = finished;
    }
}
