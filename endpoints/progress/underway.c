#include "endpoints/progress/underway.h"

#include "endpoints/progress/poll.h"

Underway underway[ENDPOINTS_MAX];
THREAD_LOCAL unsigned underway_steps;

bool underway_any(unsigned endpoint)
{
    const Underway *here = &underway[endpoint];
    return here->transfers || here->parked || here->awaited || operations_can_advance(endpoint);
}

/* The helper thread clears its flag before it reads the counts, so it finds this one or is nudged. */
void underway_await(unsigned endpoint)
{
    if (underway[endpoint].awaited++ == 0 && !helper_signal.awaiting)
        helper_nudge();
}

void underway_stop_awaiting(unsigned endpoint)
{
    underway[endpoint].awaited--;
}

void underway_hand_over(unsigned endpoint)
{
    poll_note_leaving(endpoint);
    if (!doorbells[endpoint].helper_listens || !doorbell_is_armed(&doorbells[endpoint]))
        helper_kick();
}

void underway_note_carrier(unsigned endpoint, unsigned carrier)
{
    _Atomic uint64_t *word = &underway[endpoint].carriers[carrier / 64];
    const uint64_t bit = (uint64_t)1 << carrier % 64;
    if (carrier != endpoint && !(*word & bit))
        *word |= bit;
}
