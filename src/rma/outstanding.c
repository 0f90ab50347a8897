/* A bit for each rank, which flushes read without a lock. Whoever removes a target clears its flag and then
 * looks for work, and whoever adds work then looks at the flag, so one of them keeps the bit set. */
#include "src/rma/outstanding.h"

#include "src/rma/stream.h"

static void set_bit_locked(const Target *target, bool set)
{
    _Atomic uint64_t *word = &target->win->outstanding[target->rank / OUTSTANDING_PER_WORD];
    const uint64_t bit = (uint64_t)1 << target->rank % OUTSTANDING_PER_WORD;
    *word = set ? *word | bit : *word & ~bit;
}

void outstanding_add(Target *target)
{
    lock_acquire(&target->win->making, LOCK_LEAF);
    set_bit_locked(target, true);
    target->outstanding = true;
    lock_release(&target->win->making);
}

Target *outstanding_from(const Win *win, int rank)
{
    uint64_t wanted = UINT64_MAX << rank % OUTSTANDING_PER_WORD;
    for (size_t i = (size_t)rank / OUTSTANDING_PER_WORD; i < outstanding_words(win);
         i++, wanted = UINT64_MAX) {
        const uint64_t bits = win->outstanding[i] & wanted;
        if (bits)
            return win->targets[i * OUTSTANDING_PER_WORD + (size_t)__builtin_ctzll(bits)];
    }
    return NULL;
}

bool target_is_idle(const Target *target)
{
    for (const Stream *stream = target->all_streams; stream; stream = stream_next(stream))
        if (!stream_is_idle(stream))
            return false;
    return !target->native || net_rma_is_idle(target->native);
}

void outstanding_remove_if_idle(Target *target)
{
    lock_acquire(&target->win->making, LOCK_LEAF);
    if (atomic_exchange(&target->outstanding, false)) {
        if (target_is_idle(target))
            set_bit_locked(target, false);
        else
            target->outstanding = true;
    }
    lock_release(&target->win->making);
}
