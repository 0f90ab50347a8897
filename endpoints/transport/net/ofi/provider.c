/* Starts and stops the chosen provider, and says what it can do. One thread at a time enters. */
#include "endpoints/base/config.h"
#include "endpoints/base/settings.h"
#include "endpoints/transport/net/library.h"
#include "endpoints/transport/net/ofi/ofi.h"

#include <stdio.h>

enum { REGISTER_ALWAYS = 1 };

static Result explain_no_provider(void)
{
    char name[128];
    ofi_requested_provider(name, sizeof name);
    if (!name[0])
        result_note("libfabric has no provider with reliable, tagged messages between hosts");
    else
        result_note("FI_PROVIDER is '%s', but libfabric has no such provider with reliable, tagged messages "
                    "between hosts on an interface here; strand_info lists those that it has",
                    name);
    return RESULT_UNSUPPORTED;
}

/* Before 2.0, ofi_rxm gives a buffer back while a long message is still arriving in it. */
static bool can_multi_receive(const struct fi_info *info)
{
    return (info->caps & FI_MULTI_RECV) && !ofi.traits.overruns_buffers &&
           (!strstr(info->fabric_attr->prov_name, ";") ||
            (strstr(info->fabric_attr->prov_name, "ofi_rxm") && ofi.version() >= FI_VERSION(2, 0)));
}

static bool can_read(const struct fi_info *info)
{
    return (info->caps & FI_RMA) && info->domain_attr->mr_key_size <= sizeof(uint64_t);
}

static void adopt_provider(unsigned workers)
{
    const struct fi_info *info = ofi.info = ofi.devices[0].info;
    const struct fi_domain_attr *domain = info->domain_attr;
    ofi.tier = ofi_tier_of(info);
    ofi.traits = ofi_traits_of(info);
    ofi.scalable = ofi_is_scalable(info) && (info->caps & FI_NAMED_RX_CTX);
    const size_t offered =
        size_min(size_min(domain->max_ep_tx_ctx, domain->max_ep_rx_ctx), 1 << CONTEXT_BITS);
    ofi.workers_per_site = ofi.scalable ? (unsigned)size_min(offered / ROLES, workers) : 1;
    ofi.registers_local = (domain->mr_mode & FI_MR_LOCAL) || setting_ofi_register == REGISTER_ALWAYS;
    ofi.registers = ofi.registers_local || (ofi.traits.caches && can_read(info));
    ofi.progress_is_shared = ofi.tier == TIER_SOCKETS;
    const bool sockets = ofi.tier != TIER_HARDWARE && ofi.tier != TIER_LAYERED;
    ofi.inject_max = sockets ? 0 : info->tx_attr->inject_size;
    ofi.multi_receive = !sockets && can_multi_receive(info);
}

static Result open_fabrics(void)
{
    for (Device *device = ofi.devices; device < ofi.devices + ofi.device_count; device++) {
        const int code = ofi.open_fabric(device->info->fabric_attr, &device->fabric, NULL);
        if (code) {
            device->fabric = NULL;
            const Result result = ofi_fail("fi_fabric", code);
            ofi_stop();
            return result;
        }
    }
    return RESULT_OK;
}

Result ofi_start(const DriverOptions *options)
{
    Result result = ofi_load() == RESULT_OK ? RESULT_OK : RESULT_UNSUPPORTED;
    if (result == RESULT_OK) {
        ofi_find_devices(options);
        if (!ofi.host_devices)
            result = explain_no_provider();
        else if (!ofi.device_count)
            result = result_fail("libfabric offers a device, but not when asked for it by name");
    }
    if (result == RESULT_OK) {
        adopt_provider(options->workers);
        /* Where the launcher tells psm3 of 2 to 16 local ranks, it makes each context's queues four times as
         * large. It reads this whenever a context opens, so the variable has to stay. */
        if (ofi.traits.whole_contexts)
            setenv("PSM3_SHM_LONG_MTU", "8192", false);
        result = open_fabrics();
    }
    library_restore(); /* sockets reads its variables as the fabric opens */
    return result;
}

void ofi_stop(void)
{
    for (; ofi.device_count; ofi.device_count--) {
        const Device *device = &ofi.devices[ofi.device_count - 1];
        if (device->fabric)
            fi_close(&device->fabric->fid);
        ofi.freeinfo(device->info);
    }
    ofi.info = NULL;
}

static unsigned share_of_contexts(void)
{
    if (ofi.traits.workers_least)
        return (unsigned)size_max(ofi.traits.workers_least, (size_t)endpoints_config.cores);
    const size_t of_host = (size_t)ofi.traits.card_contexts * ofi.host_devices;
    return of_host ? (unsigned)size_max(of_host / (size_t)endpoints_config.local_size, 1) : 0;
}

Abilities ofi_assess(ContextSet *contexts)
{
    const struct fi_info *info = ofi.info;
    const bool fast = ofi.tier == TIER_HARDWARE;
    const bool reads = can_read(info);
    /* On iWARP a write completes before it has arrived, whatever is asked. */
    const bool one_sided = reads && !(info->fabric_attr->name && strstr(info->fabric_attr->name, "iWARP"));
    /* A provider that does RMA in software has no need to pin memory or to tell the card of it. */
    const bool offloads = fast && one_sided && !ofi.traits.may_emulate_rma &&
                          (info->domain_attr->mr_mode & (FI_MR_ALLOCATED | FI_MR_ENDPOINT));
    Abilities abilities = {
        .provider.scalable = ofi.scalable,
        .transfer_max = size_min(info->ep_attr->max_msg_size, 1 << 30),
        .inject_max = ofi.inject_max,
        .receives_max = ofi.tier == TIER_TCP ? 0 : info->rx_attr->size, /* its queue grows past that size */
        .workers_max = share_of_contexts(),
        .fast = fast,
        .multi_receive = ofi.multi_receive,
        .reads = reads,
        .one_sided = one_sided,
        .offloads = offloads,
        .caches_pages = ofi.traits.caches_pages,
        .offloads_atomics = offloads && ofi.traits.card_atomics,
        .registers = ofi.registers,
        .counters = contexts->counter,
        .crossings = ofi.tier == TIER_TCP || ofi.tier == TIER_LAYERED_TCP,
        .posts_block = ofi.traits.posts_block,
        .lacks_descriptor = contexts->descriptor < 0,
    };
    snprintf(abilities.provider.name, sizeof abilities.provider.name, "%s", info->fabric_attr->prov_name);
    return abilities;
}
