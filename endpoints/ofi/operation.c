/* Operations on libfabric: posting them, registering their memory and reading their completions. */
#include "endpoints/ofi/ofi.h"

#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <stdlib.h>

_Static_assert(sizeof(struct fi_context2) <= sizeof((Operation *)0)->scratch, "FI_CONTEXT2 has its room");

static const enum fi_datatype datatypes[NET_TYPES] = {
    [NET_INT32] = FI_INT32,   [NET_UINT32] = FI_UINT32, [NET_INT64] = FI_INT64,
    [NET_UINT64] = FI_UINT64, [NET_FLOAT] = FI_FLOAT,   [NET_DOUBLE] = FI_DOUBLE,
};

static const enum fi_op operators[NET_OPERATORS] = {
    [NET_SUM] = FI_SUM,          [NET_PRODUCT] = FI_PROD,
    [NET_MIN] = FI_MIN,          [NET_MAX] = FI_MAX,
    [NET_BIT_AND] = FI_BAND,     [NET_BIT_OR] = FI_BOR,
    [NET_BIT_XOR] = FI_BXOR,     [NET_REPLACE] = FI_ATOMIC_WRITE,
    [NET_READ] = FI_ATOMIC_READ, [NET_COMPARE_SWAP] = FI_CSWAP,
};

/* The key is random unless the provider chooses it. */
static Result register_memory(Wire *wire, void *base, size_t size, uint64_t access, struct fid_mr **region)
{
    const struct fi_domain_attr *domain = ofi.info->domain_attr;
    const size_t key_bits = 8 * size_min(size_max(domain->mr_key_size, 1), sizeof(uint64_t));
    int code;
    do {
        const uint64_t key = domain->mr_mode & FI_MR_PROV_KEY ? 0 : net_random() >> (64 - key_bits);
        code = fi_mr_reg(wire->site->domain, base, size, access, 0, key, 0, region, NULL);
    } while (code == -FI_ENOKEY && !(domain->mr_mode & FI_MR_PROV_KEY));
    if (code)
        return ofi_fail("fi_mr_reg", code);
    if (domain->mr_mode & FI_MR_ENDPOINT) {
        code = fi_mr_bind(*region, &wire->site->endpoint->fid, 0);
        code = code ? code : fi_mr_enable(*region);
    }
    if (code) {
        fi_close(&(*region)->fid);
        return ofi_fail("fi_mr_bind", code);
    }
    return RESULT_OK;
}

static Result register_operation(Wire *wire, Operation *operation)
{
    /* Memory that is only read may be mapped read-only. */
    static const uint64_t access[] = {
        [OPERATION_FRAME_SEND] = FI_SEND,
        [OPERATION_FRAME_RECEIVE] = FI_RECV,
        [OPERATION_BULK_SEND] = FI_SEND,
        [OPERATION_BULK_RECEIVE] = FI_RECV,
        [OPERATION_PUT] = FI_WRITE,
        [OPERATION_GET] = FI_READ,
        [OPERATION_ATOMIC] = FI_READ | FI_WRITE,
    };
    struct fid_mr *region;
    const Result result =
        register_memory(wire, operation->data, operation->capacity, access[operation->kind], &region);
    if (result == RESULT_OK)
        operation->registration = region;
    return result;
}

static void ofi_conceal(void *handle)
{
    fi_close(&((struct fid_mr *)handle)->fid);
}

static void ofi_release(Operation *operation)
{
    ofi_conceal(operation->registration);
    operation->registration = NULL;
}

static Result ofi_expose(Wire *wire, void *base, RemoteRegion *region, void **handle)
{
    struct fid_mr *registered;
    const Result result =
        register_memory(wire, base, region->size, FI_REMOTE_READ | FI_REMOTE_WRITE, &registered);
    if (result != RESULT_OK)
        return result;
    const uint64_t key = fi_mr_key(registered);
    memcpy(region->key, &key, sizeof key);
    region->key_size = sizeof key;
    region->base = ofi.info->domain_attr->mr_mode & FI_MR_VIRT_ADDR ? (uintptr_t)base : 0;
    *handle = registered;
    return RESULT_OK;
}

static fi_addr_t address_of(const Destination *destination, Lane lane)
{
    if (!ofi.scalable)
        return destination->number;
    return fi_rx_addr(destination->number, (int)(destination->first_context + lane), CONTEXT_BITS);
}

static uint64_t key_of(const Operation *operation)
{
    uint64_t key;
    memcpy(&key, operation->region->key, sizeof key);
    return key;
}

static ssize_t post_copy(Wire *wire, const Destination *to, Operation *operation, void **descriptor)
{
    const Lane lane = operation->witness ? LANE_COUNTED : LANE_RMA;
    const struct iovec local = {operation->data, operation->size};
    const struct fi_rma_iov remote = {operation->region->base + operation->offset, operation->size,
                                      key_of(operation)};
    const struct fi_msg_rma message = {.msg_iov = &local,
                                       .desc = descriptor,
                                       .iov_count = 1,
                                       .addr = address_of(to, lane),
                                       .rma_iov = &remote,
                                       .rma_iov_count = 1,
                                       .context = operation->witness ? operation->witness : operation};
    const uint64_t flags = operation->witness ? 0 : FI_COMPLETION;
    if (operation->kind == OPERATION_GET)
        return fi_readmsg(wire->transmit[lane], &message, flags);
    return fi_writemsg(wire->transmit[lane], &message, flags | FI_DELIVERY_COMPLETE);
}

/* Always fetches: the answer is the proof that the target has done it. */
static ssize_t post_atomic(Wire *wire, const Destination *to, Operation *operation, void **descriptor)
{
    AtomicCell *cell = operation->data;
    struct fi_ioc operand = {&cell->operand, 1}, compare = {&cell->compare, 1}, old = {&cell->old, 1};
    const struct fi_rma_ioc remote = {operation->region->base + operation->offset, 1, key_of(operation)};
    const struct fi_msg_atomic message = {.msg_iov = &operand,
                                          .desc = descriptor,
                                          .iov_count = 1,
                                          .addr = address_of(to, LANE_RMA),
                                          .rma_iov = &remote,
                                          .rma_iov_count = 1,
                                          .datatype = datatypes[cell->type],
                                          .op = operators[cell->action],
                                          .context = operation};
    struct fid_ep *context = wire->transmit[LANE_RMA];
    if (cell->action == NET_COMPARE_SWAP)
        return fi_compare_atomicmsg(context, &message, &compare, descriptor, 1, &old, descriptor, 1,
                                    FI_COMPLETION);
    return fi_fetch_atomicmsg(context, &message, &old, descriptor, 1, FI_COMPLETION);
}

static ssize_t post_by_kind(Wire *wire, const Destination *to, Operation *operation, void *descriptor)
{
    /* Any stronger completion would make the TCP providers send acknowledgements of their own. */
    const uint64_t send_flags = FI_COMPLETION | FI_INJECT_COMPLETE;
    const struct iovec local = {operation->data, operation->size};
    switch (operation->kind) {
    case OPERATION_FRAME_SEND: {
        const struct fi_msg message = {&local, &descriptor, 1, address_of(to, LANE_MESSAGE), operation, 0};
        return fi_sendmsg(wire->transmit[LANE_MESSAGE], &message, send_flags);
    }
    case OPERATION_FRAME_RECEIVE:
        return fi_recv(wire->receive[LANE_MESSAGE], operation->data, operation->size, descriptor,
                       FI_ADDR_UNSPEC, operation);
    case OPERATION_BULK_SEND: {
        const struct fi_msg_tagged message = {
            &local, &descriptor, 1, address_of(to, LANE_TAGGED), operation->tag, 0, operation, 0};
        return fi_tsendmsg(wire->transmit[LANE_TAGGED], &message, send_flags);
    }
    case OPERATION_BULK_RECEIVE:
        return fi_trecv(wire->receive[LANE_TAGGED], operation->data, operation->size, descriptor,
                        FI_ADDR_UNSPEC, operation->tag, 0, operation);
    case OPERATION_ATOMIC:
        return post_atomic(wire, to, operation, &descriptor);
    default:
        return post_copy(wire, to, operation, &descriptor);
    }
}

static Result ofi_post(Wire *wire, const Destination *destination, Operation *operation)
{
    if (ofi.registers_local && !operation->registration && operation->capacity &&
        register_operation(wire, operation) != RESULT_OK)
        return RESULT_FAILED;
    void *descriptor = operation->registration ? fi_mr_desc(operation->registration) : NULL;
    const ssize_t code = post_by_kind(wire, destination, operation, descriptor);
    if (UNLIKELY(code))
        return code == -FI_EAGAIN ? RESULT_RETRY : result_fail("%s", ofi.strerror((int)-code));
    wire->also_counted += !ofi.scalable && operation->region && !operation->witness;
    return RESULT_OK;
}

static COLD unsigned read_failure(Wire *wire, ssize_t code, CqEntry *entry)
{
    struct fi_cq_err_entry failure = {0};
    if (code == -FI_EAVAIL)
        code = fi_cq_readerr(wire->queue, &failure, 0);
    if (code < 0 && code != -FI_EAGAIN)
        result_fatal("libfabric's completion queue cannot be read: %s", ofi.strerror((int)-code));
    *entry = (CqEntry){.context = failure.op_context, .error = failure.err ? failure.err : FI_EOTHER};
    return failure.op_context != NULL;
}

static unsigned ofi_poll(Wire *wire, CqEntry *entries)
{
    struct fi_cq_msg_entry read[WIRE_POLL_MAX];
    site_enter(wire->site);
    const ssize_t count = fi_cq_read(wire->queue, read, WIRE_POLL_MAX);
    unsigned kept = UNLIKELY(count < 0 && count != -FI_EAGAIN) ? read_failure(wire, count, entries) : 0;
    site_leave(wire->site);
    for (ssize_t i = 0; i < count; i++) {
        if (LIKELY(read[i].op_context)) /* an outsider can cause completions that belong to no operation */
            entries[kept++] = (CqEntry){.context = read[i].op_context, .length = read[i].len};
    }
    return kept;
}

static const char *ofi_describe(int error)
{
    return ofi.strerror(abs(error));
}

/* Failures are read from the completion queue, which names their operation. */
static uint64_t ofi_counted(Wire *wire)
{
    site_enter(wire->site);
    const uint64_t count = fi_cntr_read(wire->counter);
    site_leave(wire->site);
    return count > wire->also_counted ? count - wire->also_counted : 0;
}

static bool ofi_offers_atomic(Wire *wire, NetType type, NetOperator action)
{
    if (!(ofi.info->caps & FI_ATOMIC))
        return false;
    size_t count = 0;
    struct fid_ep *context = wire->transmit[LANE_RMA];
    const int code = action == NET_COMPARE_SWAP
                         ? fi_compare_atomicvalid(context, datatypes[type], operators[action], &count)
                         : fi_fetch_atomicvalid(context, datatypes[type], operators[action], &count);
    return code == 0 && count > 0;
}

const Transport ofi_transport = {
    .start = ofi_start,
    .stop = ofi_stop,
    .open = ofi_open,
    .close = ofi_close,
    .connect = ofi_connect,
    .post = ofi_post,
    .release = ofi_release,
    .poll = ofi_poll,
    .describe = ofi_describe,
    .prepare_sleep = ofi_prepare_sleep,
    .expose = ofi_expose,
    .conceal = ofi_conceal,
    .counted = ofi_counted,
    .offers_atomic = ofi_offers_atomic,
};
