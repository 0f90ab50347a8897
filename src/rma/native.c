/* The network's own reads, writes and atomics. Any thread may enter.
 *
 * Its atomics take one element each and keep no order, so they serve only windows whose
 * mpi_accumulate_granularity asks for single elements or, if the card does them, that are too small for a
 * long accumulate. Then every rank uses them, on its own node too, for every operation on a type that they
 * know; a compare-and-swap loop stands in for an operation that they lack. */
#include "src/rma/native.h"

#include "endpoints/base/checker.h"
#include "endpoints/base/config.h"
#include "endpoints/base/memory.h"
#include "src/core/runtime.h"
#include "src/rma/outstanding.h"
#include "src/rma/range.h"
#include "src/rma/stream.h"

/* Memcheck would not see what a card writes there. */
void native_register(Win *win)
{
    if (checker != CHECKER_MEMCHECK)
        net_region_open(win->base, (size_t)win->shape.size, &win->region, &win->control->key);
}

/* Such a rank is no neighbour, yet shared memory reaches it and the network does not. */
static bool shares_host_with_another_job(const Win *win)
{
    for (int rank = 0; rank < win->size; rank++) {
        const int peer = comm_peer(win->comm, rank);
        if (peer >= runtime_size() && peer_get(peer)->local)
            return true;
    }
    return false;
}

/* Where the target's software does them, neighbours would only lose by going through the network. Nor do
 * they have each other's addresses there if it was started only for another job. */
static bool atomics_pay(const Win *win, int64_t largest_size, int64_t most_neighbours)
{
    enum { COUNTERS_BYTES_MAX = 256 };
    const int64_t granularity = win->hints.granularity;
    const bool asked = granularity && granularity <= (int64_t)sizeof(uint64_t);
    if (!net_offloads_atomics() || !endpoints_config.needs_network)
        return asked && most_neighbours == 1;
    return asked || (!granularity && largest_size <= COUNTERS_BYTES_MAX);
}

bool native_atomics_suit(Win *win, int64_t largest_size, int64_t most_neighbours)
{
    if (!atomics_pay(win, largest_size, most_neighbours) || win->flavor == MPI_WIN_FLAVOR_DYNAMIC ||
        most_neighbours == win->size || (win->shape.size && (uintptr_t)win->base % sizeof(uint64_t)) ||
        shares_host_with_another_job(win) || !net_atomic_works(NET_UINT32, NET_COMPARE_SWAP) ||
        !net_atomic_works(NET_UINT64, NET_COMPARE_SWAP))
        return false;
    NetTarget *self = NULL;
    const bool reached =
        !win->shape.size || net_target_open(peer_get(peer_self), &win->control->key, &self) == RESULT_OK;
    net_target_close(self);
    return reached;
}

/* NET_TYPES for one that the network does not know. */
static NetType net_type_of(const Datatype *basic)
{
    if (basic->family == FAMILY_COMPLEX || basic->family == FAMILY_PAIR)
        return NET_TYPES;
    switch (basic->number) {
    case NUMBER_INT32:
        return NET_INT32;
    case NUMBER_UINT32:
        return NET_UINT32;
    case NUMBER_INT64:
        return NET_INT64;
    case NUMBER_UINT64:
        return NET_UINT64;
    case NUMBER_FLOAT:
        return NET_FLOAT;
    case NUMBER_DOUBLE:
        return NET_DOUBLE;
    default:
        return NET_TYPES;
    }
}

/* NET_OPERATORS likewise. */
static NetOperator net_operator_of(const Access *access)
{
    static const struct {
        OpCode code;
        NetOperator action;
    } pairs[] = {{OP_SUM, NET_SUM},      {OP_PROD, NET_PRODUCT},    {OP_MIN, NET_MIN},
                 {OP_MAX, NET_MAX},      {OP_BAND, NET_BIT_AND},    {OP_BOR, NET_BIT_OR},
                 {OP_BXOR, NET_BIT_XOR}, {OP_REPLACE, NET_REPLACE}, {OP_NO_OP, NET_READ}};
    if (access->kind == STEP_SWAP)
        return NET_COMPARE_SWAP;
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (pairs[i].code == op_kernel_code(access->kernel))
            return pairs[i].action;
    return NET_OPERATORS;
}

bool native_suits(const Access *access)
{
    const Target *target = access->target;
    if (access->kind >= STEP_ACCUMULATE)
        return target->win->atomics == ATOMICS_NETWORK && net_type_of(access->type->basic) != NET_TYPES;
    return target->way == WAY_PACKETS && net_rma_pays(access->size, access->kind == STEP_PUT) &&
           !target->peer->local && target->size && !access->origin.layout && !access->result.layout &&
           !range_buffer(NULL, 0, access->count, access->type).layout;
}

/* Keys are large, so a rank keeps only those that it needs. Threads that come at once each ask. */
bool native_open(Target *target)
{
    if (LIKELY(target->native_asked))
        return target->native;
    NetKey key;
    if (target->way != WAY_PACKETS) {
        key = target->control->key;
    } else {
        Stream *stream = stream_home(target);
        const Destination destination = {.buffer = buffer_of_bytes(&key, sizeof key)};
        stream_add(stream, (Step){.kind = STEP_KEY, .size = sizeof key}, NULL, 0, &destination);
        stream_ask(stream, FLUSH_LOCAL);
        stream_wait(stream, FLUSH_LOCAL);
    }
    NetTarget *opened, *earlier = NULL;
    for (unsigned attempts = 0; net_target_open(target->peer, &key, &opened) == RESULT_NO_MEMORY;)
        memory_wait(&attempts);
    if (!atomic_compare_exchange_strong(&target->native, &earlier, opened))
        net_target_close(opened);
    target->native_asked = true;
    return target->native;
}

static int copy(const Access *access)
{
    NetTarget *native = access->target->native;
    net_rma_make_room(native);
    Request *request = NULL;
    if (access->request && !(request = access_request_new(access)))
        return error_no_memory();
    Operation *operation = request ? &request->transfer.operation : NULL;
    const size_t offset = (uintptr_t)range_buffer(NULL, access->offset, access->count, access->type).base;
    const Result result = access->kind == STEP_PUT
                              ? net_put(native, offset, access->origin.base, access->size, operation)
                              : net_get(native, offset, access->result.base, access->size, operation);
    if (request && result == RESULT_OK)
        *access->request = request_handle(request);
    else if (request)
        request_discard(request);
    return result == RESULT_UNSUPPORTED ? access_by_packets(access) : error_from(result);
}

static int start_atomic(const Access *access, size_t offset, const NetAtomic *atomic)
{
    net_rma_make_room(access->target->native);
    return error_from(net_atomic(access->target->native, offset, atomic, NULL));
}

/* The first guess at the old value is 0. */
static int update_by_swapping(const Access *access, size_t offset, const uint64_t *operand, uint64_t *old)
{
    const size_t element = (size_t)access->type->basic->size;
    uint64_t expected, wanted = 0;
    const NetAtomic swap = {element == 4 ? NET_UINT32 : NET_UINT64, NET_COMPARE_SWAP, &wanted, &expected,
                            old};
    do {
        expected = *old;
        if (access->compare)
            memcpy(&expected, access->compare, element);
        op_kernel_combine(access->kernel, operand, &expected, &wanted, element);
        const int error = start_atomic(access, offset, &swap);
        if (error)
            return error;
        net_rma_flush(access->target->native);
    } while (*old != expected && !access->compare);
    return MPI_SUCCESS;
}

/* The network takes only aligned elements, so no origin uses it for this one. */
static int update_unaligned(const Access *access, size_t offset, const uint64_t *operand, uint64_t *old)
{
    Access one = *access;
    one.type = one.result_type = access->type->basic;
    one.offset = (int64_t)offset;
    one.count = 1;
    one.size = (size_t)one.type->size;
    one.origin = buffer_of_bytes(operand, one.size);
    one.result = buffer_of_bytes(old, one.size);
    one.request = NULL;
    const int error = one.target->way == WAY_PACKETS ? access_by_packets(&one) : access_directly(&one);
    return error ? error : target_flush(one.target, FLUSH_LOCAL);
}

/* `at` is the element's packed offset. */
static int update_element(const Access *access, NetAtomic atomic, size_t offset, size_t at)
{
    const size_t element = (size_t)access->type->basic->size;
    uint64_t operand = 0, old = 0;
    if (access_has_operand(access))
        buffer_read(&access->origin, at, element, &operand);
    atomic.operand = &operand;
    int error;
    if (offset % element) {
        error = update_unaligned(access, offset, &operand, &old);
    } else if (atomic.action == NET_OPERATORS) {
        error = update_by_swapping(access, offset, &operand, &old);
    } else if (!access->result.layout) {
        atomic.result = access_fetches(access) ? (char *)access->result.base + at : NULL;
        return start_atomic(access, offset, &atomic);
    } else {
        atomic.result = &old;
        error = start_atomic(access, offset, &atomic);
        net_rma_flush(access->target->native);
    }
    if (!error && access_fetches(access))
        buffer_write(&access->result, at, element, &old);
    return error;
}

static int update(const Access *access)
{
    const size_t element = (size_t)access->type->basic->size;
    NetAtomic atomic = {net_type_of(access->type->basic), net_operator_of(access),
                        .compare = access->compare};
    if (atomic.action != NET_OPERATORS && !net_atomic_works(atomic.type, atomic.action))
        atomic.action = NET_OPERATORS;
    if (access->target->win->hints.ordering)
        net_rma_flush(access->target->native);
    RunCursor cursor;
    datatype_runs_start(&cursor, access->type, 0, (int64_t)access->size);
    size_t at = 0;
    int error = MPI_SUCCESS;
    for (Run run; !error && datatype_runs_next(&cursor, &run);) {
        for (size_t i = 0; !error && i < (size_t)run.size; i += element, at += element)
            error = update_element(access, atomic, (size_t)(access->offset + run.displacement) + i, at);
    }
    if (access->request && access_fetches(access))
        net_rma_flush(access->target->native);
    return error;
}

int native_access(const Access *access)
{
    const int error = access->kind >= STEP_ACCUMULATE ? update(access) : copy(access);
    atomic_thread_fence(memory_order_seq_cst);
    outstanding_note(access->target);
    return error;
}
