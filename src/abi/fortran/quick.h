/* The conversions of the calls that set the message rate, for their usual arguments: buffers that are not
 * special, and handles whose integers are low. Any thread may enter. */
#pragma once

#include "src/abi/fortran/runtime.h"

/* Takes several handles joined by a bitwise or. */
static ALWAYS_INLINE bool are_low(int handles)
{
    return (unsigned)handles < LOW_INTEGERS;
}

/* The program has ordered this after the call that gave it the handle. */
static ALWAYS_INLINE void *low_handle(int handle)
{
    return atomic_load_explicit(&strand_low_integers[(unsigned)handle], memory_order_relaxed);
}

/* Returns whether there are few enough, and all are low. */
static ALWAYS_INLINE bool low_requests_in(MPI_Request ours[NEAR_ELEMENTS], const int *requests, int count)
{
    if ((unsigned)count > NEAR_ELEMENTS)
        return false;
#pragma GCC unroll 4
    for (int i = 0; i < count; i++) {
        if (UNLIKELY(!are_low(requests[i])))
            return false;
        ours[i] = low_handle(requests[i]);
    }
    return true;
}

/* A request that goes in and out either stays or becomes null. */
static ALWAYS_INLINE void null_requests_out(int *requests, const MPI_Request *ours, int count)
{
#pragma GCC unroll 4
    for (int i = 0; i < count; i++)
        if (LIKELY(ours[i] == MPI_REQUEST_NULL))
            requests[i] = (int)(uintptr_t)MPI_REQUEST_NULL;
}

__attribute__((visibility("hidden"))) COLD void reply_with_any_request(int code, MPI_Request ours,
                                                                       int *request, int *ierror);

/* `ours` is NULL if the call has made none. */
static ALWAYS_INLINE void reply_with_request(int code, MPI_Request ours, int *request, int *ierror)
{
    const int integer = LIKELY((uintptr_t)ours >= PREDEFINED_HANDLES)
                            ? atomic_load_explicit(&((const Object *)ours)->integer, memory_order_acquire)
                            : 0;
    if (UNLIKELY(!integer)) {
        reply_with_any_request(code, ours, request, ierror);
        return;
    }
    *request = integer;
    reply(code, ierror);
}
