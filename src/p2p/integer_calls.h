/* MPI_Isend, MPI_Irecv and MPI_Waitall with Fortran's arguments. Its bindings jump to these, since a call
 * round the C functions would add a fifth to a small message. Any thread may enter. */
#pragma once

#include "src/core/integer.h"

#include <mpi.h>

void strand_isend(const void *buf, const int *count, const int *datatype, const int *dest, const int *tag,
                  const int *comm, int *request, int *ierror);
void strand_irecv(void *buf, const int *count, const int *datatype, const int *source, const int *tag,
                  const int *comm, int *request, int *ierror);
void strand_waitall(const int *length, int requests[], MPI_Status statuses[], int *ierror);

/* `ierror` is optional in mpi_f08. */
static ALWAYS_INLINE void reply(int code, int *ierror)
{
    if (ierror)
        *ierror = code;
}

COLD void strand_reply_with_any_request(int code, MPI_Request made, int *request, int *ierror);

static ALWAYS_INLINE void reply_with_object(int code, Object *made, int *request, int *ierror)
{
    const int integer = atomic_load_explicit(&made->integer, memory_order_acquire);
    if (UNLIKELY(!integer)) {
        strand_reply_with_any_request(code, (MPI_Request)made, request, ierror);
        return;
    }
    *request = integer;
    reply(code, ierror);
}

/* `made` is NULL if the call has made none. */
static ALWAYS_INLINE void reply_with_request(int code, MPI_Request made, int *request, int *ierror)
{
    if (LIKELY((uintptr_t)made >= PREDEFINED_HANDLES))
        reply_with_object(code, (Object *)made, request, ierror);
    else
        strand_reply_with_any_request(code, made, request, ierror);
}

/* A request that goes in and out either stays or becomes null. */
static ALWAYS_INLINE void null_requests_out(int *requests, const MPI_Request *ours, int count)
{
#pragma GCC unroll 4
    for (int i = 0; i < count; i++)
        if (LIKELY(ours[i] == MPI_REQUEST_NULL))
            requests[i] = (int)(uintptr_t)MPI_REQUEST_NULL;
}

/* The general ways, through the C functions. */
void isend_by_handles(const void *buf, const int *count, const int *datatype, const int *dest, const int *tag,
                      const int *comm, int *request, int *ierror);
void irecv_by_handles(void *buf, const int *count, const int *datatype, const int *source, const int *tag,
                      const int *comm, int *request, int *ierror);
void waitall_by_handles(int count, int requests[], MPI_Status statuses[], int *ierror);
