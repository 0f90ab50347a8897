/* The insides of the libfabric driver. */
#pragma once

#include "endpoints/transport/net/driver.h"

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

/* A worker's transmit and receive contexts, by what they carry. */
typedef enum { ROLE_TAGGED, ROLE_RMA, ROLE_MESSAGE, ROLE_COUNTED, ROLES } Role;

/* An address has room to name this many receive contexts. */
enum { CONTEXT_BITS = 8 };

/* How a context set's completions can wake a sleeper. */
typedef enum {
    WAKE_BY_QUEUE, /* the completion queue's descriptor, if the provider gives one */
    WAKE_BY_IDLE_QUEUE,
    WAKE_NEVER
} WakeMethod;

/* Fixed between start and stop. */
typedef struct {
    typeof(fi_getinfo) *getinfo;
    typeof(fi_dupinfo) *dupinfo;
    typeof(fi_freeinfo) *freeinfo;
    typeof(fi_fabric) *open_fabric;
    typeof(fi_strerror) *strerror;
    typeof(fi_version) *version;

    struct fi_info *info;
    struct fid_fabric *fabric;
    unsigned workers_per_site;
    bool scalable, registers_local, progress_is_shared;
    WakeMethod wake;
} Ofi;

extern Ofi ofi;

/* A domain and its endpoint. A scalable endpoint serves several workers, and any other just one. */
typedef struct {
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
    int descriptor;
};

/* provider.c */
Result ofi_start(bool loopback_only, Abilities *abilities);
void ofi_stop(void);
COLD Result ofi_fail(const char *call, long code);

/* contexts.c */
Result ofi_open(unsigned index, ContextSet **opened, Address *address);
void ofi_close(ContextSet *contexts);
Result ofi_connect(ContextSet *contexts, const Address *address, Destination *destination);
void ofi_disconnect(ContextSet *contexts, const Destination *destination);
int ofi_prepare_sleep(ContextSet *contexts);
