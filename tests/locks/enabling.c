/* Locking is turned on while another thread skips locks, in a process that is denied membarrier. The two
 * threads race once in each of many processes, since locking cannot be turned off again. */
#include "locks/lock.h"
#include "locks/park.h"
#include "tests/support/check.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { PROCESSES = 100, ROUNDS_LOCKED = 50 };

static Lock lock;
static _Atomic int inside;
static _Atomic bool begun;

static bool deny_membarrier(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_membarrier, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(rules), rules}) == 0;
}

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
    if (!deny_membarrier())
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
