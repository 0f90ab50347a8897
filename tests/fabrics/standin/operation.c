/* The rules for an operation, from its post to its completion. */
#include "tests/fabrics/standin/objects.h"

const KindFacts kinds[KINDS] = {
    [SEND] = {"a send", FI_MSG, FI_SEND, 0, &counts.sends},
    [TAGGED_SEND] = {"a tagged send", FI_TAGGED, FI_SEND, 0, &counts.tagged_sends},
    [RECEIVE] = {"a receive", FI_MSG, FI_RECV, 0, &counts.receives},
    [TAGGED_RECEIVE] = {"a tagged receive", FI_TAGGED, FI_RECV, 0, &counts.tagged_receives},
    [READ] = {"a read", FI_RMA, FI_READ, FI_REMOTE_READ, &counts.reads},
    [WRITE] = {"a write", FI_RMA, FI_WRITE, FI_REMOTE_WRITE, &counts.writes},
    [ATOMIC] = {"an atomic", FI_ATOMIC, FI_WRITE, FI_REMOTE_WRITE, &counts.atomics},
    [FETCH] = {"a fetching atomic", FI_ATOMIC, FI_READ, FI_REMOTE_READ | FI_REMOTE_WRITE, &counts.atomics},
    [COMPARE] = {"a comparing atomic", FI_ATOMIC, FI_READ, FI_REMOTE_READ | FI_REMOTE_WRITE, &counts.atomics},
};

static bool is_receive(const Operation *operation)
{
    return kinds[operation->kind].direction == FI_RECV;
}

static Side *side_of(Endpoint *endpoint, const Operation *operation)
{
    return is_receive(operation) ? &endpoint->receive : &endpoint->transmit;
}

/* How many words of the program's context are the provider's while the operation is in flight. */
static size_t context_words(const Operation *operation)
{
    if (!operation->reported || !profile->mode)
        return 0;
    return (profile->mode & FI_CONTEXT2 ? sizeof(struct fi_context2) : sizeof(struct fi_context)) /
           sizeof(void *);
}

static void check_descriptors(const Endpoint *endpoint, const Operation *operation)
{
    const uint64_t access = operation->kind >= ATOMIC ? FI_WRITE : kinds[operation->kind].direction;
    if (!(operation->flags & FI_INJECT))
        region_check_local(endpoint, &operation->buffers[0], access);
    region_check_local(endpoint, &operation->buffers[1], FI_READ);
    region_check_local(endpoint, &operation->buffers[2], FI_WRITE);
}

static void check_locally(Endpoint *endpoint, const Operation *operation)
{
    const KindFacts *kind = &kinds[operation->kind];
    const size_t size = operation->buffers[0].size;
    require(endpoint->enabled && side_of(endpoint, operation)->queue,
            "%s is posted on an endpoint that is not enabled or has no queue for it", kind->name);
    const uint64_t caps = kind->capability | kind->direction | (operation->flags & FI_MULTI_RECV);
    require(!(caps & ~endpoint->caps), "%s needs capabilities %#lx, which were not asked for", kind->name,
            caps & ~endpoint->caps);
    require(!(operation->flags & (FI_REMOTE_CQ_DATA | FI_FENCE | FI_PEEK | FI_CLAIM | FI_TRIGGER)),
            "%s has flags %#lx, not all of which were offered", kind->name, operation->flags);
    require(size <= profile->message_max, "%s of %zu bytes exceeds max_msg_size", kind->name, size);
    require(!(operation->flags & FI_INJECT) || (!is_receive(operation) && operation->kind != READ),
            "%s is injected", kind->name);
    require(!(operation->flags & FI_INJECT) || size <= endpoint->inject_size,
            "%s of %zu bytes exceeds inject_size, which is %zu", kind->name, size, endpoint->inject_size);
    require(operation->tag >> (profile->tag_bits - 1) <= 1, "tag %#lx has more than %u bits", operation->tag,
            profile->tag_bits);
    require(operation->context || !context_words(operation), "%s lacks the context that the mode asks for",
            kind->name);
    check_descriptors(endpoint, operation);
}

static void check_path(const EndpointRecord *from, const EndpointRecord *to, const KindFacts *kind)
{
    require(!from->down && !to->down, "%s uses a card that is down", kind->name);
    require(!strcmp(from->fabric, to->fabric), "%s goes from fabric %s to fabric %s", kind->name,
            from->fabric, to->fabric);
    require(from->xrc == to->xrc, "%s goes between an XRC domain and an RC domain", kind->name);
    require(!memcmp(from->auth_key, to->auth_key, sizeof to->auth_key),
            "%s goes between endpoints with different authorization keys", kind->name);
    require(to->caps & kind->capability, "%s goes to an endpoint that did not ask for that capability",
            kind->name);
}

static void count_post(const Endpoint *endpoint, const Operation *operation)
{
    Domain *domain = endpoint->object.domain;
    count_add(operation->flags & FI_MULTI_RECV ? &counts.multi_receives : kinds[operation->kind].count, 1);
    count_add(&counts.injects, !!(operation->flags & FI_INJECT));
    count_add(&counts.emulated_rma, endpoint->emulates_rma && kinds[operation->kind].capability == FI_RMA);
    count_add(&counts.card_operations[domain->card->index], !is_receive(operation));
    /* ofi_rxm and efa register a receive's buffer only when a large message comes for it. */
    if (!(operation->flags & FI_INJECT) && (!is_receive(operation) || profile->cache.receive_from == 1))
        cache_note_transfer(domain, operation->kind, &operation->buffers[0]);
}

/* A peer that has gone, or is not there yet, answers no request to connect: FI_EAGAIN. */
static ssize_t route(Endpoint *endpoint, Operation *operation, uint16_t *port)
{
    const KindFacts *kind = &kinds[operation->kind];
    if (is_receive(operation) && (operation->peer == FI_ADDR_UNSPEC || !(endpoint->caps & FI_DIRECTED_RECV)))
        return 0;
    const Peer peer = addresses_resolve(endpoint->addresses, operation->peer);
    if (!peer.directory)
        return -FI_EAGAIN;
    const EndpointRecord *target = directory_endpoint(peer.directory, peer.endpoint);
    check_path(directory_own_endpoint(endpoint->name.endpoint), target, kind);
    if ((*port = target->port) == 0)
        return -FI_EAGAIN;
    if (kind->remote_access)
        region_translate(peer, operation,
                         operation->action == FI_ATOMIC_READ ? FI_REMOTE_READ : kind->remote_access);
    return 0;
}

/* Reads and writes are numbered in turn, so while one is to fail, the domains post them one at a time. */
static ssize_t post_or_fail(Endpoint *endpoint, Operation *operation, uint16_t port, bool *fails)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static uint64_t posted;
    if (!settings.failing_completion || kinds[operation->kind].capability != FI_RMA)
        return base_post(endpoint, operation, port);
    pthread_mutex_lock(&lock);
    *fails = posted + 1 == settings.failing_completion;
    const ssize_t code = *fails ? 0 : base_post(endpoint, operation, port);
    posted += code == 0;
    pthread_mutex_unlock(&lock);
    return code;
}

static ssize_t launch(Endpoint *endpoint, Operation *operation)
{
    const Side *side = side_of(endpoint, operation);
    const KindFacts *kind = &kinds[operation->kind];
    uint16_t port = 0;
    bool fails = false;
    base_start(endpoint);
    ssize_t code = route(endpoint, operation, &port);
    if (!code)
        code = side->pending > side->size ? -FI_EAGAIN : post_or_fail(endpoint, operation, port, &fails);
    if (code) {
        operation_free(endpoint, operation);
        return code;
    }
    count_post(endpoint, operation);
    for (size_t i = 0; i < context_words(operation); i++)
        ((void **)operation->context)[i] = operation;
    if (fails)
        operation_complete(endpoint, (struct fi_cq_err_entry){.op_context = operation,
                                                              .flags = kind->capability | kind->direction,
                                                              .err = FI_EIO,
                                                              .prov_errno = INJECTED_ERROR});
    return 0;
}

ssize_t operation_post(struct fid_ep *ep, const Operation *wanted)
{
    Endpoint *endpoint = (Endpoint *)ep;
    Visit visit;
    visit_begin(&visit, &endpoint->object);
    Operation *operation = allocate(sizeof *operation);
    *operation = *wanted;
    Side *side = side_of(endpoint, operation);
    operation->reported = !operation->silent && (!side->selective || (operation->flags & FI_COMPLETION));
    check_locally(endpoint, operation);
    const Buffer *buffer = &operation->buffers[0];
    if ((operation->flags & FI_INJECT) && buffer->size)
        operation->copy = memcpy(allocate(buffer->size), buffer->data, buffer->size);
    LIST_INSERT_HEAD(&endpoint->operations, operation, link);
    side->pending++;
    const ssize_t code = launch(endpoint, operation);
    visit_end(&visit);
    return code;
}

void operation_free(Endpoint *endpoint, Operation *operation)
{
    side_of(endpoint, operation)->pending--;
    LIST_REMOVE(operation, link);
    free(operation->copy);
    free(operation);
}

/* The base may let go of a multi-receive buffer while a long message is still arriving in it. Messages lie
 * end to end, so all have come once they leave no gap and too little room. The release is moved to that
 * point. */
static bool finish_multi_receive(const Endpoint *endpoint, Operation *operation,
                                 struct fi_cq_err_entry *entry)
{
    const Buffer *buffer = &operation->buffers[0];
    const size_t end = entry->buf ? (char *)entry->buf + entry->len - (char *)buffer->data : 0;
    operation->received += entry->len;
    operation->end = end > operation->end ? end : operation->end;
    operation->released |= (entry->flags & FI_MULTI_RECV) != 0;
    const bool full =
        operation->received == operation->end && buffer->size - operation->end < endpoint->multi_receive_min;
    const bool finished = entry->err == FI_ECANCELED || (operation->released && (full || entry->err));
    entry->flags = finished ? entry->flags | FI_MULTI_RECV : entry->flags & ~FI_MULTI_RECV;
    return finished;
}

void operation_complete(Endpoint *endpoint, struct fi_cq_err_entry entry)
{
    Operation *operation = entry.op_context;
    const bool multiple = operation->flags & FI_MULTI_RECV;
    const bool only_releases = multiple && !entry.err && !entry.buf;
    if (!entry.err)
        check_descriptors(endpoint, operation);
    for (size_t i = 0; i < context_words(operation); i++)
        require(((void **)operation->context)[i] == operation, "the context of %s was changed in flight",
                kinds[operation->kind].name);
    if (is_receive(operation) && !entry.err) {
        const Buffer *posted = &operation->buffers[0];
        cache_note_transfer(endpoint->object.domain, operation->kind,
                            &(Buffer){multiple ? entry.buf : posted->data, entry.len, posted->descriptor});
    }
    const bool finished = !multiple || finish_multi_receive(endpoint, operation, &entry);
    Counter *counter = endpoint->counters[operation->kind];
    if (counter && !only_releases)
        ++*(entry.err ? &counter->errors : &counter->successes);
    entry.op_context = operation->context;
    if (entry.err || (operation->reported && (finished || !only_releases)))
        queue_push(side_of(endpoint, operation)->queue, &entry);
    if (finished)
        operation_free(endpoint, operation);
}
