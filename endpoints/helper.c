/* The helper thread. It serves the endpoints that nobody polls, and otherwise keeps off the cores. The
 * network and urgent packets are served at once, and assist.c decides on the rest. Locks stay off until it
 * first has work.
 *
 * It waits on the descriptors of unattended workers only: one that a thread is polling would wake it for
 * every message. While a worker is attended, has work queued or lacks a descriptor, it ticks instead. With
 * none of these it sleeps until a descriptor, a kick or the watch on lost peers wakes it. */
#include "endpoints/helper.h"

#include "endpoints/assist.h"
#include "endpoints/base/clock.h"
#include "endpoints/base/settings.h"
#include "endpoints/base/thread.h"
#include "endpoints/base/ulimits.h"
#include "endpoints/transport/net/service.h"
#include "endpoints/transport/shm/alert.h"
#include "endpoints/transport/shm/shm.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { TIMER_SLACK = 10000 };

/* Each tick takes a core from a polling thread, so short ones go on only this long after a nudge. */
enum { SHORT_TICKS_NANOSECONDS = 100000000 };

/* After a chore has had work, the timer goes on for this long, so that more work needs no kick. */
enum { CHORE_NANOSECONDS = 100000000 };

enum { STACK_BYTES = 2 << 20 };

enum { WATCH_KICK, WATCH_ALERT, WATCH_FIXED };

typedef struct {
    struct pollfd watched[WATCH_FIXED + WORKERS_MAX];
    unsigned count;
    uint64_t tick;      /* the longest that this sleep may last, or UINT64_MAX */
    uint64_t worked_at; /* when there was last something to do */
    uint64_t nudged_at;
    uint64_t chore_due, chore_until;
    uint64_t flush_at; /* attended workers' batches are left alone until then */
    HelperSleep announced;
    bool just_announced;
    bool owed[ENDPOINTS_MAX]; /* it may hold an urgent packet */
    bool owing;
    uint32_t ring_moves;
    Observation seen[ENDPOINTS_MAX];
    Assist assist;
} Plan;

static pthread_mutex_t life_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_t thread;
static _Atomic bool running;
static HelperChore *_Atomic chore;

void helper_set_chore(HelperChore *function)
{
    if (!lock_needed())
        lock_enable();
    chore = function;
}

static void tick_within(Plan *plan, uint64_t now, uint64_t most)
{
    plan->tick = size_min(plan->tick, helper_tick(now - plan->worked_at, most));
}

/* A sleeping thread hears of a worker without a descriptor only by ticks. Those are short, unless there are
 * so many workers that polling them, which last took `round`, would fill a core. */
static void watch_workers(Plan *plan, WorkerSet set, uint64_t now, uint64_t round)
{
    const uint64_t for_sleepers =
        size_min(size_max(round * HELPER_TICK_SHARE, HELPER_TICK_SHORT), HELPER_TICK_LONG);
    for (; set; set &= set - 1) {
        bool soon;
        const int descriptor = net_prepare_sleep((unsigned)__builtin_ctzll(set), &soon);
        if (descriptor >= 0)
            plan->watched[plan->count++] = (struct pollfd){.fd = descriptor, .events = POLLIN};
        if (descriptor == DRIVER_READY)
            plan->tick = 0;
        else if (soon || descriptor < 0)
            tick_within(plan, now,
                        soon                      ? HELPER_TICK_SHORT
                        : progress_has_sleepers() ? for_sleepers
                                                  : HELPER_TICK_LONG);
    }
}

/* Polls the endpoints that need it and that no other thread has polled since the last call, without driving
 * their operations. Sets `*attended` to the workers that others poll, and `*owing` if such an endpoint is
 * still owed a poll, since its thread may have left just before the packet came. Returns whether anything
 * happened. */
static bool poll_unattended(Plan *plan, WorkerSet open, uint64_t now, WorkerSet *attended, bool *owing)
{
    const unsigned count = endpoint_count;
    bool polled[ENDPOINTS_MAX], worked = false;
    for (unsigned endpoint = 0; endpoint < count; endpoint++) {
        const WorkerSet worker = open & (WorkerSet)1 << net_worker_of(endpoint);
        polled[endpoint] =
            (worker || plan->owed[endpoint]) && endpoint_is_attended(endpoint, &plan->seen[endpoint], now);
        *attended |= polled[endpoint] ? worker : 0;
    }
    for (unsigned endpoint = 0; endpoint < size_max(count, WORKERS_MAX); endpoint++) {
        const WorkerSet worker = endpoint < WORKERS_MAX ? open & ~*attended & (WorkerSet)1 << endpoint : 0;
        const bool owed = endpoint < count && plan->owed[endpoint];
        const unsigned outcome = worker || (owed && !polled[endpoint]) ? progress_drain(endpoint)
                                 : owed                                ? POLL_BUSY
                                                                       : POLL_IDLE;
        worked |= outcome & POLL_WORKED;
        *attended |= outcome == POLL_BUSY ? worker : 0;
        *owing |= plan->owed[endpoint] = owed && outcome != POLL_IDLE;
    }
    return worked;
}

static void owe_all(Plan *plan)
{
    memset(plan->owed, true, sizeof plan->owed);
    plan->owing = true;
}

/* Returns whether the timer has to go on for it. */
static bool do_chore(Plan *plan, uint64_t now)
{
    HelperChore *function = chore;
    if (function && (now >= plan->chore_due || now >= plan->chore_until) && function()) {
        plan->chore_due = now + HELPER_TICK_SHORT;
        plan->chore_until = now + CHORE_NANOSECONDS;
    }
    return now < plan->chore_until;
}

static void hear_urgent_alert(Plan *plan)
{
    if (!(shm_alerts_raised() & ALERT_URGENT))
        return;
    shm_alerts_lower(ALERT_URGENT);
    if (!lock_needed())
        lock_enable();
    owe_all(plan);
    plan->worked_at = clock_nanoseconds();
}

/* Returns whether anything happened. */
static bool serve_packets(Plan *plan, WorkerSet open, uint64_t now, WorkerSet *attended)
{
    bool owing = false;
    hear_urgent_alert(plan);
    const bool worked = (open || plan->owing) && poll_unattended(plan, open, now, attended, &owing);
    const uint32_t ring_moves = shm_ring_moves();
    if (plan->owing && ring_moves != plan->ring_moves) { /* perhaps to an endpoint that has had its poll */
        owe_all(plan);
        owing = true;
    }
    plan->owing = owing;
    plan->ring_moves = ring_moves;
    return worked;
}

/* Serves once. Returns whether it is time to sleep, as `plan` then says. */
static bool serve(Plan *plan)
{
    const WorkerSet open = atomic_load(&net_open_workers);
    WorkerSet attended = 0;
    helper_kicked_itself = false;
    const uint64_t began = clock_nanoseconds();
    const bool worked = serve_packets(plan, open, began, &attended);
    const uint64_t now = clock_nanoseconds();
    const uint64_t assist_within = assist_serve(&plan->assist, now);
    if (worked) {
        plan->worked_at = now;
        return false;
    }
    const bool owing = do_chore(plan, now) || plan->owing;
    plan->count = WATCH_FIXED;
    plan->tick = UINT64_MAX;
    const HelperSleep before = atomic_load(&helper_signal.sleep);
    const bool flush_due = now >= plan->flush_at;
    if (!flush_due && attended)
        tick_within(plan, now, HELPER_TICK_SHORT);
    if ((flush_due && net_flush_batches(attended)) || before < plan->announced)
        plan->nudged_at = now;
    if (attended || owing)
        tick_within(plan, now,
                    now - plan->nudged_at < SHORT_TICKS_NANOSECONDS ? HELPER_TICK_SHORT : HELPER_TICK_LONG);
    watch_workers(plan, open & ~attended, now, now - began);

    plan->announced = plan->tick <= HELPER_TICK_SHORT                          ? HELPER_SLEEP_SHORT
                      : attended || owing || assist_within <= HELPER_TICK_LONG ? HELPER_SLEEP_LONG
                                                                               : HELPER_SLEEP_DEEP;
    if (plan->announced != before)
        atomic_store(&helper_signal.sleep, plan->announced);
    if (plan->announced > before) {
        plan->just_announced = true;
        return false;
    }
    /* A transfer is counted with no fence before its helper_remind, so it may show only after a tick. */
    plan->tick = size_min(plan->tick,
                          plan->just_announced ? size_min(assist_within, HELPER_TICK_LONG) : assist_within);
    plan->just_announced = false;
    if (flush_due)
        plan->flush_at = now + (uint64_t)setting_sweep_microseconds * 1000;
    const uint64_t next_watch = poll_network() ? net_watch(now) : UINT64_MAX;
    if (next_watch != UINT64_MAX)
        plan->tick = size_min(plan->tick, next_watch - now);
    return assist_within && !helper_kicked_itself;
}

static void sleep_by(Plan *plan)
{
    const struct timespec limit = {(time_t)(plan->tick / 1000000000), (long)(plan->tick % 1000000000)};
    if (ppoll(plan->watched, plan->count, plan->tick == UINT64_MAX ? NULL : &limit, NULL) <= 0)
        return;
    if (plan->watched[WATCH_KICK].revents) {
        eventfd_t kicks;
        eventfd_read(plan->watched[WATCH_KICK].fd, &kicks);
        plan->worked_at = clock_nanoseconds();
        assist_note_kick(&plan->assist, plan->worked_at);
    }
    if (plan->watched[WATCH_ALERT].revents)
        shm_alert_empty_descriptor();
}

static void *helper_main(UNUSED void *argument)
{
    thread_is_helper = true;
    prctl(PR_SET_TIMERSLACK, TIMER_SLACK);
    Plan plan = {.worked_at = clock_nanoseconds()};
    plan.watched[WATCH_KICK] =
        (struct pollfd){.fd = atomic_load(&helper_signal.descriptor), .events = POLLIN};
    plan.watched[WATCH_ALERT] = (struct pollfd){.fd = shm_alert_descriptor(), .events = POLLIN};
    while (atomic_load(&running)) {
        if (serve(&plan))
            sleep_by(&plan);
    }
    return NULL;
}

static Result start_thread(void)
{
    if (atomic_load(&helper_signal.descriptor) <
        0) /* it is never closed, since any thread may be about to kick */
        atomic_store(&helper_signal.descriptor, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (atomic_load(&helper_signal.descriptor) < 0)
        return result_fail("the helper thread cannot be started: %s", ulimit_strerror(errno));
    atomic_store(&running, true);
    const int error = thread_start(&thread, THREAD_PREFIX "helper", helper_main, STACK_BYTES);
    if (!error)
        return RESULT_OK;
    atomic_store(&running, false);
    return result_fail("the helper thread cannot be started: %s", ulimit_strerror(error));
}

Result helper_start(void)
{
    pthread_mutex_lock(&life_lock);
    const Result result = atomic_load(&running) ? RESULT_OK : start_thread();
    pthread_mutex_unlock(&life_lock);
    return result;
}

bool helper_stop(void)
{
    pthread_mutex_lock(&life_lock);
    const bool ran = atomic_exchange(&running, false);
    if (ran) {
        helper_kick();
        pthread_join(thread, NULL);
        atomic_store(&helper_signal.sleep, HELPER_SLEEP_SHORT);
    }
    pthread_mutex_unlock(&life_lock);
    return ran;
}

bool helper_runs(void)
{
    return running;
}
