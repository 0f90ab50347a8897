/* Collectives in which each block has one reader, through a shared buffer: one step, in which senders say how
 * their blocks travel, and then messages for the long ones. Only the two ends of a block need know its size.
 */
#include "endpoints/base/memory.h"
#include "endpoints/transport/packet.h"
#include "src/coll/direct.h"
#include "src/coll/shared_pair.h"
#include "src/core/settings.h"

/* One direction of a member's part. */
typedef struct {
    int partner;          /* or MEMBER_ALL, or MEMBER_NONE */
    const Blocks *blocks; /* one for each member; NULL if there is only `block` */
    Buffer block;
} Flow;

typedef struct {
    Flow out, in;
    Buffer own_from, own_to; /* the block that stays here */
    bool in_place;           /* each block is replaced by the one that arrives for it */
    bool exact;
} Exchange;

static ALWAYS_INLINE Buffer block_of(const Flow *flow, int member)
{
    return flow->blocks ? blocks_at(flow->blocks, member) : flow->block;
}

/* Among a sender's blocks for all the others. */
static ALWAYS_INLINE size_t place_among_others(int sender, int reader)
{
    return (size_t)(reader - (reader > sender));
}

/* The blocks go in the slot if they are equal and fit. */
static ALWAYS_INLINE void send_to_all(SharedBuffer *shared, const Exchange *exchange)
{
    const Blocks *blocks = exchange->out.blocks;
    Slot *own = shared_claim_slot(shared, MEMBER_ALL);
    const size_t size = blocks_at(blocks, !shared->me).size;
    bool in_slot = size <= shared->slot_room && size * (size_t)(shared->size - 1) <= shared->slot_room;
    for (int member = 1; in_slot && blocks->shape != BLOCKS_EVEN && member < shared->size; member++)
        in_slot = member == shared->me || blocks_at(blocks, member).size == size;
    for (int member = 0; member < shared->size; member++) {
        if (member == shared->me)
            continue;
        const Buffer block = blocks_at(blocks, member);
        if (in_slot)
            shared_fill_slot(shared, own, place_among_others(shared->me, member) * size, &block);
        else
            share_put(shared, member, &block, exchange->in_place ? PUT_IF_IT_FITS : PUT_AS_WISHED);
    }
    shared_post(shared, own, in_slot ? size : SLOT_ELSEWHERE);
}

static ALWAYS_INLINE int check_size(size_t size, size_t room, bool exact)
{
    return LIKELY(size == room || (size < room && !exact)) ? MPI_SUCCESS : collective_size_error(size, room);
}

static void copy_what_fits(void *room, const char *data, size_t from, size_t to)
{
    to = size_min(to, ((const Buffer *)room)->size);
    if (from < to)
        buffer_write(room, from, to - from, data + from);
}

/* `among_others` says that the sender has blocks for all. */
static ALWAYS_INLINE int receive_from(SharedBuffer *shared, const Exchange *exchange, int member,
                                      bool among_others)
{
    const Buffer room = block_of(&exchange->in, member);
    const Slot *slot = shared_await_post(shared, member);
    size_t size = slot->size;
    if (LIKELY(size != SLOT_ELSEWHERE))
        buffer_write(&room, 0, size_min(size, room.size),
                     slot->data + (among_others ? place_among_others(member, shared->me) * size : 0));
    else if (!share_read(shared, member, room.size, copy_what_fits,
                         &(Buffer){room.base, room.size, room.layout}, &size))
        return MPI_SUCCESS;
    return check_size(size, room.size, exchange->exact);
}

static ALWAYS_INLINE int copy_own(const Exchange *exchange)
{
    buffers_copy(&exchange->own_to, &exchange->own_from);
    return check_size(exchange->own_from.size, exchange->own_to.size, exchange->exact);
}

/* In turn t, the members that add up to t exchange, so neither of two waits for the other's later round. */
static void build_messages(Schedule *schedule, const SharedBuffer *shared, const Exchange *exchange)
{
    const Team team = team_of_all(shared->placement, 0);
    size_t largest = 0, count = 0;
    for (int member = 0; exchange->in_place && member < shared->size; member++) {
        if (shared->partners[member].uses & SHARE_SENDS_MESSAGE) {
            largest = size_max(largest, block_of(&exchange->out, member).size);
            count++;
        }
    }
    char *spare = schedule_scratch(schedule, largest * size_min(count, (size_t)setting_coll_few_ranks)),
         *free_room = spare;
    for (int turn = 0; turn < shared->size; turn++) {
        if (turn % setting_coll_few_ranks == 0) {
            schedule_wait(schedule);
            free_room = spare;
        }
        const int member = (turn + shared->size - shared->me) % shared->size;
        const unsigned uses = shared->partners[member].uses;
        Buffer leaving = uses & SHARE_SENDS_MESSAGE ? block_of(&exchange->out, member) : (Buffer){0};
        if (exchange->in_place && leaving.size) {
            schedule_copy(schedule, buffer_of_bytes(free_room, leaving.size), leaving);
            leaving = buffer_of_bytes(free_room, leaving.size);
            free_room = address_plus(free_room, (int64_t)leaving.size);
        }
        if (uses & SHARE_SENDS_MESSAGE)
            schedule_send(schedule, &team, member, leaving);
        if (uses & SHARE_RECEIVES_MESSAGE)
            schedule_receive(schedule, &team, member, block_of(&exchange->in, member));
    }
}

/* The others are under way, so it waits for memory. */
static NOINLINE int exchange_messages(SharedBuffer *shared, const Exchange *exchange, bool with_own)
{
    Schedule schedule;
    for (unsigned attempts = 0;; memory_wait(&attempts)) {
        share_start_messages(shared, &schedule);
        schedule.exact = exchange->exact;
        schedule.copies_too = with_own;
        build_messages(&schedule, shared, exchange);
        if (with_own)
            schedule_copy(&schedule, exchange->own_to, exchange->own_from);
        if (!schedule_seal(&schedule))
            break;
        schedule_clear(&schedule);
    }
    const int error = schedule_run_once(&schedule);
    for (int member = 0; member < shared->size; member++)
        if (shared->partners[member].uses & SHARE_RECEIVES_MESSAGE)
            share_wish(shared, block_of(&exchange->in, member).size);
    return error;
}

/* Trades the shares of the step, after its messages if it has any. */
static NOINLINE int conclude(SharedBuffer *shared, const Exchange *exchange, bool own_left, int error)
{
    unsigned uses = 0;
    shared_leave_slices(shared);
    for (int member = 0; member < shared->size; member++)
        uses |= shared->partners[member].uses;
    const int late = uses > SHARE_USED ? exchange_messages(shared, exchange, own_left)
                     : own_left        ? copy_own(exchange)
                                       : MPI_SUCCESS;
    for (int member = 0; member < shared->size; member++)
        share_trade(shared, member);
    shared->shares_used = false;
    return error ? error : late;
}

/* The own block is copied while the others are on their way: for a long one, that is once messages have
 * started. */
static ALWAYS_INLINE int run(SharedBuffer *shared, const Exchange *exchange, bool among_others)
{
    const Flow *out = &exchange->out, *in = &exchange->in;
    if (out->partner == MEMBER_ALL)
        send_to_all(shared, exchange);
    else if (out->partner != MEMBER_NONE)
        share_send(shared, out->partner, &out->block, in->partner == MEMBER_NONE ? PUT_EARLY : PUT_AS_WISHED);
    const bool own_left = exchange->own_from.size > eager_bytes_on_node();
    int error = own_left ? MPI_SUCCESS : copy_own(exchange);
    if (in->partner == MEMBER_ALL)
        shared_await_all_posts(shared);
    const int first = in->partner == MEMBER_ALL ? 0 : in->partner,
              end = in->partner == MEMBER_ALL ? shared->size : first + 1;
    for (int member = first; in->partner != MEMBER_NONE && member < end; member++) {
        const int failure =
            member == shared->me ? MPI_SUCCESS : receive_from(shared, exchange, member, among_others);
        error = error ? error : failure;
    }
    if (out->partner == MEMBER_NONE)
        shared_pass(shared);
    else
        shared_finish(shared);
    return UNLIKELY(shared->shares_used || own_left) ? conclude(shared, exchange, own_left, error) : error;
}

static ALWAYS_INLINE Flow one_block(int partner, const Blocks *blocks, int index)
{
    return (Flow){partner, NULL, blocks_at(blocks, index)};
}

static const Flow no_flow = {.partner = MEMBER_NONE};

int direct_gather(SharedBuffer *shared, const Collective *call)
{
    Exchange exchange = {.exact = call->receive.shape == BLOCKS_EVEN};
    if (call->root != shared->me)
        return run(shared,
                   &(Exchange){one_block(call->root, &call->send, 0), no_flow, .exact = exchange.exact},
                   false);
    exchange.out = no_flow;
    exchange.in = (Flow){MEMBER_ALL, &call->receive, {0}};
    if (!blocks_in_place(&call->send)) {
        exchange.own_from = blocks_at(&call->send, 0);
        exchange.own_to = blocks_at(&call->receive, shared->me);
    }
    return run(shared, &exchange, false);
}

int direct_scatter(SharedBuffer *shared, const Collective *call)
{
    Exchange exchange = {.exact = call->send.shape == BLOCKS_EVEN};
    if (call->root != shared->me)
        return run(shared,
                   &(Exchange){no_flow, one_block(call->root, &call->receive, 0), .exact = exchange.exact},
                   true);
    exchange.out = shared->size == 2 ? one_block(!shared->me, &call->send, !shared->me)
                                     : (Flow){MEMBER_ALL, &call->send, {0}};
    exchange.in = no_flow;
    if (!blocks_in_place(&call->receive)) {
        exchange.own_from = blocks_at(&call->send, shared->me);
        exchange.own_to = blocks_at(&call->receive, 0);
    }
    return run(shared, &exchange, true);
}

int direct_alltoall(SharedBuffer *shared, const Collective *call)
{
    const bool in_place = blocks_in_place(&call->send);
    Exchange exchange = {.out = {MEMBER_ALL, in_place ? &call->receive : &call->send, {0}},
                         .in = {MEMBER_ALL, &call->receive, {0}},
                         .in_place = in_place,
                         .exact = call->receive.shape == BLOCKS_EVEN};
    if (!in_place) {
        exchange.own_from = blocks_at(&call->send, shared->me);
        exchange.own_to = blocks_at(&call->receive, shared->me);
    }
    return run(shared, &exchange, true);
}

int direct_bcast_to_one(SharedBuffer *shared, const Collective *call)
{
    const Flow flow = one_block(!shared->me, &call->receive, 0);
    if (call->root == shared->me)
        return run(shared, &(Exchange){flow, no_flow, .exact = true}, false);
    return run(shared, &(Exchange){no_flow, flow, .exact = true}, false);
}

int direct_allgather_with_one(SharedBuffer *shared, const Collective *call)
{
    const int partner = !shared->me;
    const Buffer own = blocks_at(&call->receive, shared->me);
    Exchange exchange = {{partner, NULL, own}, one_block(partner, &call->receive, partner), .exact = true};
    if (!blocks_in_place(&call->send)) {
        exchange.out.block = exchange.own_from = blocks_at(&call->send, 0);
        exchange.own_to = own;
    }
    return run(shared, &exchange, false);
}
