/* A stand-in for libfabric.so.1 that plays a hardware provider over the real library's `tcp;ofi_rxm` on
 * loopback. A program that breaks one of the provider's rules is told which, and aborted. Calls that Strand
 * has no use for are null in the tables of operations.
 *
 * STANDIN_PROFILE           cxi, efa, verbs, opx or psm3; verbs-rxd is InfiniBand without an IP address, and
 *                           psm3-ethernet is psm3 on a plain Ethernet interface
 * STANDIN_CARDS             cards with spaces between them, each DOMAIN,FABRIC,PCI,up or ...,down; for
 *                           example "cxi0,cxi,0000:41:00.0,up cxi1,cxi,0000:c1:00.0,down"
 * STANDIN_VERSION           what fi_version reports, and whose behaviour is played; 2.6 by default
 * STANDIN_LIBRARY           the path of a real library other than the one that the build found
 * STANDIN_DOMAINS           the most domains that a process may have open
 * STANDIN_ENDPOINTS         likewise for endpoints; each context of a scalable one counts
 * STANDIN_REGISTRATIONS     likewise for regions
 * STANDIN_REGISTERED_BYTES  likewise for the sum of their sizes
 * STANDIN_LOCAL_MR=1        FI_MR_LOCAL is required
 * STANDIN_BROKEN=1          the provider is offered, but fi_domain fails
 * STANDIN_FAIL_COMPLETION   the process's RMA read or write of this number, from 1, completes in error
 *
 * Unlike a card, the base needs both sides to poll: for RMA too, and to connect, until which posts get
 * FI_EAGAIN. The real library's `tcp` offers on loopback follow the profile's, unchecked and uncounted. */
#pragma once

#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { STANDIN_CARDS_MAX = 16 };

/* The provider's text for the error that STANDIN_FAIL_COMPLETION causes. */
#define STANDIN_FAILURE_TEXT "the stand-in's card dropped the transfer"

typedef struct {
    uint64_t open, peak, refused;
} StandinGauge;

/* For the whole process, since it began. Posts that got FI_EAGAIN do not count. */
typedef struct {
    StandinGauge domains, endpoints, regions, registered_bytes;
    uint64_t scalable_endpoints;
    uint64_t registration_calls;
    uint64_t device_registrations; /* the program's and the provider's own, less the hits in its cache */
    uint64_t injects;              /* also counted as sends, tagged sends, writes or atomics */
    uint64_t sends, tagged_sends, reads, writes, atomics;
    uint64_t receives, multi_receives, tagged_receives;
    uint64_t emulated_rma;                       /* reads and writes that efa did not give to the device */
    uint64_t card_operations[STANDIN_CARDS_MAX]; /* all but receives, in the order of STANDIN_CARDS */
    uint64_t queues, queues_with_wait_object;
    uint64_t api_version, av_count, local_mr; /* of the latest fabric, address vector and domain */
    uint64_t auth_key_size, auth_key[2];      /* of the latest endpoint */
} StandinCounts;

StandinCounts standin_counts(void);

/* False if the process has not loaded the stand-in. */
static inline bool standin_find_counts(StandinCounts *counts)
{
    void *library = dlopen("libfabric.so.1", RTLD_NOW | RTLD_NOLOAD);
    StandinCounts (*function)(void) = library ? dlsym(library, "standin_counts") : NULL;
    if (function)
        *counts = function();
    return function;
}
