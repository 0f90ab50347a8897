/* Work requests on libfabric: posting them, registering their memory and reading their completions. */
#include "endpoints/transport/net/ofi/ofi.h"

#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <stdlib.h>

_Static_assert(sizeof(struct fi_context2) <= sizeof((WorkRequest *)0)->scratch, "FI_CONTEXT2 has its room");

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
static Result register_memory(ContextSet *contexts, void *base, size_t size, uint64_t access,
                              struct fid_mr **region)
{
    const struct fi_domain_attr *domain = ofi.info->domain_attr;
    const size_t key_bits = 8 * size_min(size_max(domain->mr_key_size, 1), sizeof(uint64_t));
    int code;
    do {
        const uint64_t key = domain->mr_mode & FI_MR_PROV_KEY ? 0 : net_random() >> (64 - key_bits);
        code = fi_mr_reg(contexts->site->domain, base, size, access, 0, key, 0, region, NULL);
    } while (code == -FI_ENOKEY && !(domain->mr_mode & FI_MR_PROV_KEY));
    if (code)
        return ofi_fail("fi_mr_reg", code);
    if (domain->mr_mode & FI_MR_ENDPOINT) {
        code = fi_mr_bind(*region, &contexts->site->endpoint->fid, 0);
        code = code ? code : fi_mr_enable(*region);
    }
    if (code) {
        fi_close(&(*region)->fid);
        return ofi_fail("fi_mr_bind", code);
    }
    return RESULT_OK;
}

static Result register_work(ContextSet *contexts, WorkRequest *work)
{
    /* Memory that is only read may be mapped read-only. */
    static const uint64_t access[] = {
        [WORK_FRAME_SEND] = FI_SEND,        [WORK_FRAME_RECEIVE] = FI_RECV, [WORK_BULK_SEND] = FI_SEND,
        [WORK_BULK_RECEIVE] = FI_RECV,      [WORK_PUT] = FI_WRITE,          [WORK_GET] = FI_READ,
        [WORK_ATOMIC] = FI_READ | FI_WRITE,
    };
    struct fid_mr *region;
    const Result result = register_memory(contexts, work->data, work->capacity, access[work->kind], &region);
    if (result == RESULT_OK)
        work->registration = region;
    return result;
}

static void ofi_deregister_region(void *handle)
{
    fi_close(&((struct fid_mr *)handle)->fid);
}

static void ofi_release(WorkRequest *work)
{
    ofi_deregister_region(work->registration);
    work->registration = NULL;
}

static Result ofi_register_region(ContextSet *contexts, void *base, RemoteRegion *region, void **handle)
{
    struct fid_mr *registered;
    const Result result =
        register_memory(contexts, base, region->size, FI_REMOTE_READ | FI_REMOTE_WRITE, &registered);
    if (result != RESULT_OK)
        return result;
    const uint64_t key = fi_mr_key(registered);
    memcpy(region->key, &key, sizeof key);
    region->key_size = sizeof key;
    region->base = ofi.info->domain_attr->mr_mode & FI_MR_VIRT_ADDR ? (uintptr_t)base : 0;
    *handle = registered;
    return RESULT_OK;
}

static fi_addr_t address_of(const Destination *destination, Role role)
{
    if (!ofi.scalable)
        return destination->number;
    return fi_rx_addr(destination->number, (int)(destination->first_context + role), CONTEXT_BITS);
}

static uint64_t key_of(const WorkRequest *work)
{
    uint64_t key;
    memcpy(&key, work->region->key, sizeof key);
    return key;
}

static ssize_t post_copy(ContextSet *contexts, const Destination *to, WorkRequest *work, void **descriptor)
{
    const Role role = work->witness ? ROLE_COUNTED : ROLE_RMA;
    const struct iovec local = {work->data, work->size};
    const struct fi_rma_iov remote = {work->region->base + work->offset, work->size, key_of(work)};
    const struct fi_msg_rma message = {.msg_iov = &local,
                                       .desc = descriptor,
                                       .iov_count = 1,
                                       .addr = address_of(to, role),
                                       .rma_iov = &remote,
                                       .rma_iov_count = 1,
                                       .context = work->witness ? work->witness : work};
    const uint64_t flags = work->witness ? 0 : FI_COMPLETION;
    if (work->kind == WORK_GET)
        return fi_readmsg(contexts->transmit[role], &message, flags);
    return fi_writemsg(contexts->transmit[role], &message, flags | FI_DELIVERY_COMPLETE);
}

/* Always fetches: the answer is the proof that the target has done it. */
static ssize_t post_atomic(ContextSet *contexts, const Destination *to, WorkRequest *work, void **descriptor)
{
    AtomicCell *cell = work->data;
    struct fi_ioc operand = {&cell->operand, 1}, compare = {&cell->compare, 1}, old = {&cell->old, 1};
    const struct fi_rma_ioc remote = {work->region->base + work->offset, 1, key_of(work)};
    const struct fi_msg_atomic message = {.msg_iov = &operand,
                                          .desc = descriptor,
                                          .iov_count = 1,
                                          .addr = address_of(to, ROLE_RMA),
                                          .rma_iov = &remote,
                                          .rma_iov_count = 1,
                                          .datatype = datatypes[cell->type],
                                          .op = operators[cell->action],
                                          .context = work};
    struct fid_ep *context = contexts->transmit[ROLE_RMA];
    if (cell->action == NET_COMPARE_SWAP)
        return fi_compare_atomicmsg(context, &message, &compare, descriptor, 1, &old, descriptor, 1,
                                    FI_COMPLETION);
    return fi_fetch_atomicmsg(context, &message, &old, descriptor, 1, FI_COMPLETION);
}

static ssize_t post_by_kind(ContextSet *contexts, const Destination *to, WorkRequest *work, void *descriptor)
{
    /* Any stronger completion would make the TCP providers send acknowledgements of their own. */
    const uint64_t send_flags = FI_COMPLETION | FI_INJECT_COMPLETE;
    const struct iovec local = {work->data, work->size};
    switch (work->kind) {
    case WORK_FRAME_SEND: {
        const struct fi_msg message = {&local, &descriptor, 1, address_of(to, ROLE_MESSAGE), work, 0};
        return fi_sendmsg(contexts->transmit[ROLE_MESSAGE], &message, send_flags);
    }
    case WORK_FRAME_RECEIVE:
        return fi_recv(contexts->receive[ROLE_MESSAGE], work->data, work->size, descriptor, FI_ADDR_UNSPEC,
                       work);
    case WORK_BULK_SEND: {
        const struct fi_msg_tagged message = {&local,    &descriptor, 1,    address_of(to, ROLE_TAGGED),
                                              work->tag, 0,           work, 0};
        return fi_tsendmsg(contexts->transmit[ROLE_TAGGED], &message, send_flags);
    }
    case WORK_BULK_RECEIVE:
        return fi_trecv(contexts->receive[ROLE_TAGGED], work->data, work->size, descriptor, FI_ADDR_UNSPEC,
                        work->tag, 0, work);
    case WORK_ATOMIC:
        return post_atomic(contexts, to, work, &descriptor);
    default:
        return post_copy(contexts, to, work, &descriptor);
    }
}

static Result ofi_post(ContextSet *contexts, const Destination *destination, WorkRequest *work)
{
    if (ofi.registers_local && !work->registration && work->capacity &&
        register_work(contexts, work) != RESULT_OK)
        return RESULT_FAILED;
    void *descriptor = work->registration ? fi_mr_desc(work->registration) : NULL;
    const ssize_t code = post_by_kind(contexts, destination, work, descriptor);
    if (UNLIKELY(code))
        return code == -FI_EAGAIN ? RESULT_RETRY : result_fail("%s", ofi.strerror((int)-code));
    contexts->also_counted += !ofi.scalable && work->region && !work->witness;
    return RESULT_OK;
}

static COLD unsigned read_failure(ContextSet *contexts, ssize_t code, CqEntry *entry)
{
    struct fi_cq_err_entry failure = {0};
    if (code == -FI_EAVAIL)
        code = fi_cq_readerr(contexts->queue, &failure, 0);
    if (code < 0 && code != -FI_EAGAIN)
        result_fatal("libfabric's completion queue cannot be read: %s", ofi.strerror((int)-code));
    *entry = (CqEntry){.context = failure.op_context, .error = failure.err ? failure.err : FI_EOTHER};
    return failure.op_context != NULL;
}

static unsigned ofi_poll(ContextSet *contexts, CqEntry *entries)
{
    struct fi_cq_msg_entry read[DRIVER_POLL_MAX];
    site_enter(contexts->site);
    const ssize_t count = fi_cq_read(contexts->queue, read, DRIVER_POLL_MAX);
    unsigned kept = UNLIKELY(count < 0 && count != -FI_EAGAIN) ? read_failure(contexts, count, entries) : 0;
    site_leave(contexts->site);
    for (ssize_t i = 0; i < count; i++) {
        if (LIKELY(read[i].op_context)) /* an outsider can cause completions that belong to no work request */
            entries[kept++] = (CqEntry){.context = read[i].op_context, .length = read[i].len};
    }
    return kept;
}

static const char *ofi_describe(int error)
{
    return ofi.strerror(abs(error));
}

/* Failures are read from the completion queue, which names their work request. */
static uint64_t ofi_counted(ContextSet *contexts)
{
    site_enter(contexts->site);
    const uint64_t count = fi_cntr_read(contexts->counter);
    site_leave(contexts->site);
    return count > contexts->also_counted ? count - contexts->also_counted : 0;
}

static bool ofi_offers_atomic(ContextSet *contexts, NetType type, NetOperator action)
{
    if (!(ofi.info->caps & FI_ATOMIC))
        return false;
    size_t count = 0;
    struct fid_ep *context = contexts->transmit[ROLE_RMA];
    const int code = action == NET_COMPARE_SWAP
                         ? fi_compare_atomicvalid(context, datatypes[type], operators[action], &count)
                         : fi_fetch_atomicvalid(context, datatypes[type], operators[action], &count);
    return code == 0 && count > 0;
}

const Driver ofi_driver = {
    .start = ofi_start,
    .stop = ofi_stop,
    .open = ofi_open,
    .close = ofi_close,
    .connect = ofi_connect,
    .disconnect = ofi_disconnect,
    .post = ofi_post,
    .release = ofi_release,
    .poll = ofi_poll,
    .describe = ofi_describe,
    .prepare_sleep = ofi_prepare_sleep,
    .register_region = ofi_register_region,
    .deregister_region = ofi_deregister_region,
    .counted = ofi_counted,
    .offers_atomic = ofi_offers_atomic,
};
