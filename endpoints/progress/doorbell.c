/* Any thread may enter, with any locks held. */
#include "endpoints/progress/doorbell.h"

#include "endpoints/base/config.h"
#include "endpoints/progress/helper_signal.h"

enum {
    ARMING = DOORBELL_STAGE_MASK + 1,
    FENCE_NANOSECONDS = 10000000,    /* at least, between a process's fences; at most, of an unfenced sleep */
    HOST_FENCE_NANOSECONDS = 1000000 /* on average between those of all the host's ranks */
};

static Doorbell private_doorbells[TOPICS];
Doorbell *doorbells = private_doorbells;

HeavyFences heavy_fences;

static _Atomic bool ever_armed[TOPICS]; /* so that a fence touches no page in vain */

static bool change_stage(Doorbell *doorbell, uint32_t state, DoorbellStage stage)
{
    return atomic_compare_exchange_strong(&doorbell->state, &state, state - doorbell_stage(state) + stage);
}

bool doorbell_ring(Doorbell *all, Topic topic)
{
    Doorbell *doorbell = &all[topic];
    if (doorbell_stage(atomic_fetch_and(&doorbell->state, ~(uint32_t)DOORBELL_STAGE_MASK)) == DOORBELL_IDLE)
        return false;
    for (unsigned word = 0; word < COUNT_OF(doorbell->subscribers); word++) {
        if (!atomic_load(&doorbell->subscribers[word]))
            continue;
        for (uint64_t left = atomic_exchange(&doorbell->subscribers[word], 0); left; left &= left - 1)
            park_wake(&all[64 * word + (unsigned)__builtin_ctzll(left)].futex);
    }
    if (!doorbell->helper_listens || !atomic_exchange(&doorbell->helper_listens, false))
        return false;
    if (all == doorbells)
        helper_kick();
    return all != doorbells;
}

void progress_wake_all(void)
{
    for (unsigned endpoint = 0; endpoint < endpoint_count; endpoint++)
        park_wake(&doorbells[endpoint].futex);
}

void doorbell_subscribe(Topic topic, unsigned endpoint)
{
    _Atomic uint64_t *word = &doorbells[topic].subscribers[endpoint / 64];
    const uint64_t bit = (uint64_t)1 << endpoint % 64;
    if (!(atomic_load(word) & bit))
        atomic_fetch_or(word, bit);
}

uint32_t doorbell_arm(Topic topic)
{
    if (!ever_armed[topic])
        ever_armed[topic] = true;
    const DoorbellStage stage = park_asymmetric ? DOORBELL_ARMED : DOORBELL_FENCED;
    uint32_t state = atomic_load(&doorbells[topic].state);
    while (doorbell_stage(state) == DOORBELL_IDLE) {
        if (!atomic_compare_exchange_weak(&doorbells[topic].state, &state, state + ARMING + stage))
            continue;
        /* Without heavy fences this pairs with the waker's full one. Only on x86 would the exchange do. */
        park_light_fence(park_asymmetric);
        return state + ARMING + stage;
    }
    return state;
}

void doorbell_note_quiet(unsigned endpoint, uint32_t state)
{
    change_stage(&doorbells[endpoint], state, DOORBELL_QUIET);
}

static void change_all(DoorbellStage from, DoorbellStage to)
{
    for (unsigned topic = 0; topic < TOPICS; topic++) {
        const uint32_t state = ever_armed[topic] ? atomic_load(&doorbells[topic].state) : DOORBELL_IDLE;
        if (doorbell_stage(state) == from)
            change_stage(&doorbells[topic], state, to);
    }
}

uint64_t doorbells_fence_if_due(uint64_t now)
{
    uint64_t due = atomic_load(&heavy_fences.due);
    if (now < due || !atomic_compare_exchange_strong(&heavy_fences.due, &due, UINT64_MAX))
        return due > now ? size_min(due - now, FENCE_NANOSECONDS) : FENCE_NANOSECONDS;
    heavy_fences.begun++;
    change_all(DOORBELL_ARMED, DOORBELL_FENCING);
    park_heavy_fence();
    change_all(DOORBELL_FENCING, DOORBELL_FENCED);
    heavy_fences.finished++;
    heavy_fences.due =
        now + size_max(FENCE_NANOSECONDS, (size_t)endpoints_config.local_size * HOST_FENCE_NANOSECONDS);
    return 0;
}
