/* futex and membarrier. */
#include "locks/park.h"

#include <errno.h>
#include <limits.h>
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

bool park_sleep(_Atomic uint32_t *word, uint32_t expected, uint64_t nanoseconds)
{
    enum { BILLION = 1000000000 };
    const struct timespec limit = {(time_t)(nanoseconds / BILLION), (long)(nanoseconds % BILLION)};
    return syscall(SYS_futex, word, FUTEX_WAIT, expected, nanoseconds == PARK_FOREVER ? NULL : &limit) == 0 ||
           errno != ETIMEDOUT;
}

void park_wake(_Atomic uint32_t *word)
{
    atomic_fetch_add(word, 1);
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX);
}
