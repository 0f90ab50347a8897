/* The helper thread. It serves the endpoints that nobody polls, and otherwise keeps off the cores.
 *
 * It waits on the descriptors of unattended ports only: one that a thread is polling would wake it for every
 * message. While a port is attended, has work queued or lacks a descriptor, it ticks instead. With none of
 * these it sleeps until a descriptor, a kick or the watch on lost peers wakes it. */
#include "endpoints/helper.h"

#include "endpoints/base/clock.h"
#include "endpoints/net/service.h"
#include "endpoints/shm/alert.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <unistd.h>

/* In nanoseconds. A tick is an eighth of the time since there was last something to do, within these. */
enum { TICK_LEAST = 100000, TICK_SHORT = 1000000, TICK_LONG = 4000000, TICK_MOST = 20000000 };
enum { TICK_SHARE = 8, TIMER_SLACK = 10000 };

/* Each tick takes a core from a polling thread, so short ones go on only this long after a nudge. */
enum { SHORT_TICKS_NANOSECONDS = 100000000 };

typedef enum {
    SLEEP_SHORT, /* at most TICK_SHORT */
    SLEEP_LONG,  /* at most TICK_LONG, because a port is attended */
    SLEEP_DEEP
} Sleep;

enum { WATCH_KICK, WATCH_ALERT, WATCH_FIXED };

typedef struct {
    struct pollfd watched[WATCH_FIXED + ENDPOINTS_MAX];
    unsigned count;
    uint64_t tick;      /* the longest that this sleep may last, or UINT64_MAX */
    uint64_t worked_at; /* when there was last something to do */
    uint64_t nudged_at;
    Sleep announced;
    EndpointSet owed; /* endpoints that may hold an urgent packet */
} Plan;

static pthread_mutex_t life_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_t thread;
static _Atomic int kick_descriptor = -1;
static THREAD_LOCAL bool is_helper;

static struct {
    OWN_LINE _Atomic bool running;
    /* Raised before the last look for work that precedes a sleep. Whoever adds work later finds it raised. */
    _Atomic Sleep sleep;
} state;

void helper_kick(void)
{
    const int descriptor = atomic_load(&kick_descriptor);
    if (descriptor >= 0)
        eventfd_write(descriptor, 1);
}

static void cut_short(Sleep least)
{
    if (UNLIKELY(atomic_load(&state.sleep) >= least) && !is_helper &&
        atomic_exchange(&state.sleep, SLEEP_SHORT) != SLEEP_SHORT)
        helper_kick();
}

void helper_nudge(void)
{
    cut_short(SLEEP_LONG);
}

void helper_remind(void)
{
    cut_short(SLEEP_DEEP);
}

static void tick_within(Plan *plan, uint64_t now, uint64_t most)
{
    const uint64_t tick = size_max(TICK_LEAST, (now - plan->worked_at) / TICK_SHARE);
    plan->tick = size_min(plan->tick, size_min(tick, most));
}

static void watch_ports(Plan *plan, EndpointSet ports, uint64_t now)
{
    for (; ports; ports &= ports - 1) {
        const int descriptor = net_prepare_sleep((unsigned)__builtin_ctzll(ports));
        if (descriptor >= 0)
            plan->watched[plan->count++] = (struct pollfd){.fd = descriptor, .events = POLLIN};
        else if (descriptor == WIRE_READY)
            plan->tick = 0;
        else
            tick_within(plan, now, descriptor == WIRE_BUSY ? TICK_SHORT : TICK_MOST);
    }
}

/* Serves once. Returns whether it is time to sleep, as `plan` then says. */
static bool serve(Plan *plan)
{
    const EndpointSet ports = atomic_load(&net_open_ports);
    EndpointSet attended = 0;
    const bool worked = (ports | plan->owed) && progress_serve(ports | plan->owed, &attended);
    const uint64_t now = clock_nanoseconds();
    if (worked) {
        plan->worked_at = now;
        return false;
    }
    plan->owed &= attended; /* its thread may have left just before the packet came */
    plan->count = WATCH_FIXED;
    plan->tick = UINT64_MAX;
    const Sleep before = atomic_load(&state.sleep);
    if (net_flush_batches(ports & attended) || before < plan->announced)
        plan->nudged_at = now;
    if (attended)
        tick_within(plan, now, now - plan->nudged_at < SHORT_TICKS_NANOSECONDS ? TICK_SHORT : TICK_LONG);
    watch_ports(plan, ports & ~attended, now);

    plan->announced = plan->tick <= TICK_SHORT ? SLEEP_SHORT : attended ? SLEEP_LONG : SLEEP_DEEP;
    if (plan->announced != before)
        atomic_store(&state.sleep, plan->announced);
    if (plan->announced > before)
        return false;
    const uint64_t next_watch = net_watch(now);
    if (next_watch != UINT64_MAX)
        plan->tick = size_min(plan->tick, next_watch - now);
    return true;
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
    }
    if (plan->watched[WATCH_ALERT].revents) {
        shm_alert_arm();
        plan->owed = endpoints_all();
        plan->worked_at = clock_nanoseconds();
    }
}

static void *helper_main(UNUSED void *argument)
{
    is_helper = true;
    pthread_setname_np(pthread_self(), "strand-helper");
    prctl(PR_SET_TIMERSLACK, TIMER_SLACK);
    Plan plan = {.owed = endpoints_all(), .worked_at = clock_nanoseconds()};
    plan.watched[WATCH_KICK] = (struct pollfd){.fd = atomic_load(&kick_descriptor), .events = POLLIN};
    plan.watched[WATCH_ALERT] = (struct pollfd){.fd = shm_alert_descriptor(), .events = POLLIN};
    shm_alert_arm();
    while (atomic_load(&state.running)) {
        if (serve(&plan))
            sleep_by(&plan);
    }
    return NULL;
}

static Result start_thread(void)
{
    if (atomic_load(&kick_descriptor) < 0) /* it is never closed, since any thread may be about to kick */
        atomic_store(&kick_descriptor, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (atomic_load(&kick_descriptor) < 0)
        return result_fail("the helper thread cannot be started: %s", strerror(errno));
    if (!lock_needed())
        lock_enable();
    atomic_store(&state.running, true);

    /* The program's signals are for the program's threads. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int error = pthread_create(&thread, NULL, helper_main, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!error)
        return RESULT_OK;
    atomic_store(&state.running, false);
    return result_fail("the helper thread cannot be started: %s", strerror(error));
}

Result helper_start(void)
{
    pthread_mutex_lock(&life_lock);
    const Result result = atomic_load(&state.running) ? RESULT_OK : start_thread();
    pthread_mutex_unlock(&life_lock);
    return result;
}

void helper_stop(void)
{
    pthread_mutex_lock(&life_lock);
    if (atomic_exchange(&state.running, false)) {
        helper_kick();
        pthread_join(thread, NULL);
        atomic_store(&state.sleep, SLEEP_SHORT);
    }
    pthread_mutex_unlock(&life_lock);
}
