/* A step is a wait on the thread's endpoint. While it sleeps on that futex, the watcher has its descriptors,
 * as copies, since other threads may be waiting on the same ones. */
#include "src/launcher/external_wait.h"

#include "endpoints/base/clock.h"
#include "src/launcher/watcher.h"

#include <fcntl.h>
#include <unistd.h>

/* In nanoseconds. A sleep that the watcher cannot end is short. */
enum { STEP_LEAST = 200000, STEP_MOST = 100000000, STEP_SHARE = 8, UNWATCHED_SLEEP = 1000000 };

typedef struct {
    Watched watched;
    unsigned endpoint;
} Alarm;

typedef struct {
    bool set, complete;
    int count;
    Alarm each[EXTERNAL_WAIT_DESCRIPTORS_MAX];
} Alarms;

ExternalWait external_wait_within(int64_t seconds)
{
    const uint64_t bounded = size_min(seconds, 1000000000);
    return (ExternalWait){.deadline = seconds > 0 ? clock_nanoseconds() + bounded * 1000000000 : 0};
}

static void ring(Watched *watched)
{
    park_wake(&doorbells[CONTAINER_OF(watched, Alarm, watched)->endpoint].futex);
}

static void alarms_set(Alarms *alarms, const struct pollfd *fds, int count)
{
    alarms->set = alarms->complete = true;
    for (int i = 0; i < count; i++) {
        if (fds[i].fd < 0)
            continue;
        Alarm *alarm = &alarms->each[alarms->count];
        *alarm = (Alarm){{fcntl(fds[i].fd, F_DUPFD_CLOEXEC, 0), ring}, endpoint_of_thread()};
        alarms->count += alarm->watched.fd >= 0;
        alarms->complete &= alarm->watched.fd >= 0 && watcher_add(&alarm->watched, fds[i].events);
    }
}

static void alarms_clear(const Alarms *alarms)
{
    for (int i = 0; i < alarms->count; i++) {
        watcher_remove(&alarms->each[i].watched);
        close(alarms->each[i].watched.fd);
    }
}

static bool is_over(const ExternalWait *wait)
{
    return (wait->operation && operation_done(wait->operation)) ||
           (wait->is_over && wait->is_over(wait->argument));
}

bool external_wait_step(ExternalWait *wait, struct pollfd *fds, int count)
{
    Waiter *waiter = &wait->waiter;
    uint64_t now = clock_nanoseconds();
    if (!wait->since) {
        wait->since = now;
        *waiter = waiter_start(wait->operation ? wait->operation->topic : TOPIC_NONE);
    }
    const uint64_t end = now + size_min(size_max((now - wait->since) / STEP_SHARE, STEP_LEAST), STEP_MOST);
    Alarms alarms = {0};
    for (;;) {
        waiter_step(waiter);
        if ((count && poll(fds, count, 0) > 0) || is_over(wait))
            break;
        if ((now = clock_nanoseconds()) >= end)
            break;
        if (!waiter->armed)
            continue;
        if (!alarms.set)
            alarms_set(&alarms, fds, count);
        waiter->sleep_limit = size_min(waiter->sleep_limit, alarms.complete ? end - now : UNWATCHED_SLEEP);
    }
    waiter_finish(waiter);
    alarms_clear(&alarms);
    return !wait->deadline || now < wait->deadline;
}
