/* The conversions of the calls that set the message rate, for their usual arguments: buffers that are not
 * special, and handles whose integers are low. Any thread may enter. */
#pragma once

#include "src/abi/fortran/runtime.h"

/* Whether a profiler or a checker has to see any of the calls of integer_calls.h. */
extern __attribute__((visibility("hidden"))) bool is_profiled;

/* Returns whether there are few enough, and all are low. */
static ALWAYS_INLINE bool low_requests_in(MPI_Request ours[NEAR_ELEMENTS], const int *requests, int count)
{
    if ((unsigned)count > NEAR_ELEMENTS)
        return false;
#pragma GCC unroll 4
    for (int i = 0; i < count; i++) {
        if (UNLIKELY(!integer_is_low(requests[i])))
            return false;
        ours[i] = integer_low_handle(requests[i]);
    }
    return true;
}
