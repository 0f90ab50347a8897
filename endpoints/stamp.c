#include "endpoints/stamp.h"

#include "endpoints/base/memory.h"

/* A context's counters of dense stamps, by peer. */
typedef struct Numbering {
    Lock lock;
    Map counters;
} Numbering;

static bool clock_can_tie;

void stamp_start(void)
{
    uint64_t before = clock_nanoseconds();
    for (int i = 0; i < 64; i++) {
        const uint64_t now = clock_nanoseconds();
        clock_can_tie |= now == before;
        before = now;
    }
}

NOINLINE uint64_t stamp_shared(Context *context)
{
    const void *sender = atomic_load_explicit(&context->sole_sender, memory_order_relaxed);
    if (UNLIKELY(sender != SENDERS_MANY)) {
        if (!sender && atomic_compare_exchange_strong(&context->sole_sender, &sender, &thread_token))
            return ++context->sent;
        atomic_store(&context->sole_sender, SENDERS_MANY);
    }
    const uint64_t now = clock_nanoseconds();
    while (UNLIKELY(clock_can_tie) && clock_nanoseconds() == now)
        cpu_relax();
    return STAMP_CLOCK | now;
}

static Numbering *numbering_of(Context *context)
{
    Numbering *numbering = atomic_load(&context->numbers), *first = NULL;
    if (numbering || !(numbering = memory_lines(sizeof *numbering)))
        return numbering;
    if (atomic_compare_exchange_strong(&context->numbers, &first, numbering))
        return numbering;
    free(numbering);
    return first;
}

static _Atomic uint64_t *counter_for(Numbering *numbering, int peer)
{
    lock_acquire(&numbering->lock, LOCK_LEAF);
    void *counter = map_find(&numbering->counters, (uint64_t)peer);
    if (!counter && (counter = memory_lines(sizeof(uint64_t))) &&
        !map_put(&numbering->counters, (uint64_t)peer, counter)) {
        free(counter);
        counter = NULL;
    }
    lock_release(&numbering->lock);
    return counter;
}

bool stamp_prepare_locked(Context *context, Channel *channel)
{
    if (!channel->net || !stamp_needed(context, channel->peer))
        return true;
    /* Ids are never reused, so a counter that went with its context is never looked at again. */
    if (channel->number && channel->numbered_context == context->id)
        return true;
    Numbering *numbering = numbering_of(context);
    channel->number = numbering ? counter_for(numbering, channel->peer->number) : NULL;
    channel->numbered_context = context->id;
    return channel->number != NULL;
}

uint64_t stamp_take_locked(Context *context, Channel *channel)
{
    if (!channel->net)
        return stamp_local(context, channel->peer);
    if (!stamp_needed(context, channel->peer))
        return 0;
    return STAMP_DENSE | (atomic_fetch_add_explicit(channel->number, 1, memory_order_relaxed) + 1);
}

void stamp_forget(Context *context)
{
    Numbering *numbering = atomic_exchange(&context->numbers, NULL);
    if (!numbering)
        return;
    for (uint32_t i = 0; i < numbering->counters.capacity; i++)
        free(numbering->counters.slots[i].value);
    map_clear(&numbering->counters);
    free(numbering);
}
