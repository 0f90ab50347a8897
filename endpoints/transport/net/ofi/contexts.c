/* A worker's libfabric objects. Where the provider has scalable endpoints, a worker is four transmit and four
 * receive contexts of one; elsewhere it is a domain with a plain endpoint. Either way it has a completion
 * queue and a counter of its own, so workers share no lock. Domains take the near devices in turn. */
#include "endpoints/base/config.h"
#include "endpoints/base/memory.h"
#include "endpoints/transport/net/frame.h"
#include "endpoints/transport/net/ofi/ofi.h"

#include <rdma/fi_cm.h>

/* An address is the worker's place on its site, then the site's name. */
enum { NAME_OFFSET = 8, NAME_BYTES_MAX = 512 };

static Lock sites_lock;
static Site sites[WORKERS_MAX];

/* Takes a pointer to any libfabric object, since all begin with their fid. */
static void close_object(void *object)
{
    if (object)
        fi_close(object);
}

static void site_close(Site *site)
{
    close_object(site->endpoint);
    close_object(site->addresses);
    close_object(site->domain);
    *site = (Site){0};
}

static Result site_open(Site *site)
{
    struct fi_info *info = site->device->info;
    int code = fi_domain(site->device->fabric, info, &site->domain, NULL);
    if (code)
        return ofi_fail("fi_domain", code);
    struct fi_av_attr table = {.type = FI_AV_TABLE,
                               .count = (size_t)endpoints_config.size,
                               .rx_ctx_bits = ofi.scalable ? CONTEXT_BITS : 0};
    if ((code = fi_av_open(site->domain, &table, &site->addresses, NULL)) != 0)
        return ofi_fail("fi_av_open", code);
    if (!ofi.scalable) {
        if ((code = fi_endpoint(site->domain, info, &site->endpoint, NULL)) != 0)
            return ofi_fail("fi_endpoint", code);
        code = fi_ep_bind(site->endpoint, &site->addresses->fid, 0);
        return code ? ofi_fail("fi_ep_bind", code) : RESULT_OK;
    }
    info->ep_attr->tx_ctx_cnt = info->ep_attr->rx_ctx_cnt = ofi.workers_per_site * ROLES;
    if ((code = fi_scalable_ep(site->domain, info, &site->endpoint, NULL)) != 0)
        return ofi_fail("fi_scalable_ep", code);
    if ((code = fi_scalable_ep_bind(site->endpoint, &site->addresses->fid, 0)) != 0)
        return ofi_fail("fi_scalable_ep_bind", code);
    code = fi_enable(site->endpoint);
    return code ? ofi_fail("fi_enable", code) : RESULT_OK;
}

static void open_waitable_queue(ContextSet *contexts, struct fid_cq **queue, size_t size)
{
    struct fi_cq_attr attributes = {.format = FI_CQ_FORMAT_DATA, .wait_obj = FI_WAIT_FD, .size = size};
    if (fi_cq_open(contexts->site->domain, &attributes, queue, NULL) != 0)
        *queue = NULL;
    else if (fi_control(&(*queue)->fid, FI_GETWAIT, &contexts->descriptor) != 0)
        contexts->descriptor = DRIVER_NO_DESCRIPTOR;
}

/* With the native TCP provider, the descriptor of any queue of a domain covers that domain's sockets. That
 * of a queue in use is also signalled for each completion, which costs a system call and in 1.17 is never
 * cleared. So the helper thread waits on a second queue, to which nothing is bound. */
static Result open_queues(ContextSet *contexts)
{
    contexts->descriptor = DRIVER_NO_DESCRIPTOR;
    if (ofi.tier == TIER_TCP)
        open_waitable_queue(contexts, &contexts->idle_queue, 1);
    else if (ofi.traits.signals)
        open_waitable_queue(contexts, &contexts->queue, 0);
    struct fi_cq_attr polled = {.format = FI_CQ_FORMAT_DATA, .wait_obj = FI_WAIT_NONE};
    int code = contexts->queue ? 0 : fi_cq_open(contexts->site->domain, &polled, &contexts->queue, NULL);
    if (code)
        return ofi_fail("fi_cq_open", code);
    if (!(ofi.info->caps & FI_RMA))
        return RESULT_OK;
    struct fi_cntr_attr counter = {.events = FI_CNTR_EVENTS_COMP, .wait_obj = FI_WAIT_NONE};
    code = fi_cntr_open(contexts->site->domain, &counter, &contexts->counter, NULL);
    return code ? ofi_fail("fi_cntr_open", code) : RESULT_OK;
}

static Result bind_and_enable(const ContextSet *contexts, struct fid_ep *context, uint64_t directions,
                              bool counted)
{
    int code = 0;
    if (directions & FI_TRANSMIT)
        code = fi_ep_bind(context, &contexts->queue->fid, FI_TRANSMIT | FI_SELECTIVE_COMPLETION);
    if (!code && (directions & FI_RECV))
        code = fi_ep_bind(context, &contexts->queue->fid, FI_RECV);
    if (!code && counted && contexts->counter)
        code = fi_ep_bind(context, &contexts->counter->fid, FI_READ | FI_WRITE);
    if (code)
        return ofi_fail("fi_ep_bind", code);
    const size_t least_room = FRAME_MAX;
    if (ofi.multi_receive && (directions & FI_RECV) &&
        (code = fi_setopt(&context->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &least_room,
                          sizeof least_room)))
        return ofi_fail("fi_setopt", code);
    code = fi_enable(context);
    return code ? ofi_fail("fi_enable", code) : RESULT_OK;
}

static Result open_role(ContextSet *contexts, unsigned slot, Role role)
{
    const int index = (int)(slot * ROLES + role);
    int code = fi_tx_context(contexts->site->endpoint, index, NULL, &contexts->transmit[role], NULL);
    if (code)
        return ofi_fail("fi_tx_context", code);
    if ((code = fi_rx_context(contexts->site->endpoint, index, NULL, &contexts->receive[role], NULL)) != 0)
        return ofi_fail("fi_rx_context", code);
    const Result result =
        bind_and_enable(contexts, contexts->transmit[role], FI_TRANSMIT, role == ROLE_COUNTED);
    return result == RESULT_OK ? bind_and_enable(contexts, contexts->receive[role], FI_RECV, false) : result;
}

static Result open_roles(ContextSet *contexts, unsigned slot)
{
    Result result = RESULT_OK;
    for (Role role = 0; role < ROLES && result == RESULT_OK; role++) {
        if (ofi.scalable)
            result = open_role(contexts, slot, role);
        else
            contexts->transmit[role] = contexts->receive[role] = contexts->site->endpoint;
    }
    return ofi.scalable ? result
                        : bind_and_enable(contexts, contexts->site->endpoint, FI_TRANSMIT | FI_RECV, true);
}

static Result read_address(const ContextSet *contexts, unsigned slot, Address **address)
{
    _Alignas(uint64_t) unsigned char bytes[NAME_OFFSET + NAME_BYTES_MAX] = {(unsigned char)slot};
    size_t size = NAME_BYTES_MAX;
    const int code = fi_getname(&contexts->site->endpoint->fid, bytes + NAME_OFFSET, &size);
    if (code)
        return ofi_fail("fi_getname", code);
    *address = address_create(bytes, NAME_OFFSET + size);
    return RESULT_OK;
}

static void close_locked(ContextSet *contexts)
{
    lock_assert_held(&sites_lock);
    ofi_reserve_close(contexts);
    Site *site = contexts->site;
    for (Role role = 0; ofi.scalable && role < ROLES; role++) {
        close_object(contexts->transmit[role]);
        close_object(contexts->receive[role]);
    }
    if (--site->context_sets == 0) {
        close_object(site->endpoint);
        site->endpoint = NULL;
    }
    close_object(contexts->counter);
    close_object(contexts->queue);
    close_object(contexts->idle_queue);
    if (site->context_sets == 0)
        site_close(site);
    free(contexts);
}

static Result open_on(const Device *device, unsigned index, ContextSet **opened, Address **address)
{
    const unsigned slot = index % ofi.workers_per_site;
    ContextSet *contexts = memory_lines_or_wait(sizeof *contexts);
    Site *site = contexts->site = &sites[index / ofi.workers_per_site];
    contexts->is_first = index == 0;
    lock_acquire(&sites_lock, LOCK_LEAF);
    Result result = RESULT_OK;
    if (!site->context_sets++) {
        site->device = device;
        result = site_open(site);
    }
    if (result == RESULT_OK)
        result = open_queues(contexts);
    site_enter(site);
    if (result == RESULT_OK)
        result = open_roles(contexts, slot);
    site_leave(site);
    if (result == RESULT_OK)
        result = ofi_reserve_open(contexts);
    if (result == RESULT_OK)
        result = read_address(contexts, slot, address);
    if (result == RESULT_OK)
        *opened = contexts;
    else
        close_locked(contexts);
    lock_release(&sites_lock);
    return result;
}

/* Each rank of a host starts at another device, and one that refuses passes its turn on. */
Result ofi_open(unsigned index, ContextSet **opened, Address **address)
{
    if (index && ofi.traits.one_context)
        return result_fail("the provider has one context for a process");
    const unsigned turn = (unsigned)endpoints_config.local_rank + index / ofi.workers_per_site;
    Result result = RESULT_FAILED;
    for (unsigned i = 0; i < ofi.device_count && result != RESULT_OK; i++)
        result = open_on(&ofi.devices[(turn + i) % ofi.device_count], index, opened, address);
    return result;
}

void ofi_close(ContextSet *contexts)
{
    lock_acquire(&sites_lock, LOCK_LEAF);
    close_locked(contexts);
    lock_release(&sites_lock);
}

Result ofi_connect(ContextSet *contexts, const Address *address, Destination *destination)
{
    _Alignas(uint64_t) unsigned char name[NAME_BYTES_MAX + 1] = {0};
    if (address->size <= NAME_OFFSET || address->size > NAME_OFFSET + NAME_BYTES_MAX)
        return result_fail("its address is malformed");
    memcpy(name, address->bytes + NAME_OFFSET, address->size - NAME_OFFSET);
    fi_addr_t number;
    lock_acquire(&sites_lock, LOCK_LEAF);
    const int inserted = fi_av_insert(contexts->site->addresses, name, 1, &number, 0, NULL);
    lock_release(&sites_lock);
    if (inserted != 1)
        return ofi_fail("fi_av_insert", inserted < 0 ? inserted : -FI_EADDRNOTAVAIL);
    destination->number = number;
    destination->first_context = (uint64_t)address->bytes[0] * ROLES % (1 << CONTEXT_BITS);
    return RESULT_OK;
}

void ofi_disconnect(ContextSet *contexts, const Destination *destination)
{
    lock_acquire(&sites_lock, LOCK_LEAF);
    site_enter(contexts->site);
    fi_av_remove(contexts->site->addresses, &(fi_addr_t){destination->number}, 1, 0);
    site_leave(contexts->site);
    lock_release(&sites_lock);
}

int ofi_prepare_sleep(ContextSet *contexts)
{
    if (contexts->descriptor < 0 || contexts->idle_queue)
        return contexts->descriptor;
    struct fid *queue = &contexts->queue->fid;
    const int code = fi_trywait(contexts->site->device->fabric, &queue, 1);
    if (code == -FI_EAGAIN)
        return DRIVER_BUSY;
    return code ? DRIVER_NO_DESCRIPTOR : contexts->descriptor;
}
