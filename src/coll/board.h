/* A board is the memory that the members of a node share for one communicator's blocking collectives.
 *
 * All members go through the same numbered steps. In a step, a member may post: it fills its cell, and
 * perhaps its slice, and then stamps the cell with the step. Cells and slices are rings, so before it writes
 * one, a member claims it: it waits until all have finished the step that used it last.
 *
 * One thread at a time uses a board: the occupant of the communicator's CollState. */
#pragma once

#include "endpoints/progress.h"
#include "src/coll/schedule.h"

enum {
    BOARD_MEMBERS_MAX = 64,
    BOARD_CELLS = 8,
    BOARD_SLICES = 3,
    BOARD_SLICES_AHEAD = BOARD_SLICES - 1, /* for claims: a slice is still read in the step after its own */
    BOARD_APART = 2 * CACHE_LINE           /* processors fetch lines in pairs */
};

/* The stamp shares its line with the first 48 bytes of data. */
typedef struct {
    _Atomic uint64_t step;
    uint64_t size; /* of the member's whole vector, or CELL_FAILED */
    char data[];
} Cell;

#define CELL_FAILED UINT64_MAX

typedef struct Board {
    uint64_t step;     /* the current one, from 1 */
    uint64_t finished; /* a step that all members are known to have finished */

    /* Fixed. A member's desk has the last step that it finished, and then its cells. */
    int size, me;
    char *desks;
    size_t desk_bytes, cell_bytes, cell_room;
    char *slices;
    size_t slice_bytes, share_bytes; /* a slice has a share for each member */
    _Atomic int *processors;         /* where each member last waited */
    void *mapping;
    size_t mapping_bytes;
    EndpointSet endpoint;
    uint32_t key;
    Peer *others[];
} Board;

/* Collective over the node, by messages with the tag of the empty schedule. All its members get a board, or
 * all get NULL. */
Board *board_open(Schedule *schedule);

/* Local. NULL is allowed. */
void board_close(Board *board);

static ALWAYS_INLINE _Atomic uint64_t *board_word(const Board *board, int member, size_t offset)
{
    return (_Atomic uint64_t *)(board->desks + (size_t)member * board->desk_bytes + offset);
}

static ALWAYS_INLINE size_t board_cell_offset(const Board *board, uint64_t step)
{
    return BOARD_APART + step % BOARD_CELLS * board->cell_bytes;
}

static ALWAYS_INLINE Cell *board_cell(const Board *board, int member)
{
    return (Cell *)board_word(board, member, board_cell_offset(board, board->step));
}

static inline char *board_slice_of(const Board *board, int member, uint64_t step)
{
    return board->slices + ((size_t)member * BOARD_SLICES + step % BOARD_SLICES) * board->slice_bytes;
}

static inline char *board_slice(const Board *board, int member)
{
    return board_slice_of(board, member, board->step);
}

/* Written after all have posted `step`, and read after all have posted the next. It replaces an operand that
 * its writer has just fetched, which takes a third less time than moving other lines between the caches. */
static inline char *board_result(const Board *board, int member, uint64_t step)
{
    return board_slice_of(board, (member + 1) % board->size, step) + (size_t)member * board->share_bytes;
}

/* Waits until the word at `offset` in the desks of members [first, end) has reached `step`. */
void board_wait(Board *board, size_t offset, uint64_t step, int first, int end);

static ALWAYS_INLINE bool board_reached(const Board *board, int member, size_t offset, uint64_t step)
{
    /* Pairs with board_stamp and board_finish. A member's own line may be in a reader's cache by now. */
    return member == board->me ||
           atomic_load_explicit(board_word(board, member, offset), memory_order_acquire) >= step;
}

static ALWAYS_INLINE void board_await(Board *board, size_t offset, uint64_t step, int first, int end)
{
    while (first < end && board_reached(board, first, offset, step))
        first++;
    if (first < end)
        board_wait(board, offset, step, first, end);
}

/* Waits until all have finished `step`, and notes how far the slowest is. */
void board_catch_up(Board *board, uint64_t step);

/* For the current step's place in a ring of that length. */
static ALWAYS_INLINE void board_claim(Board *board, unsigned ring)
{
    if (UNLIKELY(board->step > board->finished + ring))
        board_catch_up(board, board->step - ring);
}

/* A member does this once in every step, which also serves those who wait for it to finish the step before:
 * they are further on, so they have entered this step's collective and may wait for it. */
static ALWAYS_INLINE void board_wake(const Board *board)
{
    for (int i = 0; i < board->size - 1; i++)
        progress_wake_peer(board->others[i], board->key);
}

static ALWAYS_INLINE void board_stamp(const Board *board, Cell *own, uint64_t size)
{
    own->size = size;
    atomic_store_explicit(&own->step, board->step, memory_order_release);
    /* The next post then finds its line in this cache, and its readers pay the only miss. */
    prefetch_for_write(board_word(board, board->me, board_cell_offset(board, board->step + 1)));
}

static ALWAYS_INLINE void board_post(const Board *board, Cell *own, uint64_t size)
{
    board_stamp(board, own, size);
    board_wake(board);
}

static ALWAYS_INLINE void board_await_post(Board *board, int member)
{
    board_await(board, board_cell_offset(board, board->step), board->step, member, member + 1);
}

static ALWAYS_INLINE void board_await_all_posts(Board *board)
{
    board_await(board, board_cell_offset(board, board->step), board->step, 0, board->size);
    board->finished = board->step - 1;
}

/* This member reads nothing more of the current step. */
static ALWAYS_INLINE void board_finish(Board *board)
{
    atomic_store_explicit(board_word(board, board->me, 0), board->step++, memory_order_release);
}
