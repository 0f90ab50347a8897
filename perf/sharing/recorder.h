/* The recorder: a model of one cache for each thread, fed by the compiler's memory-access hooks.
 *
 * A transfer is a read of a line that another thread has written since this one last held it, or a write to a
 * line that another thread holds. Any thread may enter. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Transfers are counted for each half of a recording, so that those which recur can be told from the rest. */
typedef enum { RECORDER_OFF, RECORDER_FIRST_HALF, RECORDER_SECOND_HALF } RecorderState;

void recorder_set(RecorderState state);

/* Writes the file FOLDER/RANK. Its first line is the number of operations. Each other line is a cache line's
 * address, "read" or "write", the transfers of each half, and return addresses from the innermost out. */
void recorder_save(const char *folder, int rank, long operations);

/* The rest is for hooks.c and helper_timer.c. */

enum { CALLS_KEPT = 256 };

typedef struct {
    unsigned depth;
    const void *returns[CALLS_KEPT]; /* indexed by depth modulo CALLS_KEPT */
} CallStack;

extern _Thread_local CallStack recorder_calls;
extern _Atomic RecorderState recorder_state;

void recorder_note(uintptr_t address, size_t size, bool writes, const void *site);

/* It is inlined so that the return address is that of the hook. */
static inline __attribute__((always_inline)) void recorder_access(const volatile void *address, size_t size,
                                                                  bool writes)
{
    if (atomic_load_explicit(&recorder_state, memory_order_relaxed) != RECORDER_OFF && size > 0)
        recorder_note((uintptr_t)address, size, writes, __builtin_return_address(0));
}
