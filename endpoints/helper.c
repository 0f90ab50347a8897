/* The helper thread. It sleeps until an urgent packet arrives, and then serves the endpoints. */
#include "endpoints/helper.h"

#include "endpoints/progress.h"
#include "endpoints/shm/alert.h"

#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

static pthread_t thread;
static _Atomic bool running;
static int kick = -1;

static void *helper_main(UNUSED void *argument)
{
    while (atomic_load(&running)) {
        EndpointSet attended = 0;
        shm_alert_arm();
        while (progress_serve(endpoints_all(), &attended))
            continue;
        struct pollfd watched[] = {{kick, POLLIN, 0}, {shm_alert_descriptor(), POLLIN, 0}};
        poll(watched, 2, attended ? 1 : -1);
    }
    return NULL;
}

Result helper_start(void)
{
    if (atomic_exchange(&running, true))
        return RESULT_OK;
    if (!lock_needed())
        lock_enable();
    kick = eventfd(0, EFD_CLOEXEC);
    if (kick < 0 || pthread_create(&thread, NULL, helper_main, NULL)) {
        atomic_store(&running, false);
        return result_fail("the helper thread cannot be started");
    }
    return RESULT_OK;
}

void helper_stop(void)
{
    if (!atomic_exchange(&running, false))
        return;
    eventfd_write(kick, 1);
    pthread_join(thread, NULL);
    close(kick);
}
