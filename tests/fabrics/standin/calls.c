/* Turns libfabric's data transfer calls into operations. */
#include "tests/fabrics/standin/objects.h"

#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

static Buffer buffer_of(const struct iovec *pieces, void **descriptors, size_t count)
{
    require(count <= 1, "a buffer has %zu pieces, and iov_limit is 1", count);
    return count ? (Buffer){pieces->iov_base, pieces->iov_len, descriptors ? *descriptors : NULL}
                 : (Buffer){0};
}

/* For the calls that take no flags. */
static ssize_t post_with_defaults(struct fid_ep *ep, Operation operation)
{
    const Endpoint *endpoint = (Endpoint *)ep;
    const Side *side = kinds[operation.kind].direction == FI_RECV ? &endpoint->receive : &endpoint->transmit;
    operation.flags = operation.silent ? FI_INJECT : side->default_flags;
    return operation_post(ep, &operation);
}

static ssize_t call_tsend(struct fid_ep *ep, const void *data, size_t size, void *descriptor, fi_addr_t peer,
                          uint64_t tag, void *context)
{
    return post_with_defaults(ep, (Operation){.kind = TAGGED_SEND,
                                              .buffers = {{(void *)data, size, descriptor}},
                                              .peer = peer,
                                              .tag = tag,
                                              .context = context});
}

static ssize_t call_trecv(struct fid_ep *ep, void *data, size_t size, void *descriptor, fi_addr_t peer,
                          uint64_t tag, uint64_t ignore, void *context)
{
    return post_with_defaults(ep, (Operation){.kind = TAGGED_RECEIVE,
                                              .buffers = {{data, size, descriptor}},
                                              .peer = peer,
                                              .tag = tag,
                                              .ignore = ignore,
                                              .context = context});
}

static ssize_t call_tinject(struct fid_ep *ep, const void *data, size_t size, fi_addr_t peer, uint64_t tag)
{
    return post_with_defaults(ep, (Operation){.kind = TAGGED_SEND,
                                              .buffers = {{(void *)data, size, NULL}},
                                              .peer = peer,
                                              .tag = tag,
                                              .silent = true});
}

static ssize_t call_send(struct fid_ep *ep, const void *data, size_t size, void *descriptor, fi_addr_t peer,
                         void *context)
{
    return post_with_defaults(ep, (Operation){.kind = SEND,
                                              .buffers = {{(void *)data, size, descriptor}},
                                              .peer = peer,
                                              .context = context});
}

static ssize_t call_recv(struct fid_ep *ep, void *data, size_t size, void *descriptor, fi_addr_t peer,
                         void *context)
{
    return post_with_defaults(
        ep, (Operation){
                .kind = RECEIVE, .buffers = {{data, size, descriptor}}, .peer = peer, .context = context});
}

static ssize_t call_inject(struct fid_ep *ep, const void *data, size_t size, fi_addr_t peer)
{
    return post_with_defaults(
        ep, (Operation){.kind = SEND, .buffers = {{(void *)data, size, NULL}}, .peer = peer, .silent = true});
}

static ssize_t call_inject_write(struct fid_ep *ep, const void *data, size_t size, fi_addr_t peer,
                                 uint64_t address, uint64_t key)
{
    return post_with_defaults(ep, (Operation){.kind = WRITE,
                                              .buffers = {{(void *)data, size, NULL}},
                                              .peer = peer,
                                              .address = address,
                                              .key = key,
                                              .remote_size = size,
                                              .silent = true});
}

static ssize_t post_message(struct fid_ep *ep, Kind kind, const struct fi_msg *message, uint64_t flags)
{
    const Operation operation = {.kind = kind,
                                 .flags = flags,
                                 .context = message->context,
                                 .buffers = {buffer_of(message->msg_iov, message->desc, message->iov_count)},
                                 .peer = message->addr};
    return operation_post(ep, &operation);
}

static ssize_t post_tagged(struct fid_ep *ep, Kind kind, const struct fi_msg_tagged *message, uint64_t flags)
{
    const Operation operation = {.kind = kind,
                                 .flags = flags,
                                 .context = message->context,
                                 .buffers = {buffer_of(message->msg_iov, message->desc, message->iov_count)},
                                 .peer = message->addr,
                                 .tag = message->tag,
                                 .ignore = message->ignore};
    return operation_post(ep, &operation);
}

static ssize_t post_rma(struct fid_ep *ep, Kind kind, const struct fi_msg_rma *message, uint64_t flags)
{
    const Buffer buffer = buffer_of(message->msg_iov, message->desc, message->iov_count);
    require(message->rma_iov_count == 1 && message->rma_iov->len == buffer.size,
            "the remote side of %s is not one piece of the local size", kinds[kind].name);
    const Operation operation = {.kind = kind,
                                 .flags = flags,
                                 .context = message->context,
                                 .buffers = {buffer},
                                 .peer = message->addr,
                                 .address = message->rma_iov->addr,
                                 .key = message->rma_iov->key,
                                 .remote_size = buffer.size};
    return operation_post(ep, &operation);
}

static ssize_t call_sendmsg(struct fid_ep *ep, const struct fi_msg *message, uint64_t flags)
{
    return post_message(ep, SEND, message, flags);
}

static ssize_t call_recvmsg(struct fid_ep *ep, const struct fi_msg *message, uint64_t flags)
{
    return post_message(ep, RECEIVE, message, flags);
}

static ssize_t call_tsendmsg(struct fid_ep *ep, const struct fi_msg_tagged *message, uint64_t flags)
{
    return post_tagged(ep, TAGGED_SEND, message, flags);
}

static ssize_t call_trecvmsg(struct fid_ep *ep, const struct fi_msg_tagged *message, uint64_t flags)
{
    return post_tagged(ep, TAGGED_RECEIVE, message, flags);
}

static ssize_t call_readmsg(struct fid_ep *ep, const struct fi_msg_rma *message, uint64_t flags)
{
    return post_rma(ep, READ, message, flags);
}

static ssize_t call_writemsg(struct fid_ep *ep, const struct fi_msg_rma *message, uint64_t flags)
{
    return post_rma(ep, WRITE, message, flags);
}

static struct fi_ops_msg message_calls = {.size = sizeof message_calls,
                                          .recv = call_recv,
                                          .recvmsg = call_recvmsg,
                                          .send = call_send,
                                          .sendmsg = call_sendmsg,
                                          .inject = call_inject};
static struct fi_ops_tagged tagged_calls = {.size = sizeof tagged_calls,
                                            .recv = call_trecv,
                                            .recvmsg = call_trecvmsg,
                                            .send = call_tsend,
                                            .sendmsg = call_tsendmsg,
                                            .inject = call_tinject};
static struct fi_ops_rma rma_calls = {.size = sizeof rma_calls,
                                      .readmsg = call_readmsg,
                                      .writemsg = call_writemsg,
                                      .inject = call_inject_write};

void calls_install(struct fid_ep *ep)
{
    ep->msg = &message_calls;
    ep->tagged = &tagged_calls;
    ep->rma = &rma_calls;
    ep->atomic = &atomic_calls;
}
