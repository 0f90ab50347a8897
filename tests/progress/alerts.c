/* What alerts may cost. Their receiver keeps its locks off while it is in MPI, and hears useless ones ever
 * more seldom. Their sender keeps few descriptors, and leaves no alert raised that it could not deliver. */
#include "endpoints/base/clock.h"
#include "endpoints/progress/poll.h"
#include "endpoints/transport/shm/alert.h"
#include "endpoints/transport/shm/arena.h"
#include "locks/lock.h"
#include "tests/progress/outside.h"

#include <sys/resource.h>

enum { USELESS = 6, HELD_NANOSECONDS = 30000000, DESCRIPTORS = 31 };

static bool is_raised(int rank)
{
    const ShmPeer *peer = peer_get(rank)->state;
    return peer->header->alerts & ALERT_WAITING;
}

static void alert_and_wait(int rank)
{
    shm_alert_send(peer_get(rank), ALERT_WAITING);
    while (is_raised(rank))
        usleep(100);
}

static void alert_in_vain(void)
{
    const uint64_t began = clock_nanoseconds();
    for (int i = 0; i < USELESS; i++)
        alert_and_wait(1);
    CHECK(clock_nanoseconds() - began > HELD_NANOSECONDS);
}

/* Returns how many descriptors were free. */
static int run_without_descriptors(void (*function)(void))
{
    int taken[DESCRIPTORS], count = 0;
    while ((taken[count] = dup(STDERR_FILENO)) >= 0)
        count++;
    if (function)
        function();
    for (int i = 0; i < count; i++)
        close(taken[i]);
    return count;
}

static void fail_to_alert(void)
{
    shm_alert_send(peer_get(2), ALERT_WAITING);
    CHECK(!is_raised(2));
}

static void alert_with_few_descriptors(void)
{
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){DESCRIPTORS, DESCRIPTORS}) == 0);
    const int spare = run_without_descriptors(fail_to_alert);
    for (int rank = 1; rank < world_size; rank++)
        alert_and_wait(rank);
    CHECK_EQUAL(run_without_descriptors(NULL), spare);
}

int main(int argc, char **argv)
{
    outside_start(argc, argv);
    poll_note_waiting(0, true); /* as if it were in a wait */
    if (world_rank == 0) {
        for (int rank = 1; rank < world_size; rank++) {
            outside_wait();
            CHECK(peer_find(rank));
        }
        alert_in_vain();
        alert_with_few_descriptors();
        for (int rank = 1; rank < world_size; rank++)
            outside_post(rank);
    } else {
        const bool locked = lock_needed();
        outside_post(0);
        outside_wait();
        CHECK(locked || !lock_needed());
    }
    poll_note_waiting(0, false);
    return outside_finish();
}
