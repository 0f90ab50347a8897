/* What travels along a shared buffer's trees: barriers, broadcasts, meetings and short reductions. */
#include "endpoints/transport/shm/prefetch.h"
#include "src/coll/direct.h"

enum {
    CHUNK_BYTES = 2048, /* combined at a time, so that partial results stay in the first-level cache */
    PIECE_BYTES_MIN = 16384,
    PIECES_MIN = 4 /* of a broadcast that is long enough, so that copying in and out overlap */
};

static NOINLINE void evaluate_in_chunks(const Formula *formula, const char *const *operands, OpKernel kernel,
                                        size_t offset, size_t size, char *out)
{
    OWN_LINE char partial[FORMULA_DEPTH_MAX][CHUNK_BYTES];
    const char *stack[FORMULA_DEPTH_MAX + 1] = {0};
    const size_t chunk = size <= CHUNK_BYTES ? size : CHUNK_BYTES - CHUNK_BYTES % op_kernel_size(kernel);
    for (size_t done = 0; done < size; done += chunk) {
        int depth = 0;
        for (int i = 0; i < formula->length; i++) {
            if (formula->terms[i] != FORMULA_COMBINE) {
                stack[++depth] = operands[formula->terms[i]] + offset + done;
            } else if (--depth > 0) {
                char *result = i + 1 == formula->length ? out + done : partial[depth - 1];
                op_kernel_combine(kernel, stack[depth], stack[depth + 1], result,
                                  size_min(chunk, size - done));
                stack[depth] = result;
            }
        }
    }
}

void formula_evaluate(const Formula *formula, const char *const *operands, OpKernel kernel, size_t offset,
                      size_t size, void *out)
{
    if (formula->length == 3) /* one operation has no partial results */
        op_kernel_combine(kernel, operands[formula->terms[0]] + offset, operands[formula->terms[1]] + offset,
                          out, size);
    else
        evaluate_in_chunks(formula, operands, kernel, offset, size, out);
}

/* Waits for the other members of a formula, unless they are known to have `posted`, and makes their slots its
 * operands. */
static ALWAYS_INLINE int await_operands(SharedBuffer *shared, const Formula *formula, uint64_t size,
                                        bool posted)
{
    int error = MPI_SUCCESS;
    for (int i = 0; i < formula->length; i++) {
        const int member = formula->terms[i];
        if (member == FORMULA_COMBINE || member == shared->me)
            continue;
        const Slot *slot = posted ? shared_slot(shared, member) : shared_await_post(shared, member);
        shared->operands[member] = slot->data;
        if (UNLIKELY(slot->size != size) && !error)
            error = error_nonzero(shared_size_error(slot->size, size));
    }
    return error;
}

/* A reduction through slots, which may have no data. */
typedef struct {
    const NodeTree *tree;
    OpKernel kernel;
    Buffer own; /* this member's data, and then its subtree's */
    void *out;
    uint64_t size;
    int root;
} Climb;

static ALWAYS_INLINE void post_upwards(SharedBuffer *shared, const Climb *climb, int error)
{
    Slot *own = shared_claim_slot(shared, climb->tree->parent >= 0 ? climb->tree->parent : MEMBER_ALL);
    shared_fill_slot(shared, own, 0, &climb->own);
    shared_post(shared, own, error ? SLOT_FAILED : climb->size);
}

static ALWAYS_INLINE int combine_top(SharedBuffer *shared, const Climb *climb, bool posted, int error)
{
    const int disagreement = await_operands(shared, &climb->tree->top, climb->size, posted);
    shared->finished = shared->step - 1;
    shared->operands[shared->me] = climb->own.base;
    if (LIKELY(!error && !disagreement) && climb->own.size)
        formula_evaluate(&climb->tree->top, shared->operands, climb->kernel, 0, climb->own.size, climb->out);
    return error ? error : disagreement;
}

/* The second step, where there is more than the top group. */
static int descend(SharedBuffer *shared, const Climb *climb, int error)
{
    const NodeTree *tree = climb->tree;
    shared_finish(shared);
    shared->descent = shared->step;
    if (tree->parent >= 0) {
        const Slot *slot = shared_await_post(shared, tree->parent);
        shared->finished = shared->step - 2;
        if (!error && slot->size != climb->size)
            error = shared_size_error(slot->size, climb->size);
        if (!error)
            bytes_copy(climb->out, slot->data, climb->own.size);
    }
    if (tree->own.length == 1) {
        shared_wake(shared);
        return error;
    }
    Slot *own = shared_claim_slot(shared, MEMBER_ALL);
    shared_fill_slot(shared, own, 0, &(Buffer){climb->out, error ? 0 : climb->own.size, NULL});
    shared_post(shared, own, error ? SLOT_FAILED : climb->size);
    return error;
}

static NOINLINE int climb_tree(SharedBuffer *shared, Climb climb, int error)
{
    char partial[SLOT_ROOM_MAX];
    const NodeTree *tree = climb.tree;
    const int disagreement = await_operands(shared, &tree->own, climb.size, false);
    error = error ? error : disagreement;
    if (!error && tree->own.length > 1 && climb.own.size) {
        shared->operands[shared->me] = climb.own.base;
        formula_evaluate(&tree->own, shared->operands, climb.kernel, 0, climb.own.size, partial);
        climb.own.base = partial;
    }
    post_upwards(shared, &climb, error);
    if (climb.root == MEMBER_ALL ? tree->parent < 0 : climb.root == shared->me)
        error = combine_top(shared, &climb, false, error);
    return climb.root == MEMBER_ALL ? descend(shared, &climb, error) : error;
}

/* Where all read all, they are awaited together, since one that is late may need this core. */
static ALWAYS_INLINE int climb_from(SharedBuffer *shared, const Climb *climb, int error)
{
    if (UNLIKELY(!shared->flat))
        return climb_tree(shared, *climb, error);
    post_upwards(shared, climb, error);
    if (climb->root != MEMBER_ALL && climb->root != shared->me)
        return error;
    shared_await_all_posts(shared);
    return combine_top(shared, climb, true, error);
}

int direct_meet(SharedBuffer *shared, const NodeTree *tree, uint64_t size)
{
    return climb_from(shared, &(Climb){tree, .size = size, .root = MEMBER_ALL}, MPI_SUCCESS);
}

void direct_barrier(SharedBuffer *shared)
{
    direct_meet(shared, &shared->by_location, 0);
    shared_finish(shared);
}

int direct_reduce_in_slots(SharedBuffer *shared, OpKernel kernel, const void *in, void *out, size_t bytes,
                           uint64_t size, int root)
{
    const int error = climb_from(
        shared, &(Climb){&shared->ordered, kernel, buffer_of_bytes(in, bytes), out, size, root}, MPI_SUCCESS);
    shared_finish(shared);
    return error;
}

uint64_t direct_digest(const Blocks *blocks, int count)
{
    const uint64_t element = (uint64_t)blocks->type->size;
    if (blocks->shape == BLOCKS_EVEN)
        return (uint64_t)blocks->count * element;
    uint64_t digest = 0;
    for (int i = 0; i < count; i++)
        digest =
            ((digest ^ digest >> 29) + (uint64_t)blocks_count(blocks, i) * element) * 0x9e3779b97f4a7c15U;
    return SLOT_DIGEST | digest >> 2;
}

static size_t bcast_piece(const SharedBuffer *shared, size_t size)
{
    const size_t even = size_round_up(size / PIECES_MIN, CACHE_LINE) + CACHE_LINE;
    return size_min(shared->slice_bytes, size_max(even, PIECE_BYTES_MIN));
}

/* Long data goes through the same slices whatever the root, since the next root has just read those. No other
 * collective writes them, so a member that is in the wrong one cannot spoil the data of the rest. */
static char *bcast_slice(const SharedBuffer *shared)
{
    return shared_slice(shared, shared->size, shared->step);
}

/* Nor can a second root. It waits for the first to post the same collective, until the mismatch is found. */
static void take_bcast_slice(SharedBuffer *shared)
{
    shared_claim_slices(shared);
    const uint64_t before = atomic_exchange_explicit(
        &shared->header->bcast_roots[shared->step % SHARED_SLICES],
        shared->step * NODE_MEMBERS_MAX + (uint64_t)shared->me, memory_order_relaxed);
    if (UNLIKELY(before / NODE_MEMBERS_MAX == shared->step))
        shared_await_post(shared, (int)(before % NODE_MEMBERS_MAX));
}

static void bcast_from_here(SharedBuffer *shared, const Buffer *data, bool failed)
{
    const size_t size = failed ? 0 : data->size, piece = bcast_piece(shared, size);
    for (size_t offset = 0; offset == 0 || offset < size; offset += piece) {
        Slot *own = shared_claim_slot(shared, MEMBER_ALL);
        if (size > shared->slot_room) {
            take_bcast_slice(shared);
            buffer_read(data, offset, size_min(piece, size - offset), bcast_slice(shared));
        } else if (size) {
            shared_fill_slot(shared, own, 0, data);
        }
        if (!shared->flat) /* so that those who pass it on need not look */
            shared_await_finish(shared, MEMBER_ALL, shared->step - size_min(shared->step, SHARED_SLOTS));
        shared_post(shared, own, failed ? SLOT_FAILED : size);
        shared_finish(shared);
    }
    write_prefetch_note_payload(size);
    shared_leave_slices(shared);
}

static void pass_down(SharedBuffer *shared, const Slot *slot)
{
    shared->finished = size_max(shared->finished, shared->step - size_min(shared->step, SHARED_SLOTS));
    Slot *own = shared_claim_slot(shared, MEMBER_ALL);
    if (slot->size <= shared->slot_room)
        shared_fill_slot(shared, own, 0, &(Buffer){(void *)slot->data, slot->size, NULL});
    shared_post(shared, own, slot->size);
}

/* The top group reads the root, wherever that is. Returns what the root announced. */
static uint64_t bcast_to_here(SharedBuffer *shared, const Buffer *data, int root)
{
    const NodeTree *tree = &shared->by_location;
    const int source = tree->parent < 0 ? root : tree->parent;
    const uint64_t announced = shared_await_post(shared, source)->size;
    const size_t size = announced == SLOT_FAILED ? 0 : announced, piece = bcast_piece(shared, size);
    const size_t kept = size_min(size, data->size);
    for (size_t offset = 0; offset == 0 || offset < size; offset += piece) {
        const Slot *slot = shared_await_post(shared, source);
        if (tree->own.length > 1)
            pass_down(shared, slot);
        if (offset < kept)
            buffer_write(data, offset, size_min(piece, kept - offset),
                         size <= shared->slot_room ? slot->data : bcast_slice(shared));
        shared_pass(shared);
    }
    return announced;
}

int direct_bcast(SharedBuffer *shared, const Buffer *data, int root, int error)
{
    if (root == shared->me) {
        bcast_from_here(shared, data, error);
        return error;
    }
    const uint64_t announced = bcast_to_here(shared, data, root);
    return error || announced == data->size ? error : shared_size_error(announced, data->size);
}
