/* Checks the arguments of collectives, each only in the ranks where it is significant. Any thread may enter.
 */
#include "src/coll/forms.h"

/* The names of one side's arguments. */
typedef struct {
    const char *buffer, *count, *counts, *displacements, *type, *types;
} Names;

static const Names send_names = {"sendbuf",  "sendcount", "sendcounts", "the array of send displacements",
                                 "sendtype", "sendtypes"};
static const Names receive_names = {
    "recvbuf", "recvcount", "recvcounts", "the array of receive displacements", "recvtype", "recvtypes"};
static const Names bcast_names = {.buffer = "buffer", .count = "count", .type = "datatype"};
static const Names input_names = {
    .buffer = "sendbuf", .count = "count", .counts = "recvcounts", .type = "datatype"};
static const Names output_names = {
    .buffer = "recvbuf", .count = "count", .counts = "recvcounts", .type = "datatype"};

/* `offset` counts bytes from the base. With MPI_BOTTOM, it or the datatype holds the address. */
static int check_address(const void *base, int64_t offset, int64_t count, const Datatype *type,
                         const Names *names)
{
    if (LIKELY((uintptr_t)base > (uintptr_t)MPI_IN_PLACE) || !count || !type->size)
        return MPI_SUCCESS;
    if (base == MPI_IN_PLACE)
        return error_new(MPI_ERR_BUFFER, "%s is MPI_IN_PLACE, which is not allowed here", names->buffer);
    if (datatype_lies_at_null(type, count, offset))
        return error_new(MPI_ERR_BUFFER, "%s is NULL, but has to hold %lld elements", names->buffer,
                         (long long)count);
    return MPI_SUCCESS;
}

static int too_many(const Names *names)
{
    return error_new(MPI_ERR_COUNT, "the blocks of %s have more elements than fit 64 bits", names->buffer);
}

/* As in a send or a receive, a buffer of no elements needs no datatype. */
static int check_type(Blocks *blocks, int64_t total, const Names *names)
{
    MPI_Datatype handle = !total && blocks->handle == MPI_DATATYPE_NULL ? MPI_BYTE : blocks->handle;
    const int error = datatype_check_committed(handle, names->type, &blocks->type);
    return error ? error : datatype_check_count(blocks->type, total);
}

static int check_even(Blocks *blocks, int count, const Names *names)
{
    int64_t total;
    if (blocks->count < 0)
        return error_new(MPI_ERR_COUNT, "%s is %lld, which is negative", names->count,
                         (long long)blocks->count);
    if (__builtin_mul_overflow(blocks->count, count, &total))
        return too_many(names);
    const int error = check_type(blocks, total, names);
    return error ? error : check_address(blocks->base, 0, total, blocks->type, names);
}

static int check_counts(const Blocks *blocks, int count, const Names *names, int64_t *total)
{
    if (!blocks->counts.values)
        return error_null(names->counts);
    for (int i = 0; i < count; i++) {
        const int64_t elements = blocks_used_count(blocks, i);
        if (elements < 0)
            return error_new(MPI_ERR_COUNT, "%s[%d] is %lld, which is negative", names->counts, i,
                             (long long)elements);
        if (__builtin_add_overflow(*total, elements, total))
            return too_many(names);
    }
    if (*total && blocks->shape != BLOCKS_COUNTED && !blocks->displacements.values)
        return error_null(names->displacements);
    return *total && blocks->shape == BLOCKS_TYPED && !blocks->types ? error_null(names->types) : MPI_SUCCESS;
}

/* For one that is not empty. */
static int check_displaced_block(const Blocks *blocks, int i, const Names *names)
{
    const int64_t count = blocks_count(blocks, i), displacement = numbers_at(blocks->displacements, i);
    Datatype *type = blocks->type;
    if (blocks->shape == BLOCKS_VARYING)
        return check_address(blocks->base, (int64_t)((uint64_t)displacement * (uint64_t)type->extent), count,
                             type, names);
    int error = datatype_check_committed(blocks->types[i], names->types, &type);
    if (!error)
        error = datatype_check_count(type, count);
    return error ? error : check_address(blocks->base, displacement, count, type, names);
}

static int check_uneven(Blocks *blocks, int count, const Names *names)
{
    int64_t total = 0;
    int error = check_counts(blocks, count, names, &total);
    if (!error && blocks->shape != BLOCKS_TYPED)
        error = check_type(blocks, total, names);
    if (error || !total)
        return error;
    if (blocks->shape == BLOCKS_COUNTED)
        return check_address(blocks->base, 0, total, blocks->type, names);
    if (blocks->shape == BLOCKS_TYPED)
        blocks->type_count = count;
    else if (LIKELY((uintptr_t)blocks->base > (uintptr_t)MPI_IN_PLACE))
        return MPI_SUCCESS;
    for (int i = 0; !error && i < count; i++)
        if (blocks_used_count(blocks, i))
            error = check_displaced_block(blocks, i, names);
    return error;
}

/* Checks a buffer of `count` blocks, which is at least one. */
static int check_blocks(Blocks *blocks, int count, const Names *names)
{
    return (blocks->shape == BLOCKS_EVEN ? check_even : check_uneven)(blocks, count, names);
}

static int check_apart(Buffer send, Buffer receive)
{
    if (send.base != receive.base || send.layout != receive.layout || !send.size || !receive.size)
        return MPI_SUCCESS;
    return error_new(MPI_ERR_BUFFER, "sendbuf and recvbuf name the same memory: use MPI_IN_PLACE for that");
}

static int check_root(const Comm *comm, int root)
{
    if ((root >= 0 && root < comm->remote_size) ||
        (comm->inter && (root == MPI_ROOT || root == MPI_PROC_NULL)))
        return MPI_SUCCESS;
    return error_new(MPI_ERR_ROOT, "root is %d, but the %s has ranks 0 to %d", root,
                     comm->inter ? "remote group" : "communicator", comm->remote_size - 1);
}

static bool is_root(const Collective *call, const Comm *comm)
{
    return call->root == (comm->inter ? MPI_ROOT : comm->rank);
}

static bool may_skip(const Blocks *blocks, const Comm *comm)
{
    return blocks_in_place(blocks) && !comm->inter;
}

/* Without a datatype there are no elements, which any operation of reductions takes. */
static int check_operation(Collective *call, const Blocks *input)
{
    Op **op = &call->reduction.op;
    const bool untyped = input->handle == MPI_DATATYPE_NULL && !op_check(call->op, op) &&
                         (*op)->code != OP_USER && (*op)->code < OP_REPLACE;
    return op_check_reduction(untyped ? MPI_BOR : call->op, input->type, op);
}

/* `sending` is the number of blocks in the input, or 0 if this rank has none. */
static int check_reduction(Collective *call, const Comm *comm, int sending, bool receives)
{
    Blocks input = call->send;
    const bool in_place = receives && may_skip(&input, comm);
    if (in_place || !sending)
        input.base = call->receive.base;
    int error =
        check_blocks(&input, sending ? sending : 1, in_place || !sending ? &output_names : &input_names);
    if (error)
        return error;
    call->reduction.type = call->send.type = call->receive.type = input.type;
    call->receive.count = blocks_count(&input, comm->rank);
    error = check_operation(call, &input);
    /* Rank 0 gets nothing from an exclusive scan, and so needs no buffer. */
    if (error || !receives || in_place || !sending ||
        (call->kind == COLL_EXSCAN && comm->rank == 0 && !call->receive.base))
        return error;
    error = check_address(call->receive.base, 0, call->receive.count, input.type, &output_names);
    const Buffer output = blocks_at(&call->receive, 0);
    return error ? error : check_apart(datatype_buffer(input.base, call->receive.count, input.type), output);
}

static int check_gather(Collective *call, const Comm *comm)
{
    const bool gathering = call->kind == COLL_GATHER;
    Blocks *all = gathering ? &call->receive : &call->send, *own = gathering ? &call->send : &call->receive;
    const Names *own_names = gathering ? &send_names : &receive_names;
    if (!is_root(call, comm))
        return check_blocks(own, 1, own_names);
    int error = check_blocks(all, comm->remote_size, gathering ? &receive_names : &send_names);
    if (error || comm->inter || blocks_in_place(own))
        return error;
    error = check_blocks(own, 1, own_names);
    return error ? error : check_apart(blocks_at(own, 0), blocks_at(all, comm->rank));
}

static int check_rooted(Collective *call, const Comm *comm)
{
    const int error = check_root(comm, call->root);
    if (error || call->root == MPI_PROC_NULL)
        return error;
    if (call->kind == COLL_BCAST)
        return check_blocks(&call->receive, 1, &bcast_names);
    if (call->kind == COLL_REDUCE)
        return check_reduction(call, comm, call->root != MPI_ROOT, is_root(call, comm));
    return check_gather(call, comm);
}

static int check_exchange(Collective *call, const Comm *comm)
{
    const bool gathering = call->kind == COLL_ALLGATHER;
    int error = check_blocks(&call->receive, comm->remote_size, &receive_names);
    if (error || may_skip(&call->send, comm))
        return error;
    error = check_blocks(&call->send, gathering ? 1 : comm->remote_size, &send_names);
    if (error || comm->inter)
        return error;
    return check_apart(blocks_at(&call->send, gathering ? 0 : comm->rank),
                       blocks_at(&call->receive, comm->rank));
}

static bool names_a_process(const int *ranks, int count)
{
    for (int i = 0; i < count; i++)
        if (ranks[i] != MPI_PROC_NULL)
            return true;
    return false;
}

/* A buffer that is for no process is not looked at. */
static int check_neighbors(Collective *call)
{
    const Neighbors *neighbors = call->neighbors;
    call->send.ranks = neighbors->destinations;
    call->receive.ranks = neighbors->sources;
    int error = MPI_SUCCESS;
    if (names_a_process(neighbors->destinations, neighbors->out_degree))
        error = check_blocks(&call->send, call->kind == COLL_NEIGHBOR_ALLGATHER ? 1 : neighbors->out_degree,
                             &send_names);
    if (!error && names_a_process(neighbors->sources, neighbors->in_degree))
        error = check_blocks(&call->receive, neighbors->in_degree, &receive_names);
    return error;
}

int collective_check(Collective *call, const Comm *comm)
{
    switch (call->kind) {
    case COLL_BCAST:
    case COLL_REDUCE:
    case COLL_GATHER:
    case COLL_SCATTER:
        return check_rooted(call, comm);
    case COLL_SCAN:
    case COLL_EXSCAN:
        if (comm->inter)
            return error_new(MPI_ERR_COMM, "comm is an intercommunicator, on which scans are not defined");
        return check_reduction(call, comm, 1, true);
    case COLL_ALLREDUCE:
        return check_reduction(call, comm, 1, true);
    case COLL_REDUCE_SCATTER:
        return check_reduction(call, comm, comm->size, true);
    case COLL_ALLGATHER:
    case COLL_ALLTOALL:
        return check_exchange(call, comm);
    case COLL_NEIGHBOR_ALLGATHER:
    case COLL_NEIGHBOR_ALLTOALL:
        return check_neighbors(call);
    default:
        return MPI_SUCCESS;
    }
}
