/* An endpoint's part of the base provider. The caller holds the domain's lock. */
#include "tests/fabrics/standin/objects.h"

#include <netinet/in.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

enum { PORTS = 1 << 16, BATCH = 16 };

void base_open(Endpoint *endpoint)
{
    struct fid_domain *domain = endpoint->object.domain->base;
    struct fi_av_attr table = {.type = FI_AV_TABLE, .count = 64};
    struct fi_cq_attr queue = {.format = FI_CQ_FORMAT_TAGGED,
                               .wait_obj = profile->wait == WAIT_WORKS ? FI_WAIT_FD : FI_WAIT_NONE};
    base_check(fi_av_open(domain, &table, &endpoint->base_addresses, NULL), "fi_av_open");
    base_check(fi_cq_open(domain, &queue, &endpoint->base_queue, NULL), "fi_cq_open");
    struct fi_info *info = real.dupinfo(real.base_info);
    info->rx_attr->size = profile->receive_size;
    base_check(fi_endpoint(domain, info, &endpoint->base, NULL), "fi_endpoint");
    real.freeinfo(info);
    base_check(fi_ep_bind(endpoint->base, &endpoint->base_addresses->fid, 0), "fi_ep_bind");
    base_check(fi_ep_bind(endpoint->base, &endpoint->base_queue->fid, FI_TRANSMIT | FI_RECV), "fi_ep_bind");
    endpoint->base_peers = allocate(PORTS * sizeof *endpoint->base_peers);
}

/* Waits for the first use, since a context may be enabled to transmit before its receive options are set. */
void base_start(Endpoint *endpoint)
{
    if (endpoint->started)
        return;
    endpoint->started = true;
    base_check(fi_setopt(&endpoint->base->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV,
                         &endpoint->multi_receive_min, sizeof(size_t)),
               "fi_setopt");
    base_check(fi_enable(endpoint->base), "fi_enable");
    struct sockaddr_in name;
    base_check(fi_getname(&endpoint->base->fid, &name, &(size_t){sizeof name}), "fi_getname");
    directory_own_endpoint(endpoint->name.endpoint)->port = ntohs(name.sin_port);
}

void base_close(Endpoint *endpoint)
{
    directory_own_endpoint(endpoint->name.endpoint)->port = 0;
    base_check(fi_close(&endpoint->base->fid), "closing an endpoint");
    base_check(fi_close(&endpoint->base_queue->fid), "closing a queue");
    base_check(fi_close(&endpoint->base_addresses->fid), "closing an address vector");
    free(endpoint->base_peers);
}

static fi_addr_t address_of(Endpoint *endpoint, uint16_t port)
{
    if (!port)
        return FI_ADDR_UNSPEC;
    if (!endpoint->base_peers[port]) {
        const struct sockaddr_in name = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
        fi_addr_t address;
        const int inserted = fi_av_insert(endpoint->base_addresses, &name, 1, &address, 0, NULL);
        base_check(inserted == 1 ? 0 : -FI_EADDRNOTAVAIL, "fi_av_insert");
        endpoint->base_peers[port] = address + 1;
    }
    return endpoint->base_peers[port] - 1;
}

static ssize_t post_atomic(struct fid_ep *base, Operation *operation, void *data, fi_addr_t peer,
                           uint64_t flags)
{
    const size_t count = operation->count;
    struct fi_ioc operand = {data, count}, result = {operation->buffers[1].data, count};
    const struct fi_ioc compare = {operation->buffers[2].data, count};
    const struct fi_rma_ioc remote = {operation->address, count, operation->key};
    void *none = NULL;
    const struct fi_msg_atomic message = {&operand,          &none,     1, peer, &remote, 1, operation->type,
                                          operation->action, operation, 0};
    if (operation->kind == ATOMIC)
        return fi_atomicmsg(base, &message, flags);
    if (operation->kind == FETCH)
        return fi_fetch_atomicmsg(base, &message, &result, &none, 1, flags);
    return fi_compare_atomicmsg(base, &message, &compare, &none, 1, &result, &none, 1, flags);
}

/* A receive from anyone has port 0. */
ssize_t base_post(Endpoint *endpoint, Operation *operation, uint16_t port)
{
    const uint64_t kept = FI_MULTI_RECV | FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE;
    const uint64_t flags = FI_COMPLETION | (operation->flags & kept);
    const fi_addr_t peer = address_of(endpoint, port);
    const struct iovec local = {operation->copy ? operation->copy : operation->buffers[0].data,
                                operation->buffers[0].size};
    const struct fi_rma_iov remote = {operation->address, local.iov_len, operation->key};
    void *none = NULL;
    const struct fi_msg plain = {&local, &none, 1, peer, operation, 0};
    const struct fi_msg_tagged tagged = {&local,    &none, 1, peer, operation->tag, operation->ignore,
                                         operation, 0};
    const struct fi_msg_rma rma = {&local, &none, 1, peer, &remote, 1, operation, 0};
    switch (operation->kind) {
    case SEND:
        return fi_sendmsg(endpoint->base, &plain, flags);
    case RECEIVE:
        return fi_recvmsg(endpoint->base, &plain, flags);
    case TAGGED_SEND:
        return fi_tsendmsg(endpoint->base, &tagged, flags);
    case TAGGED_RECEIVE:
        return fi_trecvmsg(endpoint->base, &tagged, flags);
    case READ:
        return fi_readmsg(endpoint->base, &rma, flags);
    case WRITE:
        return fi_writemsg(endpoint->base, &rma, flags);
    default:
        return post_atomic(endpoint->base, operation, local.iov_base, peer, flags);
    }
}

/* The base also reports errors that belong to none of our operations. */
static void take_error(Endpoint *endpoint)
{
    struct fi_cq_err_entry entry = {0};
    if (fi_cq_readerr(endpoint->base_queue, &entry, 0) != 1)
        return;
    entry.err = entry.prov_errno = abs(entry.err);
    const Operation *operation = LIST_FIRST(&endpoint->operations);
    while (operation && operation != entry.op_context)
        operation = LIST_NEXT(operation, link);
    if (operation)
        operation_complete(endpoint, entry);
}

void base_progress(Endpoint *endpoint)
{
    base_start(endpoint);
    struct fi_cq_tagged_entry entries[BATCH];
    ssize_t count;
    do {
        count = fi_cq_read(endpoint->base_queue, entries, BATCH);
        for (ssize_t i = 0; i < count; i++) {
            struct fi_cq_err_entry entry = {0};
            memcpy(&entry, &entries[i], sizeof entries[i]);
            operation_complete(endpoint, entry);
        }
        if (count == -FI_EAVAIL)
            take_error(endpoint);
    } while (count == BATCH || count == -FI_EAVAIL);
}
