/* The insides of the libfabric driver. */
#pragma once

#include "endpoints/transport/net/driver.h"
#include "endpoints/transport/net/nearest.h"

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

/* A worker's transmit and receive contexts, by what they carry. */
typedef enum { ROLE_TAGGED, ROLE_RMA, ROLE_MESSAGE, ROLE_COUNTED, ROLES } Role;

/* An address has room to name this many receive contexts. */
enum { CONTEXT_BITS = 8 };

/* Better ones first. Layered ones are for networks that a better provider would serve: psm3 on plain
 * Ethernet, or reliability in software over a card's datagrams. */
typedef enum {
    TIER_HARDWARE,
    TIER_TCP,
    TIER_LAYERED_TCP,
    TIER_LAYERED,
    TIER_SOCKETS,
    TIER_UDP,
    TIER_UNUSABLE
} Tier;

/* What a provider's source shows and its fi_info does not. */
typedef struct {
    const char *name;       /* of the core provider */
    unsigned card_contexts; /* that the processes of a host share on each card; 0 if they are plentiful */
    unsigned workers_least; /* to allow a process with fewer cores, where each is large; else 0 */
    unsigned skipped_polls; /* that may pass before one looks at the network */
    bool signals;           /* its descriptor wakes a sleeper, and costs a poller little */
    bool caches;            /* fi_mr_reg goes through its cache of registrations */
    bool caches_pages;      /* by whole pages, so that small buffers side by side are registered once */
    bool card_atomics;
    bool may_emulate_rma;
    bool spoils_keys; /* with FI_ATOMIC, a second registration in a cached range takes the first one's key
                         away */
    bool overruns_buffers; /* with FI_MULTI_RECV it takes more room than a message, unchecked */
    bool whole_contexts;   /* a context of a scalable endpoint is a whole endpoint, made at once */
    bool one_context;
    bool posts_block;
} Traits;

/* A card, or an interface. */
typedef struct {
    struct fi_info *info;
    struct fid_fabric *fabric;
} Device;

/* Fixed between start and stop. */
typedef struct {
    typeof(fi_getinfo) *getinfo;
    typeof(fi_dupinfo) *dupinfo;
    typeof(fi_freeinfo) *freeinfo;
    typeof(fi_fabric) *open_fabric;
    typeof(fi_strerror) *strerror;
    typeof(fi_version) *version;

    Device devices[DEVICES_MAX]; /* those nearest to this process */
    unsigned device_count;
    unsigned host_devices; /* of the same network, near or not */
    struct fi_info *info;  /* the first device's; the others have the same capabilities */
    Tier tier;
    Traits traits;
    unsigned workers_per_site;
    size_t inject_max;
    bool registers_local; /* every local buffer needs a descriptor */
    bool registers;       /* as in Abilities */
    bool scalable, multi_receive, progress_is_shared;
} Ofi;

extern Ofi ofi;

/* A domain and its endpoint. A scalable endpoint serves several workers, and any other just one. */
typedef struct {
    const Device *device;
    struct fid_domain *domain;
    struct fid_av *addresses;
    struct fid_ep *endpoint;
    unsigned context_sets;
    Lock progress_lock; /* see site_enter */
} Site;

/* In `sockets`, progress on one context walks all those of its endpoint, even one that is still being made.
 * That provider takes a lock for the whole domain anyway. */
static inline void site_enter(Site *site)
{
    if (ofi.progress_is_shared)
        lock_acquire(&site->progress_lock, LOCK_LEAF);
}

static inline void site_leave(Site *site)
{
    if (ofi.progress_is_shared)
        lock_release(&site->progress_lock);
}

struct ContextSet {
    Site *site;
    struct fid_ep *transmit[ROLES], *receive[ROLES]; /* all the site's endpoint, unless that is scalable */
    struct fid_cq *queue, *idle_queue;
    struct fid_cntr *counter;
    uint64_t also_counted; /* reported operations that the counter sees too */
    uint64_t failures_read, counter_reads;
    bool failure_unread; /* at the last look, the counter had seen more failures than the queue */
    int descriptor;
    bool is_first; /* of the process, so that it has none to share instead */

    /* For when the provider has no registration to give: see post_from_reserve. */
    WorkRequest reserve, *reserve_user;

    char failure[256]; /* the latest */
};

/* load.c */
Result ofi_load(void);
void ofi_requested_provider(char *name, size_t size);
COLD Result ofi_fail(const char *call, long code);

/* offers.c */
Tier ofi_tier_of(const struct fi_info *info);
Traits ofi_traits_of(const struct fi_info *info);
bool ofi_is_scalable(const struct fi_info *info);
void ofi_find_devices(const DriverOptions *options); /* sets their infos and counts */

/* provider.c */
Result ofi_start(const DriverOptions *options);
void ofi_stop(void);
Abilities ofi_assess(ContextSet *contexts);

/* contexts.c */
Result ofi_open(unsigned index, ContextSet **opened, Address **address);
void ofi_close(ContextSet *contexts);
Result ofi_connect(ContextSet *contexts, const Address *address, Destination *destination);
void ofi_disconnect(ContextSet *contexts, const Destination *destination);
int ofi_prepare_sleep(ContextSet *contexts);

/* memory.c */
Result ofi_register_work(ContextSet *contexts, WorkRequest *work);
void ofi_release(WorkRequest *work);
Result ofi_register_region(ContextSet *contexts, void *base, bool writable, RemoteRegion *region,
                           void **handle);
void ofi_deregister_region(void *handle);
Result ofi_reserve_open(ContextSet *contexts);
void ofi_reserve_close(ContextSet *contexts);
