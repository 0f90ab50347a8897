/* futex and membarrier. */
#include "locks/park.h"

#include <errno.h>
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

bool park_asymmetric;

void park_start(void)
{
    park_asymmetric = syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED, 0, 0) == 0;
}

void park_heavy_fence(void)
{
    if (park_asymmetric)
        syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL_EXPEDITED, 0, 0);
    atomic_thread_fence(memory_order_seq_cst);
}

bool park_sleep(_Atomic uint32_t *word, uint32_t expected, uint32_t bits, uint64_t nanoseconds)
{
    enum { BILLION = 1000000000 };
    struct timespec deadline; /* FUTEX_WAIT_BITSET takes an absolute time */
    if (nanoseconds != PARK_FOREVER) {
        clock_gettime(CLOCK_MONOTONIC, &deadline);
        const uint64_t total = nanoseconds + (uint64_t)deadline.tv_nsec;
        deadline.tv_sec += (time_t)(total / BILLION);
        deadline.tv_nsec = (long)(total % BILLION);
    }
    return syscall(SYS_futex, word, FUTEX_WAIT_BITSET, expected,
                   nanoseconds == PARK_FOREVER ? NULL : &deadline, NULL, bits) == 0 ||
           errno != ETIMEDOUT;
}

void park_wake(_Atomic uint32_t *word, uint32_t bits, int count)
{
    atomic_fetch_add(word, 1);
    syscall(SYS_futex, word, FUTEX_WAKE_BITSET, count, NULL, NULL, bits);
}
