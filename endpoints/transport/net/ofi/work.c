/* Work requests on libfabric: posting them and reading their completions. */
#include "endpoints/transport/net/ofi/ofi.h"

#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <stdio.h>
#include <stdlib.h>

_Static_assert(sizeof(struct fi_context2) <= sizeof((WorkRequest *)0)->scratch, "FI_CONTEXT2 has its room");

/* A look at the counter's failures can cost a round of progress. */
enum { COUNTER_READS_PER_CHECK = 1024 };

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
    const uint64_t inject = work->size <= ofi.inject_max && ofi.inject_max ? FI_INJECT : 0;
    return fi_writemsg(contexts->transmit[role], &message, flags | inject | FI_DELIVERY_COMPLETE);
}

/* Always fetches: the answer is the proof that the target has done it. On cxi its processor sees the result
 * only with FI_DELIVERY_COMPLETE. */
static ssize_t post_atomic(ContextSet *contexts, const Destination *to, WorkRequest *work, AtomicCell *cell,
                           void **descriptor)
{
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
    const uint64_t flags = FI_COMPLETION | (ofi.traits.card_atomics ? FI_DELIVERY_COMPLETE : 0);
    if (cell->action == NET_COMPARE_SWAP)
        return fi_compare_atomicmsg(context, &message, &compare, descriptor, 1, &old, descriptor, 1, flags);
    return fi_fetch_atomicmsg(context, &message, &old, descriptor, 1, flags);
}

/* `memory` has the data and the registration. It is `work` itself, or the reserve. */
static ssize_t post_by_kind(ContextSet *contexts, const Destination *to, WorkRequest *work,
                            const WorkRequest *memory)
{
    /* Any stronger completion would make the TCP providers send acknowledgements of their own. */
    const uint64_t send_flags = FI_COMPLETION | FI_INJECT_COMPLETE;
    const struct iovec local = {memory->data, work->size};
    void *descriptor = memory->registration ? fi_mr_desc(memory->registration) : NULL;
    switch (work->kind) {
    case WORK_FRAME_SEND: {
        const struct fi_msg message = {&local, &descriptor, 1, address_of(to, ROLE_MESSAGE), work, 0};
        return work->injected
                   ? fi_inject(contexts->transmit[ROLE_MESSAGE], work->data, work->size, message.addr)
                   : fi_sendmsg(contexts->transmit[ROLE_MESSAGE], &message, send_flags);
    }
    case WORK_FRAME_RECEIVE: {
        const struct fi_msg message = {&local, &descriptor, 1, FI_ADDR_UNSPEC, work, 0};
        return fi_recvmsg(contexts->receive[ROLE_MESSAGE], &message,
                          FI_COMPLETION | (ofi.multi_receive ? FI_MULTI_RECV : 0));
    }
    case WORK_BULK_SEND: {
        const struct fi_msg_tagged message = {&local,    &descriptor, 1,    address_of(to, ROLE_TAGGED),
                                              work->tag, 0,           work, 0};
        return fi_tsendmsg(contexts->transmit[ROLE_TAGGED], &message, send_flags);
    }
    case WORK_BULK_RECEIVE:
        return fi_trecv(contexts->receive[ROLE_TAGGED], work->data, work->size, descriptor, FI_ADDR_UNSPEC,
                        work->tag, 0, work);
    case WORK_ATOMIC:
        return post_atomic(contexts, to, work, memory->data, &descriptor);
    default:
        return post_copy(contexts, to, work, &descriptor);
    }
}

static size_t reserve_bytes(const WorkRequest *work)
{
    return work->kind == WORK_ATOMIC ? sizeof(AtomicCell) : work->size;
}

/* Frames and atomic operations have no other way, so where neither Strand nor the provider can register them,
 * they take turns in memory that was registered at the start. */
static COLD ssize_t post_from_reserve(ContextSet *contexts, const Destination *to, WorkRequest *work)
{
    if (contexts->reserve_user)
        return -FI_EAGAIN;
    memcpy(contexts->reserve.data, work->data, reserve_bytes(work));
    const ssize_t code = post_by_kind(contexts, to, work, &contexts->reserve);
    contexts->reserve_user = code ? NULL : work;
    return code;
}

static COLD void give_reserve_back(ContextSet *contexts)
{
    WorkRequest *work = contexts->reserve_user;
    if (work->kind == WORK_ATOMIC)
        memcpy(work->data, contexts->reserve.data, reserve_bytes(work));
    contexts->reserve_user = NULL;
}

static bool is_also_counted(const WorkRequest *work)
{
    return !ofi.scalable && work->region && !work->witness;
}

static Result ofi_post(ContextSet *contexts, const Destination *destination, WorkRequest *work)
{
    const bool unregistered =
        ofi.registers && !work->registration &&
        (work->kind == WORK_ATOMIC || (work->kind == WORK_FRAME_SEND && !work->injected));
    ssize_t code = -FI_ENOMEM;
    if (!unregistered || !ofi.registers_local || ofi_register_work(contexts, work) == RESULT_OK)
        code = post_by_kind(contexts, destination, work, work);
    if (UNLIKELY(code) && code != -FI_EAGAIN && unregistered && contexts->reserve.registration)
        code = post_from_reserve(contexts, destination, work);
    if (UNLIKELY(code))
        return code == -FI_EAGAIN ? RESULT_RETRY : result_fail("%s", ofi.strerror((int)-code));
    contexts->also_counted += is_also_counted(work);
    return RESULT_OK;
}

/* Providers give a buffer of several frames back with the last, or in a completion of its own. */
static CqEntry entry_of(ContextSet *contexts, WorkRequest *work, uint64_t flags, void *buffer, size_t length)
{
    if (UNLIKELY(work == contexts->reserve_user))
        give_reserve_back(contexts);
    if (!ofi.multi_receive || work->kind != WORK_FRAME_RECEIVE)
        return (CqEntry){.context = work, .buffer = work->data, .length = length};
    const uint32_t kind = (flags & FI_MULTI_RECV ? 0 : COMPLETION_STILL_POSTED) |
                          (flags & FI_RECV && length ? 0 : COMPLETION_WITHOUT_FRAME);
    return (CqEntry){.context = work, .buffer = buffer, .length = length, .kind = kind};
}

/* An outsider can cause failures of receives that belong to no work request. */
static COLD unsigned read_failure(ContextSet *contexts, ssize_t code, CqEntry *entry)
{
    struct fi_cq_err_entry failure = {0};
    if (code == -FI_EAVAIL)
        code = fi_cq_readerr(contexts->queue, &failure, 0);
    if (code == -FI_EAGAIN)
        return 0;
    if (code < 0)
        result_fatal("libfabric's completion queue cannot be read: %s", ofi.strerror((int)-code));
    char room[128] = "";
    const char *own = failure.prov_errno ? fi_cq_strerror(contexts->queue, failure.prov_errno,
                                                          failure.err_data, room, sizeof room)
                                         : NULL;
    snprintf(contexts->failure, sizeof contexts->failure, own && *own ? "%s (%s)" : "%s",
             ofi.strerror(failure.err ? abs(failure.err) : FI_EOTHER), own);
    WorkRequest *work = failure.op_context;
    *entry = work ? entry_of(contexts, work, failure.flags, NULL, 0) : (CqEntry){0};
    entry->error = failure.err ? failure.err : FI_EOTHER;
    contexts->failures_read++;
    contexts->also_counted -= work && is_also_counted(work);
    return work || (ofi.inject_max && !(failure.flags & (FI_RECV | FI_REMOTE_READ | FI_REMOTE_WRITE)));
}

static unsigned ofi_poll(ContextSet *contexts, CqEntry *entries)
{
    struct fi_cq_data_entry read[DRIVER_POLL_MAX];
    site_enter(contexts->site);
    ssize_t count = -FI_EAGAIN;
    for (unsigned polls = 0; count == -FI_EAGAIN && polls <= ofi.traits.skipped_polls; polls++)
        count = fi_cq_read(contexts->queue, read, DRIVER_POLL_MAX);
    unsigned kept = UNLIKELY(count < 0 && count != -FI_EAGAIN) ? read_failure(contexts, count, entries) : 0;
    site_leave(contexts->site);
    for (ssize_t i = 0; i < count; i++) {
        if (LIKELY(read[i].op_context)) /* an outsider can cause completions that belong to no work request */
            entries[kept++] = entry_of(contexts, read[i].op_context, read[i].flags, read[i].buf, read[i].len);
    }
    return kept;
}

static const char *ofi_describe(ContextSet *contexts, UNUSED int error)
{
    return contexts->failure;
}

/* The queue names a failure's work request, so it gets until the next check to report one. */
static Result ofi_counted(ContextSet *contexts, uint64_t *counted)
{
    Result result = RESULT_OK;
    site_enter(contexts->site);
    if (UNLIKELY(++contexts->counter_reads % COUNTER_READS_PER_CHECK == 0)) {
        const bool unread = fi_cntr_readerr(contexts->counter) > contexts->failures_read;
        if (unread && contexts->failure_unread)
            result = result_fail("libfabric has counted a put or get that failed");
        contexts->failure_unread = unread;
    }
    const uint64_t count = fi_cntr_read(contexts->counter);
    site_leave(contexts->site);
    *counted = count > contexts->also_counted ? count - contexts->also_counted : 0;
    return result;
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
    .assess = ofi_assess,
    .open = ofi_open,
    .close = ofi_close,
    .connect = ofi_connect,
    .disconnect = ofi_disconnect,
    .post = ofi_post,
    .register_work = ofi_register_work,
    .release = ofi_release,
    .poll = ofi_poll,
    .describe = ofi_describe,
    .prepare_sleep = ofi_prepare_sleep,
    .register_region = ofi_register_region,
    .deregister_region = ofi_deregister_region,
    .counted = ofi_counted,
    .offers_atomic = ofi_offers_atomic,
};
