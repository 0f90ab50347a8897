/* Shorter ways through the calls that set the message rate. Arguments that need more, such as wildcards and
 * statuses, go to the generated translation. Any thread may enter. */
#include "src/abi/mpich/status.h"

enum { MPICH_REQUEST_NULL = 0x2c000000 };

static COLD int started_first(MPI_Request ours, int *request)
{
    *request = handle_out_first(ours);
    return MPI_SUCCESS;
}

/* A call that succeeds gives an object, never a predefined handle. */
static ALWAYS_INLINE int started(int error, const MPI_Request *ours, int *request)
{
    if (UNLIKELY(error))
        return error_out(error);
    const size_t slot = slot_of_object(*ours);
    if (UNLIKELY(slot_content(slot) != *ours))
        return started_first(*ours, request);
    *request = handle_of((unsigned)slot);
    return MPI_SUCCESS;
}

int mpich_Isend(const void *buf, int count, int datatype, int dest, int tag, int comm, int *request)
{
    if (UNLIKELY((dest | tag) < 0 || !request))
        return translated_Isend(buf, count, datatype, dest, tag, comm, request);
    MPI_Request ours;
    const int error = native.Isend(buf, count, Datatype_in(datatype), dest, tag, Comm_in(comm), &ours);
    return started(error, &ours, request);
}

int mpich_Irecv(void *buf, int count, int datatype, int source, int tag, int comm, int *request)
{
    if (UNLIKELY((source | tag) < 0 || !request))
        return translated_Irecv(buf, count, datatype, source, tag, comm, request);
    MPI_Request ours;
    const int error = native.Irecv(buf, count, Datatype_in(datatype), source, tag, Comm_in(comm), &ours);
    return started(error, &ours, request);
}

int mpich_Waitall(int count, int requests[], MpichStatus *statuses)
{
    if ((unsigned)count > NEAR_ELEMENTS || !requests || statuses_given(statuses))
        return translated_Waitall(count, requests, statuses);
    MPI_Request ours[NEAR_ELEMENTS];
#pragma GCC unroll 8
    for (int i = 0; i < count; i++)
        ours[i] = Request_in(requests[i]);
    const int error = native.Waitall(count, ours, MPI_STATUSES_IGNORE);
#pragma GCC unroll 8
    for (int i = 0; i < count; i++)
        if (LIKELY(ours[i] == MPI_REQUEST_NULL))
            requests[i] = MPICH_REQUEST_NULL;
    return result_out(error);
}
