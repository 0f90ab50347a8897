/* What the networks of this machine offer, for strand_info and tests. */
#pragma once

#include "endpoints/base/result.h"

enum { NET_PROVIDERS_MAX = 32 };

typedef struct {
    char name[48]; /* as FI_PROVIDER takes it; a layered one reads "tcp;ofi_rxm" */
    bool scalable; /* Strand uses its scalable endpoints */
    bool is_ucx;   /* and not libfabric's provider of that name */
} NetProvider;

typedef struct {
    char libfabric_version[16];
    char ucx_version[16]; /* empty if UCX was not built in or cannot be loaded */
    unsigned count;
    NetProvider providers[NET_PROVIDERS_MAX]; /* those that Strand can use, best first */
} NetProviders;

/* The provider that this process is using, or "ucx". The name is empty if no network has been started. */
NetProvider net_provider_in_use(void);
