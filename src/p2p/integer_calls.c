/* The slow halves of integer_calls.h. The fast ones lie beside the C functions whose parts they share. */
#include "src/p2p/integer_calls.h"

#include "src/core/error.h"
#include "src/core/near.h"

void strand_reply_with_any_request(int code, MPI_Request made, int *request, int *ierror)
{
    if (made)
        *request = integer_of(made);
    reply(code, ierror);
}

NOINLINE void isend_by_handles(const void *buf, const int *count, const int *datatype, const int *dest,
                               const int *tag, const int *comm, int *request, int *ierror)
{
    MPI_Request made = NULL;
    const int error =
        PMPI_Isend(buf, *count, integer_handle(*datatype), *dest, *tag, integer_handle(*comm), &made);
    reply_with_request(error, made, request, ierror);
}

NOINLINE void irecv_by_handles(void *buf, const int *count, const int *datatype, const int *source,
                               const int *tag, const int *comm, int *request, int *ierror)
{
    MPI_Request made = NULL;
    const int error =
        PMPI_Irecv(buf, *count, integer_handle(*datatype), *source, *tag, integer_handle(*comm), &made);
    reply_with_request(error, made, request, ierror);
}

NOINLINE void waitall_by_handles(int count, int requests[], MPI_Status statuses[], int *ierror)
{
    MPI_Request near[NEAR_ELEMENTS];
    MPI_Request *handles = array_take(near, count, sizeof *handles);
    if (!handles) {
        reply(error_raise(error_no_memory(), "PMPI_Waitall"), ierror);
        return;
    }
    for (int i = 0; i < count; i++)
        handles[i] = integer_handle(requests[i]);
    reply(PMPI_Waitall(count, handles, statuses), ierror);
    null_requests_out(requests, handles, count);
    array_give_back(handles, near);
}
