/* Locking is turned on while another thread skips locks, in a process that is denied membarrier. The two
 * threads race once in each of many processes, since locking cannot be turned off again. */
#include "locks/lock.h"
#include "locks/park.h"
#include "tests/support/check.h"
#include "tests/support/seccomp.h"

#include <sched.h>
#include <sys/wait.h>

enum { PROCESSES = 100, ROUNDS_LOCKED = 50 };

static Lock lock;
static _Atomic int inside;
static _Atomic bool begun;

static void race(int thread)
{
    while (thread == 1 && !begun)
        sched_yield();
    if (thread == 1)
        lock_enable();
    for (int left = ROUNDS_LOCKED; left; left -= lock_needed()) {
        lock_acquire(&lock, LOCK_LEAF);
        CHECK_EQUAL(atomic_load_explicit(&inside, memory_order_relaxed), 0);
        atomic_store_explicit(&inside, 1, memory_order_relaxed);
        atomic_store_explicit(&begun, true, memory_order_relaxed);
        cpu_relax();
        atomic_store_explicit(&inside, 0, memory_order_relaxed);
        lock_release(&lock);
    }
}

int main(void)
{
    if (!deny_system_call(SYS_membarrier, EPERM))
        return TEST_SKIPPED;
    park_start();
    lock_rely_on_heavy_fence();
    CHECK_EQUAL(locking, LOCKING_OFF);
    for (int i = 0, status; i < PROCESSES; i++) {
        const pid_t child = fork();
        if (child == 0) {
            test_threads(2, race);
            _exit(0);
        }
        CHECK_EQUAL(waitpid(child, &status, 0), child);
        CHECK_EQUAL(status, 0);
    }
    return 0;
}
