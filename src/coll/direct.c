/* Barriers, broadcasts and reductions through a shared buffer. Short data travels in the slots, in one step.
 * Long data goes through the slices, a piece in each step.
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

_Static_assert(1 << CHUNK_LEVELS >= SHARED_MEMBERS_MAX, "a chunk for each level of the tree");

void direct_barrier(SharedBuffer *shared)
{
    shared_claim(shared, SHARED_SLOTS);
    shared_post(shared, shared_slot(shared, shared->me), 0);
    shared_await_all_posts(shared);
    shared_finish(shared);
}

static size_t bcast_piece(const SharedBuffer *shared, size_t size)
{
    const size_t even = size_round_up(size / PIECES_MIN, CACHE_LINE) + CACHE_LINE;
    return size_min(shared->slice_bytes, size_max(even, PIECE_BYTES_MIN));
}

static void bcast_from_here(SharedBuffer *shared, const Buffer *data, bool failed)
{
    const size_t size = failed ? 0 : data->size, piece = bcast_piece(shared, size);
    const bool in_slot = size <= shared->slot_room;
    if (!in_slot)
        idle_memory_enter_slices(shared);
    for (size_t offset = 0; offset == 0 || offset < size; offset += piece) {
        shared_claim(shared, in_slot ? SHARED_SLOTS : SHARED_SLICES_AHEAD);
        Slot *own = shared_slot(shared, shared->me);
        buffer_read(data, offset, size_min(piece, size - offset),
                    in_slot ? own->data : shared_slice(shared, shared->me));
        shared_post(shared, own, failed ? SLOT_FAILED : size);
        shared_finish(shared);
    }
    if (!in_slot)
        idle_memory_leave_slices(shared);
}

/* Returns what the root announced. */
static uint64_t bcast_to_here(SharedBuffer *shared, const Buffer *data, int root)
{
    shared_await_post(shared, root);
    const uint64_t announced = shared_slot(shared, root)->size;
    const size_t size = announced == SLOT_FAILED ? 0 : announced, piece = bcast_piece(shared, size);
    const size_t kept = size_min(size, data->size);
    for (size_t offset = 0; offset == 0 || offset < size; offset += piece) {
        shared_await_post(shared, root);
        if (offset < kept)
            buffer_write(data, offset, size_min(piece, kept - offset),
                         size <= shared->slot_room ? shared_slot(shared, root)->data
                                                   : shared_slice(shared, root));
        shared_finish(shared);
        shared_wake(shared);
    }
    return announced;
}

static COLD int size_error(uint64_t announced, size_t size)
{
    return announced == SLOT_FAILED ? collective_disagreement() : collective_size_error(announced, size);
}

int direct_bcast(SharedBuffer *shared, const Buffer *data, int root, int error)
{
    if (root == shared->me) {
        bcast_from_here(shared, data, error);
        return error;
    }
    const uint64_t announced = bcast_to_here(shared, data, root);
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

static NOINLINE void combine_many(const SharedBuffer *shared, Operands operands, char *out)
{
    OWN_LINE char spare[CHUNK_LEVELS * CHUNK_BYTES];
    operands.fold = fold_make(shared->size);
    combine_seats(&operands, 0, operands.fold.seats, out, spare);
}

/* At most a chunk. `out` may be one of the operands. */
static ALWAYS_INLINE void combine(const SharedBuffer *shared, OpKernel kernel, const char *own,
                                  const char *first, size_t stride, char *out, size_t size)
{
    const Operands operands = {kernel,         .me = shared->me, .own = own,
                               .first = first, .stride = stride, .size = size};
    if (shared->size == 2)
        op_kernel_combine(kernel, operand(&operands, 0), operand(&operands, 1), out, size);
    else
        combine_many(shared, operands, out);
}

static ALWAYS_INLINE int await_equal_sizes(SharedBuffer *shared, size_t size)
{
    shared_await_all_posts(shared);
    for (int member = 0; member < shared->size; member++)
        if (member != shared->me && UNLIKELY(shared_slot(shared, member)->size != size))
            return error_nonzero(size_error(shared_slot(shared, member)->size, size));
    return MPI_SUCCESS;
}

static ALWAYS_INLINE int reduce_in_slots(SharedBuffer *shared, OpKernel kernel, const void *in, void *out,
                                         size_t size, bool receives)
{
    shared_claim(shared, SHARED_SLOTS);
    Slot *own = shared_slot(shared, shared->me);
    bytes_copy(own->data, in, size);
    shared_post(shared, own, size);
    const int error = receives ? await_equal_sizes(shared, size) : MPI_SUCCESS;
    if (LIKELY(receives && !error && size))
        combine(shared, kernel, in, shared_slot(shared, 0)->data, shared->area_bytes, out, size);
    shared_finish(shared);
    return error;
}

/* reduce_in_slots without its loops. Between two ranks the instructions weigh as much as the cache miss. */
static ALWAYS_INLINE int allreduce_in_pair(SharedBuffer *shared, OpKernel kernel, const void *in, void *out,
                                           size_t size)
{
    shared_claim(shared, SHARED_SLOTS);
    const uint64_t step = shared->step;
    const int me = shared->me;
    Slot *own = shared_slot(shared, me), *other = shared_slot(shared, !me);
    bytes_copy(own->data, in, size);
    shared_publish(shared, own, size);
    peer_wake(shared->others[0], shared->topic);
    if (atomic_load_explicit(&other->step, memory_order_acquire) < step)
        shared_wait(shared, shared_slot_offset(shared, step), step, !me, !me + 1);
    shared->finished = step - 1;
    int error = MPI_SUCCESS;
    if (UNLIKELY(other->size != size))
        error = size_error(other->size, size);
    else
        op_kernel_combine(kernel, me ? other->data : in, me ? in : other->data, out, size);
    shared_finish(shared);
    return error;
}

static NOINLINE int allreduce_in_slots(SharedBuffer *shared, OpKernel kernel, const void *in, void *out,
                                       size_t size)
{
    return reduce_in_slots(shared, kernel, in, out, size, true);
}

int direct_allreduce_short(SharedBuffer *shared, OpKernel kernel, const void *in, void *out, size_t size)
{
    return shared->size == 2 ? allreduce_in_pair(shared, kernel, in, out, size)
                             : allreduce_in_slots(shared, kernel, in, out, size);
}

static int reduce_short(SharedBuffer *shared, OpKernel kernel, const Buffer *in, const Buffer *out)
{
    if (!in->layout)
        return reduce_in_slots(shared, kernel, in->base, out ? out->base : NULL, in->size, out);
    char packed[CHUNK_BYTES];
    buffer_read(in, 0, in->size, packed);
    const int error = reduce_in_slots(shared, kernel, packed, packed, in->size, out);
    if (out && !error)
        buffer_write(out, 0, out->size, packed);
    return error;
}

/* A long reduction. Each step takes a share of the vector for each member. */
typedef struct {
    SharedBuffer *shared;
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
    const SharedBuffer *shared = sharing->shared;
    for (int member = 0; member < shared->size; member++, offset += sharing->share)
        if (member != shared->me || sharing->in->layout)
            buffer_read(sharing->in, offset, share_size(sharing, offset),
                        shared_slice(shared, shared->me) + (size_t)member * shared->share_bytes);
}

static void combine_own_share(const Sharing *sharing, size_t offset)
{
    const SharedBuffer *shared = sharing->shared;
    const size_t place = (size_t)shared->me * shared->share_bytes;
    offset += (size_t)shared->me * sharing->share;
    const char *own = sharing->in->layout ? shared_slice(shared, shared->me) + place
                                          : address_plus(sharing->in->base, (int64_t)offset);
    char *result = shared_result(shared, shared->me, shared->step);
    for (size_t done = 0, size = share_size(sharing, offset); done < size; done += sharing->chunk) {
        const size_t part = size_min(sharing->chunk, size - done);
        combine(shared, sharing->kernel, own + done, shared_slice(shared, 0) + place + done,
                SHARED_SLICES * shared->slice_bytes, result + done, part);
        if (sharing->out)
            buffer_write(sharing->out, offset + done, part, result + done);
    }
}

/* The results of the step before. */
static void collect_results(const Sharing *sharing, size_t offset)
{
    const SharedBuffer *shared = sharing->shared;
    for (int member = 0; member < shared->size; member++, offset += sharing->share)
        if (member != shared->me)
            buffer_write(sharing->out, offset, share_size(sharing, offset),
                         shared_result(shared, member, shared->step - 1));
}

static int reduce_long(SharedBuffer *shared, OpKernel kernel, const Buffer *in, const Buffer *out)
{
    const size_t element = op_kernel_size(kernel), members = (size_t)shared->size;
    const size_t even = size_round_up((in->size + members - 1) / members, element);
    const Sharing sharing = {shared,
                             kernel,
                             in,
                             out,
                             size_min(even, shared->share_bytes / element * element),
                             CHUNK_BYTES / element * element};
    const size_t stride = members * sharing.share;
    int error = MPI_SUCCESS;
    idle_memory_enter_slices(shared);
    for (size_t offset = 0; !error && offset < in->size + stride; offset += stride) {
        shared_claim(shared, SHARED_SLICES_AHEAD);
        hand_out_shares(&sharing, offset);
        shared_post(shared, shared_slot(shared, shared->me), in->size);
        error = await_equal_sizes(shared, in->size);
        if (out && offset)
            collect_results(&sharing, offset - stride);
        if (!error)
            combine_own_share(&sharing, offset);
        shared_finish(shared);
    }
    idle_memory_leave_slices(shared);
    return error;
}

int direct_reduce(SharedBuffer *shared, const Reduction *reduction, const void *in, void *out, int64_t count,
                  int root, int error)
{
    const bool receives = root == DIRECT_TO_ALL || root == shared->me;
    if (error) {
        shared_claim(shared, SHARED_SLOTS);
        shared_post(shared, shared_slot(shared, shared->me), SLOT_FAILED);
        shared_finish(shared);
        return error;
    }
    if (!count)
        return reduce_in_slots(shared, 0, in, out, 0, receives);
    const OpKernel kernel = op_kernel(reduction->op, reduction->type);
    const Buffer input = datatype_buffer(in, count, reduction->type);
    const Buffer output = datatype_buffer(out, count, reduction->type);
    return (input.size <= shared->slot_room ? reduce_short : reduce_long)(shared, kernel, &input,
                                                                          receives ? &output : NULL);
}
