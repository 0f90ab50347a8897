/* When the helper thread steps in. Its work may take a core from the program, so it needs a cause:
 *
 *   a peer waits        it has raised an alert; or there is a network, whose peers' waits cannot be seen; or
 *                       nobody has attended for STRAND_HELP_MILLISECONDS, and a peer may wait through a third
 *   a core is idle
 *   the program waits   for a callback or a descriptor
 *
 * It finds by a timer that a thread has left, since a call that told it would have to be a system call. The
 * timer is fast while that has lately been of use, and stops when nothing is under way. Only for the last
 * cause does it listen to doorbells, which makes every sender pay for a wake-up. */
#include "endpoints/assist.h"

#include "endpoints/base/clock.h"
#include "endpoints/base/settings.h"
#include "endpoints/progress/counters.h"
#include "endpoints/progress/underway.h"
#include "endpoints/transport/shm/alert.h"

/* In nanoseconds. */
enum {
    STALLED_TICK_MOST = 50000000,
    LINGER = 100000000, /* the timer outlasts the work by so much, so that more work needs no kick */
    SPIN = 50000,       /* a peer answers a fragment within this */
    ALERT_LASTS = 10000000,
    HOLD_LEAST = 500000,
    HOLD_MOST = 16000000
};

/* One look at all endpoints. */
typedef struct {
    unsigned count;
    bool underway, transfers, awaited;
    bool stalled, overdue;     /* something is under way where nobody attends; and has been for long */
    bool attended, unattended; /* some endpoint is */
    bool leaving;              /* an attended one's thread may have left since its last poll */
} Survey;

/* What a round of polls has found. */
typedef struct {
    unsigned outcome;
    bool unfenced, laggards;
} Round;

void assist_note_kick(Assist *assist, uint64_t now)
{
    assist->underway_at = assist->stirred_at = now;
}

/* Alerts that have been of no use are heard ever more seldom. Returns whether a new one has woken the thread.
 */
static bool hear_alerts(Assist *assist, uint64_t now)
{
    const unsigned done = now >= assist->held_until ? assist->held : 0;
    const unsigned raised = shm_alerts_raised(), fresh = raised & ~assist->held;
    shm_alerts_lower(done | (raised & (ALERT_DOORBELL | ALERT_HINT)));
    assist->held &= ~done;
    /* A hint from before the work began is probably of a wait that is over. If not, it will come again. */
    if (fresh & ALERT_WAITING || (fresh & ALERT_HINT && assist->was_underway))
        assist->waited_for_until = now + ALERT_LASTS;
    if (!(fresh & (ALERT_WAITING | ALERT_LAGGING)))
        return false;
    assist->offered_until = now + ALERT_LASTS;
    assist->held |= fresh & (ALERT_WAITING | ALERT_LAGGING);
    const bool again = now < assist->held_until + LINGER;
    assist->hold = size_max(HOLD_LEAST, again ? size_min(2 * assist->hold, HOLD_MOST) : 0);
    assist->held_until = now + assist->hold;
    return true;
}

/* Keeps `*since` at the time from which a condition has held, or 0. Returns whether patience is over. */
static bool has_lasted(uint64_t *since, bool holds, uint64_t now)
{
    *since = !holds ? 0 : *since ? *since : now;
    return holds && now - *since >= (uint64_t)setting_help_milliseconds * 1000000;
}

/* A thread that tests only now and then, or has other traffic, is never idle for long enough to ask for help
 * by itself, and never away for long enough that this thread would. */
static void prompt_asking(Assist *assist, unsigned endpoint, uint64_t now)
{
    uint64_t *since = &assist->endpoints[endpoint].unasked_since;
    if (has_lasted(since, underway[endpoint].transfers > 0, now)) {
        poll_request_asking(endpoint);
        *since = now;
    }
}

static void survey_endpoint(Assist *assist, unsigned endpoint, uint64_t now, Survey *survey)
{
    const bool polled = endpoint_is_attended(endpoint, &assist->endpoints[endpoint].seen, now);
    const bool occupied = endpoint_is_occupied(endpoint), any = underway_any(endpoint);
    const bool unattended = assist->endpoints[endpoint].unattended = !polled && !occupied;
    survey->underway |= any;
    survey->transfers |= underway[endpoint].transfers > 0;
    survey->awaited |= underway[endpoint].awaited > 0;
    survey->stalled |= any && unattended;
    survey->overdue |= has_lasted(&assist->endpoints[endpoint].stalled_since, any && unattended, now);
    survey->attended |= !unattended;
    survey->unattended |= unattended;
    survey->leaving |= polled && !occupied;
    if (any && polled)
        assist->stirred_at = now;
}

static Survey take_survey(Assist *assist, uint64_t now)
{
    Survey survey = {.count = endpoint_count};
    for (unsigned endpoint = 0; endpoint < survey.count; endpoint++) {
        survey_endpoint(assist, endpoint, now, &survey);
        prompt_asking(assist, endpoint, now);
    }
    assist->was_underway = survey.underway;
    if (survey.underway)
        assist->underway_at = now;
    return survey;
}

/* Returns the doorbell's state if it is fenced, and otherwise 0. */
static uint32_t listen_to(Topic topic, Round *round)
{
    if (!doorbells[topic].helper_listens)
        doorbells[topic].helper_listens = true;
    const uint32_t state = doorbell_arm(topic);
    round->unfenced |= doorbell_stage(state) < DOORBELL_FENCED;
    return doorbell_stage(state) < DOORBELL_FENCED ? 0 : state;
}

/* A packet may arrive at any endpoint, so all that are unattended are polled. */
static Round poll_unattended(Assist *assist, const Survey *survey)
{
    Round round = {0};
    if (survey->awaited && endpoint_limit > 1) {
        listen_to(TOPIC_NEW_ENDPOINT, &round);
        round.outcome = endpoint_count == survey->count ? POLL_IDLE : POLL_BUSY;
    }
    for (unsigned endpoint = 0; endpoint < survey->count; endpoint++) {
        if (!assist->endpoints[endpoint].unattended)
            continue;
        const uint32_t state = survey->awaited ? listen_to((Topic)endpoint, &round) : 0;
        if (state && state == assist->endpoints[endpoint].quiet_state)
            continue;
        underway[endpoint].helped = true;
        const unsigned outcome = poll_as_guest(endpoint);
        underway[endpoint].helped = false;
        assist->endpoints[endpoint].quiet_state = outcome == POLL_IDLE ? state : 0;
        round.outcome |= outcome;
        if (outcome & POLL_WORKED)
            endpoint_count_event(endpoint, COUNTER_HELPED);
    }
    return round;
}

static Round step_in(Assist *assist, const Survey *survey, bool waiting, uint64_t now)
{
    if (!lock_needed())
        lock_enable();
    const unsigned steps = underway_steps;
    Round round = poll_unattended(assist, survey);
    if (round.outcome & POLL_WORKED && (survey->underway || underway_steps != steps)) {
        assist->useful_at = assist->held_until = clock_nanoseconds();
        assist->hold = 0;
    }
    if (!(round.outcome & POLL_WORKED) && survey->transfers && !poll_network() &&
        now - assist->useful_at < SPIN)
        round.outcome |= POLL_WORKED;
    for (unsigned endpoint = 0; endpoint < survey->count && !(round.outcome & POLL_WORKED); endpoint++)
        if (assist->endpoints[endpoint].stalled_since)
            round.laggards |= progress_ask_for_help(endpoint, waiting);
    return round;
}

/* As a waiting thread does, it first sleeps a little, which needs no heavy fence if a packet comes. */
static uint64_t time_to_fence(Assist *assist, bool unfenced, uint64_t now)
{
    assist->unfenced_since = !unfenced ? 0 : assist->unfenced_since ? assist->unfenced_since : now;
    if (!unfenced)
        return UINT64_MAX;
    return now - assist->unfenced_since < HELPER_TICK_SHORT ? HELPER_TICK_SHORT : doorbells_fence_if_due(now);
}

static uint64_t time_to_tick(const Assist *assist, const Survey *survey, const Round *round, uint64_t now)
{
    if (!survey->underway)
        return now - assist->underway_at < LINGER ? helper_tick(now - assist->useful_at, HELPER_TICK_LONG)
                                                  : UINT64_MAX;
    const bool listening = survey->awaited && !survey->attended;
    if (listening && round->outcome == POLL_IDLE && !round->laggards)
        return UINT64_MAX;
    const uint64_t most =
        survey->awaited && survey->attended
            ? HELPER_TICK_LONG
            : size_max(HELPER_TICK_LONG, helper_tick(now - assist->stirred_at, STALLED_TICK_MOST));
    return helper_tick(now - assist->useful_at, most);
}

static bool has_idle_core(Assist *assist, uint64_t now)
{
    return idle_core_exists(&assist->idle_core, endpoints_config.cores, now);
}

uint64_t assist_serve(Assist *assist, uint64_t now)
{
    const bool alerted = hear_alerts(assist, now);
    const Survey survey = take_survey(assist, now);
    if (survey.awaited != helper_signal.awaiting) {
        helper_signal.awaiting = survey.awaited;
        if (!survey.awaited)
            return 0;
    }
    /* Stepping in turns locks on for good, so an alert alone is no reason to. */
    const bool offered = now < assist->offered_until && survey.unattended;
    const bool waiting = survey.awaited || survey.overdue || now < assist->waited_for_until || poll_network();
    const bool work = survey.stalled || survey.awaited || offered;
    const Round round =
        work && (waiting || has_idle_core(assist, now)) ? step_in(assist, &survey, waiting, now) : (Round){0};
    const uint64_t to_fence = time_to_fence(assist, round.unfenced && !(round.outcome & POLL_WORKED), now);
    if (round.outcome & POLL_WORKED)
        return 0;
    /* It takes two looks to see that a thread has stopped polling. */
    assist->looked_again = survey.leaving && (alerted || (survey.underway && !assist->looked_again)) &&
                           (waiting || has_idle_core(assist, now));
    const uint64_t to_tick =
        assist->looked_again ? HELPER_TICK_LEAST : time_to_tick(assist, &survey, &round, now);
    const uint64_t to_lower =
        assist->held ? assist->held_until - size_min(now, assist->held_until) : UINT64_MAX;
    return size_min(size_min(to_tick, to_fence), to_lower);
}
