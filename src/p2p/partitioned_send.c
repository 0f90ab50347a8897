/* Sends the partitions that are ready. Any thread may enter, and the helper thread too.
 *
 * A thread that marks small partitions in a burst holds them until their part is complete, so that they
 * travel as one piece. What is held leaves at the next poll of the request's endpoint, or with the helper
 * thread's timer if the program makes no further call. */
#include "endpoints/base/clock.h"
#include "endpoints/helper.h"
#include "endpoints/progress/helper_signal.h"
#include "src/comm/comm.h"
#include "src/p2p/partitioned_request.h"

enum { BURST_NANOSECONDS = 2000, MARKS_BETWEEN_CLOCKS = 16 };

/* The requests that have held partitions at some time. Its lock is taken before a part's. */
static struct {
    OWN_LINE Lock lock;
    List requests;
} holders;

static bool is_busy_locked(const Part *part)
{
    return part->sent && !operation_done(&part->transfer.operation);
}

static void signal_if_watched_locked(Part *part)
{
    if (part->watched && !part->tended && part->sent == part->all) {
        part->watched = false;
        operation_finish(&part->whole->signal, RESULT_OK);
    }
}

/* A joined message whose payload was withheld would need this process to go on, and would keep the rest of
 * its part waiting. So only the last of a round waits for a receiver that is behind, and that with its
 * payload sent. */
static unsigned flags_of(const Part *part, uint64_t ready)
{
    if (part->whole->plan.per_part == 1)
        return SEND_STARTED;
    return SEND_STARTED | (ready == part->all ? SEND_WITH_PAYLOAD : SEND_DESPITE_BACKLOG);
}

/* For a part that is not busy. */
static Result send_locked(Part *part, uint64_t ready)
{
    Partitioned *self = part->whole;
    const Comm *comm = atomic_load_explicit(&self->request->comm, memory_order_relaxed);
    part->carried = ready & ~part->sent;
    operation_start_for(&part->transfer.operation, partitioned_operation(self));
    const Result result = transfer_send(&part->transfer, &self->context, comm_peer(comm, self->rank), 0,
                                        (int)(part - self->parts), part_buffer(part), flags_of(part, ready));
    if (result == RESULT_OK)
        part->sent = ready;
    else
        operation_set_done(&part->transfer.operation);
    return result;
}

/* Nobody is there to report to, so the request fails with any error but a lack of memory. */
static void send_held_locked(Part *part)
{
    if (part->ready == part->sent || is_busy_locked(part))
        return;
    const Result result = send_locked(part, part->ready);
    if (result != RESULT_OK && result != RESULT_NO_MEMORY) {
        part->transfer.operation.result = (uint8_t)result;
        part->sent = part->ready;
    }
}

static Advance tend(Operation *operation)
{
    Part *part = CONTAINER_OF(operation, Part, tender);
    lock_acquire(&part->lock, LOCK_OUTER);
    send_held_locked(part);
    const Advance advance = part->ready == part->sent ? ADVANCE_FINISHED
                            : is_busy_locked(part)    ? ADVANCE_IDLE
                                                      : ADVANCE_BUSY;
    atomic_store_explicit(&part->tended, advance != ADVANCE_FINISHED, memory_order_relaxed);
    signal_if_watched_locked(part);
    lock_release(&part->lock);
    return advance;
}

/* The helper thread sends as the request's endpoint, having none of its own. */
static bool send_all_held(void)
{
    bool found = false;
    lock_acquire(&holders.lock, LOCK_OUTER);
    for (ListLink *link = holders.requests.first; link; link = link->next) {
        Partitioned *self = CONTAINER_OF(link, Partitioned, link);
        if (!self->held || !atomic_exchange(&self->held, false))
            continue;
        found = true;
        for (Part *part = self->parts; part < self->parts + self->part_count; part++) {
            if (!part->tended)
                continue;
            lock_acquire(&part->lock, LOCK_OUTER);
            if (part->ready != part->sent) {
                const unsigned own = thread_endpoint;
                thread_endpoint = part->tender.topic;
                send_held_locked(part);
                thread_endpoint = own;
            }
            lock_release(&part->lock);
        }
    }
    lock_release(&holders.lock);
    return found;
}

static COLD bool enlist_helper(Partitioned *self)
{
    if (!helper_runs())
        return false;
    helper_set_chore(send_all_held);
    lock_acquire(&holders.lock, LOCK_OUTER);
    if (!self->helped)
        list_push(&holders.requests, &self->link);
    self->helped = true;
    lock_release(&holders.lock);
    return true;
}

void parts_forget(Partitioned *self)
{
    if (!self->helped)
        return;
    lock_acquire(&holders.lock, LOCK_OUTER);
    list_remove(&self->link);
    lock_release(&holders.lock);
}

bool parts_may_hold(Partitioned *self)
{
    static THREAD_LOCAL uint64_t timed_at;
    static THREAD_LOCAL uint8_t marks;
    static THREAD_LOCAL bool in_burst;
    if (self->plan.per_part == 1)
        return false;
    if (++marks == MARKS_BETWEEN_CLOCKS || !in_burst) {
        const uint64_t now = clock_nanoseconds();
        in_burst = now - timed_at < (uint64_t)marks * BURST_NANOSECONDS;
        timed_at = now;
        marks = 0;
    }
    return in_burst && (LIKELY(self->helped) || enlist_helper(self));
}

/* The helper thread clears `held` before it looks at the parts, so it finds either this one's or the flag. */
static void hold_locked(Part *part)
{
    Partitioned *self = part->whole;
    if (!atomic_load_explicit(&part->tended, memory_order_relaxed))
        part_start_tending(part, tend);
    if (!self->held) {
        self->held = true;
        helper_remind();
    }
}

static ALWAYS_INLINE uint64_t claim_locked(Part *part, uint64_t mask)
{
    const uint64_t taken = part->claimed & mask;
    part->claimed |= taken ? 0 : mask;
    return taken;
}

uint64_t part_claim(Part *part, uint64_t mask)
{
    lock_acquire(&part->lock, LOCK_OUTER);
    const uint64_t taken = claim_locked(part, mask);
    lock_release(&part->lock);
    return taken;
}

void part_unclaim(Part *part, uint64_t mask)
{
    lock_acquire(&part->lock, LOCK_OUTER);
    part->claimed &= ~mask;
    lock_release(&part->lock);
}

static NOINLINE Result send_now_locked(Part *part, uint64_t mask)
{
    const Result result = send_locked(part, part->ready | mask);
    if (result == RESULT_OK)
        part->ready |= mask;
    else
        part->claimed &= ~mask;
    signal_if_watched_locked(part);
    return result;
}

Result part_make_ready(Part *part, uint64_t mask, bool hold, uint64_t *taken)
{
    Result result = RESULT_OK;
    lock_acquire(&part->lock, LOCK_OUTER);
    if (taken && UNLIKELY(*taken = claim_locked(part, mask))) {
        result = RESULT_FAILED;
    } else if ((!hold || (part->ready | mask) == part->all) && !is_busy_locked(part)) {
        result = send_now_locked(part, mask);
    } else {
        part->ready |= mask;
        hold_locked(part);
    }
    lock_release(&part->lock);
    return result;
}

bool part_finish_sending(Part *part)
{
    lock_acquire(&part->lock, LOCK_OUTER);
    part->watched = part->tended || part->sent != part->all;
    const bool over = !part->watched && !is_busy_locked(part);
    if (part->watched)
        operation_start_for(&part->whole->signal, partitioned_operation(part->whole));
    if (over)
        part->ready = part->sent = 0;
    lock_release(&part->lock);
    return over;
}
