/* Barriers, broadcasts and reductions on a board. Short data travels in the cells, in one step. Long data
 * goes through the slices, a piece in each step.
 *
 * The first step of a call carries the members' sizes. If they disagree, a broadcast follows the root's and a
 * reduction ends there, so that all members stay in step. */
#include "src/coll/direct.h"

enum {
    CHUNK_BYTES = 4096, /* combined at a time, so that partial results stay in the first-level cache */
    CHUNK_LEVELS = 6,
    PIECE_BYTES_MIN = 16384,
    PIECES_MIN = 4 /* of a broadcast that is long enough, so that copying in and out overlap */
};

_Static_assert(1 << CHUNK_LEVELS >= BOARD_MEMBERS_MAX, "a chunk for each level of the tree");

void direct_barrier(Board *board)
{
    board_claim(board, BOARD_CELLS);
    board_post(board, board_cell(board, board->me), 0);
    board_await_all_posts(board);
    board_finish(board);
}

static size_t bcast_piece(const Board *board, size_t size)
{
    const size_t even = size_round_up(size / PIECES_MIN, CACHE_LINE) + CACHE_LINE;
    return size_min(board->slice_bytes, size_max(even, PIECE_BYTES_MIN));
}

static void bcast_from_here(Board *board, const Buffer *data, bool failed)
{
    const size_t size = failed ? 0 : data->size, piece = bcast_piece(board, size);
    const bool in_cell = size <= board->cell_room;
    for (size_t offset = 0; offset == 0 || offset < size; offset += piece) {
        board_claim(board, in_cell ? BOARD_CELLS : BOARD_SLICES_AHEAD);
        Cell *own = board_cell(board, board->me);
        buffer_read(data, offset, size_min(piece, size - offset),
                    in_cell ? own->data : board_slice(board, board->me));
        board_post(board, own, failed ? CELL_FAILED : size);
        board_finish(board);
    }
}

/* Returns what the root announced. */
static uint64_t bcast_to_here(Board *board, const Buffer *data, int root)
{
    board_await_post(board, root);
    const uint64_t announced = board_cell(board, root)->size;
    const size_t size = announced == CELL_FAILED ? 0 : announced, piece = bcast_piece(board, size);
    const size_t kept = size_min(size, data->size);
    for (size_t offset = 0; offset == 0 || offset < size; offset += piece) {
        board_await_post(board, root);
        if (offset < kept)
            buffer_write(data, offset, size_min(piece, kept - offset),
                         size <= board->cell_room ? board_cell(board, root)->data : board_slice(board, root));
        board_finish(board);
        board_wake(board);
    }
    return announced;
}

static COLD int size_error(uint64_t announced, size_t size)
{
    return announced == CELL_FAILED ? collective_disagreement() : collective_size_error(announced, size);
}

int direct_bcast(Board *board, const Buffer *data, int root, int error)
{
    if (root == board->me) {
        bcast_from_here(board, data, error);
        return error;
    }
    const uint64_t announced = bcast_to_here(board, data, root);
    return error || announced == data->size ? error : size_error(announced, data->size);
}

/* The members' parts of a vector: this one's at `own`, and the others' `stride` apart. */
typedef struct {
    OpKernel kernel;
    Fold fold;
    int me;
    const char *own, *first;
    size_t stride, size;
} Operands;

static ALWAYS_INLINE const char *operand(const Operands *operands, int member)
{
    return member == operands->me ? operands->own : operands->first + (size_t)member * operands->stride;
}

/* Combines `width` seats as team_reduce.c does, and returns where the result is: `out`, unless it is an
 * operand. Only the last operation writes to `out`, which may be the first of the `spare` chunks. */
static const char *combine_seats(const Operands *operands, int seat, int width, char *out, char *spare)
{
    const int member = fold_first_member(operands->fold, seat);
    const int members = fold_first_member(operands->fold, seat + width) - member;
    const char *a = operand(operands, member), *b;
    if (members == 1)
        return a;
    if (members == 2) {
        b = operand(operands, member + 1);
    } else {
        a = combine_seats(operands, seat, width / 2, spare, spare);
        b = combine_seats(operands, seat + width / 2, width / 2, spare + CHUNK_BYTES, spare + CHUNK_BYTES);
    }
    op_kernel_combine(operands->kernel, a, b, out, operands->size);
    return out;
}

static NOINLINE void combine_many(const Board *board, Operands operands, char *out)
{
    OWN_LINE char spare[CHUNK_LEVELS * CHUNK_BYTES];
    operands.fold = fold_make(board->size);
    combine_seats(&operands, 0, operands.fold.seats, out, spare);
}

/* At most a chunk. `out` may be one of the operands. */
static ALWAYS_INLINE void combine(const Board *board, OpKernel kernel, const char *own, const char *first,
                                  size_t stride, char *out, size_t size)
{
    const Operands operands = {kernel,         .me = board->me,  .own = own,
                               .first = first, .stride = stride, .size = size};
    if (board->size == 2)
        op_kernel_combine(kernel, operand(&operands, 0), operand(&operands, 1), out, size);
    else
        combine_many(board, operands, out);
}

static ALWAYS_INLINE int await_equal_sizes(Board *board, size_t size)
{
    board_await_all_posts(board);
    for (int member = 0; member < board->size; member++)
        if (member != board->me && UNLIKELY(board_cell(board, member)->size != size))
            return error_nonzero(size_error(board_cell(board, member)->size, size));
    return MPI_SUCCESS;
}

static ALWAYS_INLINE int reduce_in_cells(Board *board, OpKernel kernel, const void *in, void *out,
                                         size_t size, bool receives)
{
    board_claim(board, BOARD_CELLS);
    Cell *own = board_cell(board, board->me);
    bytes_copy(own->data, in, size);
    board_post(board, own, size);
    const int error = receives ? await_equal_sizes(board, size) : MPI_SUCCESS;
    if (LIKELY(receives && !error && size))
        combine(board, kernel, in, board_cell(board, 0)->data, board->desk_bytes, out, size);
    board_finish(board);
    return error;
}

/* reduce_in_cells without its loops. Between two ranks the instructions weigh as much as the cache miss. */
static ALWAYS_INLINE int allreduce_in_pair(Board *board, OpKernel kernel, const void *in, void *out,
                                           size_t size)
{
    board_claim(board, BOARD_CELLS);
    const uint64_t step = board->step;
    const int me = board->me;
    Cell *own = board_cell(board, me), *other = board_cell(board, !me);
    bytes_copy(own->data, in, size);
    board_stamp(board, own, size);
    progress_wake_peer(board->others[0], board->key);
    if (atomic_load_explicit(&other->step, memory_order_acquire) < step)
        board_wait(board, board_cell_offset(board, step), step, !me, !me + 1);
    board->finished = step - 1;
    int error = MPI_SUCCESS;
    if (UNLIKELY(other->size != size))
        error = size_error(other->size, size);
    else
        op_kernel_combine(kernel, me ? other->data : in, me ? in : other->data, out, size);
    board_finish(board);
    return error;
}

static NOINLINE int allreduce_in_cells(Board *board, OpKernel kernel, const void *in, void *out, size_t size)
{
    return reduce_in_cells(board, kernel, in, out, size, true);
}

int direct_allreduce_short(Board *board, OpKernel kernel, const void *in, void *out, size_t size)
{
    return board->size == 2 ? allreduce_in_pair(board, kernel, in, out, size)
                            : allreduce_in_cells(board, kernel, in, out, size);
}

static int reduce_short(Board *board, OpKernel kernel, const Buffer *in, const Buffer *out)
{
    if (!in->layout)
        return reduce_in_cells(board, kernel, in->base, out ? out->base : NULL, in->size, out);
    char packed[CHUNK_BYTES];
    buffer_read(in, 0, in->size, packed);
    const int error = reduce_in_cells(board, kernel, packed, packed, in->size, out);
    if (out && !error)
        buffer_write(out, 0, out->size, packed);
    return error;
}

/* A long reduction. Each step takes a share of the vector for each member. */
typedef struct {
    Board *board;
    OpKernel kernel;
    const Buffer *in, *out; /* `out` is NULL where the result is not wanted */
    size_t share, chunk;    /* both whole elements */
} Sharing;

/* How much of a share at `offset` lies within the vector. */
static size_t share_size(const Sharing *sharing, size_t offset)
{
    return offset < sharing->in->size ? size_min(sharing->share, sharing->in->size - offset) : 0;
}

static void hand_out_shares(const Sharing *sharing, size_t offset)
{
    const Board *board = sharing->board;
    for (int member = 0; member < board->size; member++, offset += sharing->share)
        if (member != board->me || sharing->in->layout)
            buffer_read(sharing->in, offset, share_size(sharing, offset),
                        board_slice(board, board->me) + (size_t)member * board->share_bytes);
}

static void combine_own_share(const Sharing *sharing, size_t offset)
{
    const Board *board = sharing->board;
    const size_t place = (size_t)board->me * board->share_bytes;
    offset += (size_t)board->me * sharing->share;
    const char *own = sharing->in->layout ? board_slice(board, board->me) + place
                                          : address_plus(sharing->in->base, (int64_t)offset);
    char *result = board_result(board, board->me, board->step);
    for (size_t done = 0, size = share_size(sharing, offset); done < size; done += sharing->chunk) {
        const size_t part = size_min(sharing->chunk, size - done);
        combine(board, sharing->kernel, own + done, board_slice(board, 0) + place + done,
                BOARD_SLICES * board->slice_bytes, result + done, part);
        if (sharing->out)
            buffer_write(sharing->out, offset + done, part, result + done);
    }
}

/* The results of the step before. */
static void collect_results(const Sharing *sharing, size_t offset)
{
    const Board *board = sharing->board;
    for (int member = 0; member < board->size; member++, offset += sharing->share)
        if (member != board->me)
            buffer_write(sharing->out, offset, share_size(sharing, offset),
                         board_result(board, member, board->step - 1));
}

static int reduce_long(Board *board, OpKernel kernel, const Buffer *in, const Buffer *out)
{
    const size_t element = op_kernel_size(kernel), members = (size_t)board->size;
    const size_t even = size_round_up((in->size + members - 1) / members, element);
    const Sharing sharing = {board,
                             kernel,
                             in,
                             out,
                             size_min(even, board->share_bytes / element * element),
                             CHUNK_BYTES / element * element};
    const size_t stride = members * sharing.share;
    int error = MPI_SUCCESS;
    for (size_t offset = 0; !error && offset < in->size + stride; offset += stride) {
        board_claim(board, BOARD_SLICES_AHEAD);
        hand_out_shares(&sharing, offset);
        board_post(board, board_cell(board, board->me), in->size);
        error = await_equal_sizes(board, in->size);
        if (out && offset)
            collect_results(&sharing, offset - stride);
        if (!error)
            combine_own_share(&sharing, offset);
        board_finish(board);
    }
    return error;
}

int direct_reduce(Board *board, const Reduction *reduction, const void *in, void *out, int64_t count,
                  int root, int error)
{
    const bool receives = root == DIRECT_TO_ALL || root == board->me;
    if (error) {
        board_claim(board, BOARD_CELLS);
        board_post(board, board_cell(board, board->me), CELL_FAILED);
        board_finish(board);
        return error;
    }
    if (!count)
        return reduce_in_cells(board, 0, in, out, 0, receives);
    const OpKernel kernel = op_kernel(reduction->op, reduction->type);
    const Buffer input = datatype_buffer(in, count, reduction->type);
    const Buffer output = datatype_buffer(out, count, reduction->type);
    return (input.size <= board->cell_room ? reduce_short : reduce_long)(board, kernel, &input,
                                                                         receives ? &output : NULL);
}
