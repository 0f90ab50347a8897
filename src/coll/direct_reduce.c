/* Reductions through a shared buffer whose data may be longer than a slot. All of them group their operands
 * as team_reduce.c does, so the way that one takes never changes its bits. */
#include "endpoints/base/memory.h"
#include "endpoints/transport/shm/prefetch.h"
#include "src/coll/algorithms.h"
#include "src/coll/direct.h"
#include "src/coll/shared_pair.h"

enum {
    CHUNK_BYTES = 4096,     /* packed or unpacked at a time */
    PART_BYTES_LEAST = 512, /* fewer members work on a vector that has less for each */
    UNDIVIDED_BYTES = 8192  /* that a member reads, up to which one step beats two with less to read */
};

_Static_assert((int)CHUNK_BYTES >= (int)SLOT_ROOM_MAX, "what fits a slot is one chunk");

static size_t whole_elements(size_t bytes, OpKernel kernel)
{
    return bytes - bytes % op_kernel_size(kernel);
}

static int reduce_short(SharedBuffer *shared, OpKernel kernel, const Buffer *in, const Buffer *out, int root)
{
    if (LIKELY(!in->layout))
        return direct_reduce_in_slots(shared, kernel, in->base, out ? out->base : NULL, in->size, in->size,
                                      root);
    char packed[CHUNK_BYTES];
    buffer_read(in, 0, in->size, packed);
    const int error = direct_reduce_in_slots(shared, kernel, packed, packed, in->size, in->size, root);
    if (out && !error)
        buffer_write(out, 0, out->size, packed);
    return error;
}

/* Where a member's own operand is, and where its result goes. */
typedef struct {
    OpKernel kernel;
    const Buffer *in, *out;
    size_t in_offset, out_offset;
} Ends;

/* Combines bytes [from, to) of the other members' operands, and of this one's. */
static void combine_range(SharedBuffer *shared, const Ends *ends, size_t from, size_t to)
{
    const Buffer *in = ends->in, *out = ends->out;
    const bool shifted = in->base == out->base && ends->in_offset != ends->out_offset;
    if (!in->layout && !out->layout && !shifted) {
        shared->operands[shared->me] = address_plus(in->base, (int64_t)ends->in_offset);
        formula_evaluate(&shared->all, shared->operands, ends->kernel, from, to - from,
                         address_plus(out->base, (int64_t)(ends->out_offset + from)));
        return;
    }
    char packed[CHUNK_BYTES];
    for (size_t part; from < to; from += part) {
        part = size_min(whole_elements(CHUNK_BYTES, ends->kernel), to - from);
        buffer_read(in, ends->in_offset + from, part, packed);
        shared->operands[shared->me] = address_plus(packed, -(int64_t)from);
        formula_evaluate(&shared->all, shared->operands, ends->kernel, from, part, packed);
        buffer_write(out, ends->out_offset + from, part, packed);
    }
}

/* A reduction in which each member gets a piece of the result, for which all others send it their operands.
 */
typedef struct {
    Ends ends;
    const Blocks *pieces; /* NULL if each one's is the whole vector */
    uint64_t digest;
} Scattering;

static size_t piece_size(const Scattering *scattering, int member)
{
    const Blocks *pieces = scattering->pieces;
    return pieces ? (size_t)(blocks_count(pieces, member) * pieces->type->size) : scattering->ends.in->size;
}

/* Sends `room` bytes of each piece from `done` on. Returns whether any has more. */
static bool hand_out_pieces(SharedBuffer *shared, Scattering *scattering, size_t done, size_t room)
{
    bool more = false;
    size_t offset = 0;
    for (int member = 0; member < shared->size; member++) {
        const size_t size = piece_size(scattering, member),
                     part = size_min(room, size - size_min(size, done));
        more |= size > done + room;
        if (member == shared->me)
            scattering->ends.in_offset = offset + done;
        else if (part)
            buffer_read(scattering->ends.in, offset + done, part, share_claim(shared, member)->data);
        offset += scattering->pieces ? size : 0;
        write_prefetch_note_payload(part);
    }
    return more;
}

static int reduce_by_shares(SharedBuffer *shared, Scattering scattering)
{
    const size_t room = whole_elements(shared->share_room, scattering.ends.kernel),
                 own = piece_size(&scattering, shared->me);
    int error = MPI_SUCCESS;
    for (size_t done = 0, more = true; more && !error; done += room) {
        more = hand_out_pieces(shared, &scattering, done, room);
        error = direct_meet(shared, &shared->ordered, scattering.digest);
        for (int member = 0; !error && member < shared->size; member++) {
            if (member == shared->me)
                continue;
            shared->operands[member] = share_from(shared, member)->data;
            shared->partners[member].uses = SHARE_USED;
            shared->partners[member].written[shared->partners[member].outgoing] =
                shared->step; /* it is read in this one */
            share_trade(shared, member);
        }
        scattering.ends.out_offset = done;
        if (!error && done < own)
            combine_range(shared, &scattering.ends, 0, size_min(room, own - done));
        shared_finish(shared);
    }
    if (error) /* the shares were not traded, so the very next step may claim them */
        shared_wake(shared);
    shared_leave_slices(shared);
    return error;
}

int direct_reduce_scatter(SharedBuffer *shared, const Collective *call)
{
    const Blocks *pieces = &call->send;
    int64_t before = 0, total = 0;
    for (int member = 0; member < shared->size; member++) {
        before = member == shared->me ? total : before;
        total += blocks_count(pieces, member);
    }
    const Buffer in = datatype_buffer(collective_input(call), total, pieces->type);
    const Buffer out = datatype_buffer(call->receive.base, blocks_count(pieces, shared->me), pieces->type);
    const OpKernel kernel = op_kernel(call->reduction.op, pieces->type);
    const uint64_t digest = direct_digest(pieces, shared->size);
    if (in.size > shared->slot_room)
        return reduce_by_shares(shared, (Scattering){{kernel, &in, &out, 0, 0}, pieces, digest});
    char packed[CHUNK_BYTES];
    buffer_read(&in, 0, in.size, packed);
    const int error = direct_reduce_in_slots(shared, kernel, packed, packed, in.size, digest, MEMBER_ALL);
    if (!error)
        buffer_write(&out, 0, out.size, packed + before * pieces->type->size);
    return error;
}

/* A long reduction through the slices. Each meeting takes a part of the vector for each member. */
typedef struct {
    SharedBuffer *shared;
    OpKernel kernel;
    const Buffer *in, *out; /* `out` is NULL where the result is not wanted */
    size_t part, spacing;   /* whole elements, and whole lines */
    int workers;            /* the members that have a part */
} Dividing;

/* How much of a part at `offset` lies within the vector. */
static size_t part_size(const Dividing *dividing, size_t offset)
{
    return offset < dividing->in->size ? size_min(dividing->part, dividing->in->size - offset) : 0;
}

/* It replaces an operand that its writer has just fetched, which takes a third less time than moving other
 * lines between the caches. */
static char *result_of(const Dividing *dividing, int member, uint64_t step)
{
    const SharedBuffer *shared = dividing->shared;
    return shared_slice(shared, (member + 1) % shared->size, step) + (size_t)member * dividing->spacing;
}

static void hand_out_parts(const Dividing *dividing, size_t offset)
{
    const SharedBuffer *shared = dividing->shared;
    for (int member = 0; member < dividing->workers; member++, offset += dividing->part)
        if (member != shared->me || dividing->in->layout)
            buffer_read(dividing->in, offset, part_size(dividing, offset),
                        shared_slice(shared, shared->me, shared->step) + (size_t)member * dividing->spacing);
    write_prefetch_note_payload(dividing->part);
}

static void combine_own_part(const Dividing *dividing, size_t offset, uint64_t step)
{
    SharedBuffer *shared = dividing->shared;
    offset += (size_t)shared->me * dividing->part;
    for (int member = 0; member < shared->size; member++)
        shared->operands[member] =
            shared_slice(shared, member, step) + (size_t)shared->me * dividing->spacing;
    if (!dividing->in->layout)
        shared->operands[shared->me] = address_plus(dividing->in->base, (int64_t)offset);
    char *result = result_of(dividing, shared->me, step);
    const size_t chunk = whole_elements(CHUNK_BYTES, dividing->kernel);
    for (size_t done = 0, size = part_size(dividing, offset); done < size; done += chunk) {
        const size_t length = size_min(chunk, size - done);
        formula_evaluate(&shared->all, shared->operands, dividing->kernel, done, length, result + done);
        if (dividing->out)
            buffer_write(dividing->out, offset + done, length, result + done);
    }
}

static void collect_results(const Dividing *dividing, size_t offset, uint64_t step)
{
    for (int member = 0; member < dividing->workers; member++, offset += dividing->part)
        if (member != dividing->shared->me)
            buffer_write(dividing->out, offset, part_size(dividing, offset),
                         result_of(dividing, member, step));
}

/* A meeting's results are read after the next. */
static int reduce_divided(SharedBuffer *shared, OpKernel kernel, const Buffer *in, const Buffer *out)
{
    const size_t members = (size_t)shared->size, room = shared->slice_bytes / members;
    const size_t even =
        size_round_up(size_max((in->size + members - 1) / members, PART_BYTES_LEAST), op_kernel_size(kernel));
    const size_t part = size_min(even, whole_elements(room, kernel));
    const int workers = (int)size_min(members, (in->size + part - 1) / part);
    const Dividing dividing = {shared, kernel, in, out, part, room, workers};
    const size_t stride = (size_t)workers * part;
    int error = MPI_SUCCESS;
    uint64_t before = 0;
    for (size_t offset = 0; !error && offset < in->size + stride; offset += stride) {
        const uint64_t step = shared->step;
        shared_claim_slices(shared);
        hand_out_parts(&dividing, offset);
        error = direct_meet(shared, &shared->ordered, in->size);
        if (out && offset)
            collect_results(&dividing, offset - stride, before);
        if (!error && shared->me < workers)
            combine_own_part(&dividing, offset, step);
        shared_finish(shared);
        before = step;
    }
    shared_leave_slices(shared);
    return error;
}

int direct_allreduce(SharedBuffer *shared, OpKernel kernel, const Buffer *in, const Buffer *out)
{
    if (LIKELY(in->size <= shared->slot_room))
        return reduce_short(shared, kernel, in, out, MEMBER_ALL);
    if (in->size <= UNDIVIDED_BYTES / (size_t)(shared->size - 1) / (size_t)(shared->size - 1))
        return reduce_by_shares(shared, (Scattering){{kernel, in, out, 0, 0}, NULL, in->size});
    return reduce_divided(shared, kernel, in, out);
}

int direct_reduce(SharedBuffer *shared, const Reduction *reduction, const void *in, void *out, int64_t count,
                  int root, int error)
{
    if (error || !count) {
        const int disagreement =
            direct_reduce_in_slots(shared, 0, NULL, NULL, 0, error ? SLOT_FAILED : 0, root);
        return error ? error : disagreement;
    }
    const OpKernel kernel = op_kernel(reduction->op, reduction->type);
    const Buffer input = datatype_buffer(in, count, reduction->type);
    const Buffer output = datatype_buffer(out, count, reduction->type);
    const Buffer *wanted = root == MEMBER_ALL || root == shared->me ? &output : NULL;
    return input.size <= shared->slot_room ? reduce_short(shared, kernel, &input, wanted, root)
                                           : reduce_divided(shared, kernel, &input, wanted);
}

static int reduce_by_message(SharedBuffer *shared, const Collective *call)
{
    const Team team = team_of_all(shared->placement, call->root);
    Schedule schedule;
    for (unsigned attempts = 0;; memory_wait(&attempts)) {
        share_start_messages(shared, &schedule);
        schedule.reduction = call->reduction;
        team_reduce(&schedule, &team, collective_input(call), call->receive.base, call->send.count);
        if (!schedule_seal(&schedule))
            return schedule_run_once(&schedule);
        schedule_clear(&schedule);
    }
}

typedef struct {
    SharedBuffer *shared;
    Ends ends;
    int partner;
    size_t done;
} Combining;

/* An element that has only partly come waits for the next call. */
static void combine_arrived(void *argument, const char *data, UNUSED size_t from, size_t to)
{
    Combining *combining = argument;
    const size_t size = combining->ends.in->size,
                 end = to >= size ? size : whole_elements(to, combining->ends.kernel);
    combining->shared->operands[combining->partner] = data;
    if (end > combining->done)
        combine_range(combining->shared, &combining->ends, combining->done, end);
    combining->done = end;
}

static int combine_incoming(SharedBuffer *shared, Ends ends, int partner)
{
    Combining combining = {shared, ends, partner, 0};
    const Slot *slot = shared_await_post(shared, partner);
    size_t size = slot->size;
    if (LIKELY(size != SLOT_ELSEWHERE))
        combine_arrived(&combining, slot->data, 0, size);
    else if (!share_read(shared, partner, ends.in->size, combine_arrived, &combining, &size))
        return MPI_SUCCESS;
    return size == ends.in->size ? MPI_SUCCESS : shared_size_error(size, ends.in->size);
}

/* Dividing a vector between two members would spare the root no reading, so there it has one reader. */
int direct_reduce_to_root(SharedBuffer *shared, const Collective *call)
{
    const Reduction *reduction = &call->reduction;
    if (shared->size > 2)
        return direct_reduce(shared, reduction, collective_input(call), call->receive.base, call->send.count,
                             call->root, MPI_SUCCESS);
    const int partner = !shared->me;
    const Buffer in = datatype_buffer(collective_input(call), call->send.count, reduction->type);
    int error = MPI_SUCCESS;
    if (call->root == partner) {
        share_send(shared, partner, &in, PUT_EARLY);
        shared_finish(shared);
        shared_leave_slices(shared);
    } else {
        const Buffer out = datatype_buffer(call->receive.base, call->send.count, reduction->type);
        error = combine_incoming(shared, (Ends){op_kernel(reduction->op, reduction->type), &in, &out, 0, 0},
                                 partner);
        shared_pass(shared);
    }
    if (LIKELY(share_trade(shared, partner) <= SHARE_USED))
        return error;
    error = reduce_by_message(shared, call);
    if (call->root == shared->me)
        share_wish(shared, in.size);
    return error;
}
