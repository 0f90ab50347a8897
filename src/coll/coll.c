/* The collectives that the library itself calls. */
#include "endpoints/base/checker.h"
#include "endpoints/base/memory.h"
#include "src/coll/forms.h"

static Blocks elements(const void *base, int64_t count, Datatype *type)
{
    return (Blocks){.base = (void *)base, .count = count, .type = type};
}

static Blocks bytes(const void *base, size_t size)
{
    return elements(base, (int64_t)size, datatype_predefined(MPI_BYTE));
}

static Blocks varying_bytes(const void *base, const int64_t *sizes, const int64_t *offsets)
{
    return (Blocks){.shape = BLOCKS_VARYING,
                    .base = (void *)base,
                    .counts = {sizes, true},
                    .displacements = {offsets, true},
                    .type = datatype_predefined(MPI_BYTE)};
}

static Collective moving(CollKind kind, Blocks send, Blocks receive, int root)
{
    return (Collective){.kind = kind, .root = root, .send = send, .receive = receive};
}

static Collective summing_int64(CollKind kind, int64_t *values, int count, MPI_Op op)
{
    Datatype *type = datatype_predefined(MPI_INT64_T);
    return (Collective){.kind = kind,
                        .send = elements(MPI_IN_PLACE, count, type),
                        .receive = elements(values, count, type),
                        .reduction = {op_predefined(op), type}};
}

/* A call that lacks memory has done nothing, and no user is there to repeat it. */
static bool worth_repeating(int error, unsigned *attempts)
{
    if (!error || error_class_of(error) != MPI_ERR_NO_MEM)
        return false;
    memory_wait(attempts);
    return true;
}

static int run(Comm *comm, Collective call)
{
    const Signature signature = signature_of_internal(&call, FORM_BLOCKING, comm);
    for (unsigned attempts = 0;;) {
        const int error = collective_run(&call, signature, comm, "a collective call");
        if (!worth_repeating(error, &attempts))
            return error;
    }
}

int coll_barrier(Comm *comm)
{
    return run(comm, (Collective){.kind = COLL_BARRIER});
}

int coll_bcast_bytes(Comm *comm, void *data, size_t size, int root)
{
    memcheck_define(data, size); /* or the marks of a structure's padding would stay in shared memory */
    return run(comm, moving(COLL_BCAST, (Blocks){0}, bytes(data, size), root));
}

int coll_gather_bytes(Comm *comm, const void *send, void *receive, size_t size, int root)
{
    return run(comm, moving(COLL_GATHER, bytes(send, size), bytes(receive, size), root));
}

int coll_allgather_bytes(Comm *comm, const void *send, void *receive, size_t size)
{
    return run(comm, moving(COLL_ALLGATHER, bytes(send, size), bytes(receive, size), 0));
}

int coll_alltoall_bytes(Comm *comm, const void *send, void *receive, size_t size)
{
    return run(comm, moving(COLL_ALLTOALL, bytes(send, size), bytes(receive, size), 0));
}

int coll_alltoallv_bytes(Comm *comm, const void *send, const int64_t *send_sizes, const int64_t *send_offsets,
                         void *receive, const int64_t *receive_sizes, const int64_t *receive_offsets)
{
    return run(comm, moving(COLL_ALLTOALL, varying_bytes(send, send_sizes, send_offsets),
                            varying_bytes(receive, receive_sizes, receive_offsets), 0));
}

int coll_allreduce_int64(Comm *comm, int64_t *values, int count, MPI_Op op)
{
    return run(comm, summing_int64(COLL_ALLREDUCE, values, count, op));
}

int coll_exscan_sum_int64(Comm *comm, int64_t *values, int count)
{
    const int error = run(comm, summing_int64(COLL_EXSCAN, values, count, MPI_SUM));
    if (comm->rank == 0)
        memset(values, 0, (size_t)count * sizeof *values);
    return error;
}

int coll_start_allreduce_int64(Comm *comm, int64_t *values, int count, MPI_Op op, Operation *then,
                               int *outcome)
{
    const Collective call = summing_int64(COLL_ALLREDUCE, values, count, op);
    for (unsigned attempts = 0;;) {
        const int error = collective_launch(&call, signature_of_internal(&call, FORM_NONBLOCKING, comm), comm,
                                            then, outcome);
        if (!worth_repeating(error, &attempts))
            return error;
    }
}
