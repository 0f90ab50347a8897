/* Loads libfabric, and chooses a provider and a device. One thread at a time enters. */
#include "endpoints/base/settings.h"
#include "endpoints/transport/net/frame.h"
#include "endpoints/transport/net/library.h"
#include "endpoints/transport/net/nearest.h"
#include "endpoints/transport/net/ofi/ofi.h"

#include <ctype.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define API_VERSION FI_VERSION(1, 17)

/* Asking for FI_REMOTE_COMM would hide the loopback interface. */
static const uint64_t NEEDED_CAPS = FI_MSG | FI_TAGGED;

/* Better ones first. */
typedef enum { TIER_HARDWARE, TIER_TCP, TIER_LAYERED_TCP, TIER_SOCKETS, TIER_UDP, TIER_UNUSABLE } Tier;
typedef enum { REACH_IPV4, REACH_IPV6, REACH_LINK, REACH_LOOPBACK, REACH_LOOPBACK_IPV6, REACHES } Reach;

enum { REGISTER_ALWAYS = 1 };

Ofi ofi;

Result ofi_fail(const char *call, long code)
{
    return result_fail("libfabric's %s failed: %s", call, ofi.strerror((int)-code));
}

static bool is_named(const struct fi_info *info, const char *name)
{
    return strcasecmp(info->fabric_attr->prov_name, name) == 0;
}

static Reach reach_of(const struct fi_info *info)
{
    const uint32_t format = info->addr_format;
    if (!info->src_addr || (format != FI_SOCKADDR && format != FI_SOCKADDR_IN && format != FI_SOCKADDR_IN6))
        return REACH_IPV4;
    const struct sockaddr_in *four = info->src_addr;
    const struct sockaddr_in6 *six = info->src_addr;
    if (four->sin_family == AF_INET)
        return ntohl(four->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET ? REACH_LOOPBACK : REACH_IPV4;
    if (IN6_IS_ADDR_LOOPBACK(&six->sin6_addr))
        return REACH_LOOPBACK_IPV6;
    return IN6_IS_ADDR_LINKLOCAL(&six->sin6_addr) ? REACH_LINK : REACH_IPV6;
}

/* In 1.17 shm names neither capability, but its addresses are text. */
static bool is_shared_memory(const struct fi_info *info)
{
    return !(info->caps & FI_REMOTE_COMM) && reach_of(info) < REACH_LOOPBACK &&
           ((info->caps & FI_LOCAL_COMM) || info->addr_format == FI_ADDR_STR);
}

static Tier tier_of(const struct fi_info *info)
{
    const char *name = info->fabric_attr->prov_name;
    if (is_shared_memory(info) || info->ep_attr->max_msg_size < FRAME_MAX || strstr(name, "mrail") ||
        info->ep_attr->mem_tag_format >> (TAG_BITS - 1) == 0)
        return TIER_UNUSABLE;
    if (is_named(info, "tcp") || is_named(info, "net"))
        return TIER_TCP;
    if (!strncmp(name, "tcp;", 4) || !strncmp(name, "net;", 4))
        return TIER_LAYERED_TCP;
    if (is_named(info, "sockets"))
        return TIER_SOCKETS;
    return strncmp(name, "udp", 3) ? TIER_HARDWARE : TIER_UDP;
}

static unsigned rank_of(const struct fi_info *info, bool loopback_only)
{
    const Reach reach = reach_of(info);
    return tier_of(info) * REACHES + (loopback_only ? (reach + REACHES - REACH_LOOPBACK) % REACHES : reach);
}

static bool is_scalable(const struct fi_info *info)
{
    return info->domain_attr->max_ep_tx_ctx >= ROLES && info->domain_attr->max_ep_rx_ctx >= ROLES;
}

/* FI_PROVIDER without the spaces around it; empty if it is not set. */
static void requested_provider(char *name, size_t size)
{
    const char *text = getenv("FI_PROVIDER");
    for (text = text ? text : ""; isspace((unsigned char)*text);)
        text++;
    snprintf(name, size, "%s", text);
    for (size_t length = strlen(name); length && isspace((unsigned char)name[length - 1]);)
        name[--length] = '\0';
}

/* Leaves the environment changed for the first query, in which libfabric reads it. */
static Result load(void)
{
    /* Without these, libraries that libfabric links take over the program's signals. */
    library_default("IPATH_NO_BACKTRACE", "1");
    library_default("HFI_NO_BACKTRACE", "1");
    const LibrarySymbol symbols[] = {
        {"fi_getinfo", &ofi.getinfo},    {"fi_dupinfo", &ofi.dupinfo},   {"fi_freeinfo", &ofi.freeinfo},
        {"fi_fabric", &ofi.open_fabric}, {"fi_strerror", &ofi.strerror}, {"fi_version", &ofi.version},
    };
    const Result result = library_load("libfabric.so.1", symbols, COUNT_OF(symbols));
    if (result != RESULT_OK)
        return result;
    if (ofi.version() < API_VERSION)
        return result_fail("libfabric is version %u.%u; Strand needs 1.17 or later", FI_MAJOR(ofi.version()),
                           FI_MINOR(ofi.version()));

    char name[128];
    requested_provider(name, sizeof name);
    if (ofi.version() == API_VERSION && !strcasecmp(name, "tcp")) {
        /* What later versions call tcp is net in 1.17, whose tcp needs ofi_rxm on top. */
        strcpy(name, "net,tcp");
        library_default("FI_NET_IFACE", getenv("FI_TCP_IFACE"));
        library_default("FI_NET_PORT_LOW_RANGE", getenv("FI_TCP_PORT_LOW_RANGE"));
        library_default("FI_NET_PORT_HIGH_RANGE", getenv("FI_TCP_PORT_HIGH_RANGE"));
    }
    if (getenv("FI_PROVIDER"))
        library_set("FI_PROVIDER", name[0] ? name : "^none");

    /* sockets sleeps for ten seconds, inside the send, between attempts to reach a peer that is gone. */
    library_default("FI_SOCKETS_MAX_CONN_RETRY", "1");

    /* sockets leaves part of a header in the kernel until the rest has come. The kernel charges those bytes
     * with the whole segment that brought them, and if that fills the buffer, never asks for the rest. */
    library_default("FI_SOCKETS_MAX_BUF_SZ", "4194304");

    /* tcp keeps 1024 buffers of this size for each endpoint, for tagged messages that nobody expects. */
    library_default("FI_TCP_MAX_RX_SIZE", "128");

    /* At its defaults ofi_rxm takes about 100 MB for each endpoint. */
    library_default("FI_OFI_RXM_MSG_RX_SIZE", "128");
    library_default("FI_OFI_RXM_MSG_TX_SIZE", "128");
    library_default("FI_OFI_RXM_RX_SIZE", "1024");
    library_default("FI_OFI_RXM_TX_SIZE", "1024");
    return RESULT_OK;
}

/* What libfabric offers with those capabilities, or NULL. `like` narrows it to one provider and device. */
static struct fi_info *query(uint64_t caps, const struct fi_info *like)
{
    struct fi_info *hints = ofi.dupinfo(NULL), *found = NULL;
    if (!hints)
        return NULL;
    hints->caps = caps;
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->threading = caps & FI_NAMED_RX_CTX ? FI_THREAD_COMPLETION : FI_THREAD_DOMAIN;
    hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    hints->domain_attr->mr_mode =
        FI_MR_LOCAL | FI_MR_ENDPOINT | FI_MR_PROV_KEY | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED;
    if (like) {
        hints->addr_format = like->addr_format;
        hints->fabric_attr->prov_name = like->fabric_attr->prov_name;
        hints->fabric_attr->name = like->fabric_attr->name;
        hints->domain_attr->name = like->domain_attr->name;
    }
    if (ofi.getinfo(API_VERSION, NULL, NULL, 0, hints, &found) != 0)
        found = NULL;
    hints->fabric_attr->prov_name = hints->fabric_attr->name = hints->domain_attr->name = NULL;
    ofi.freeinfo(hints);
    return found;
}

static const struct fi_pci_attr *pci_of(const struct fi_info *info)
{
    const struct fi_bus_attr *bus = info->nic ? info->nic->bus_attr : NULL;
    return bus && bus->bus_type == FI_BUS_PCI ? &bus->attr.pci : NULL;
}

static const struct fi_info *choose(const struct fi_info *offers, bool loopback_only)
{
    const struct fi_info *best = NULL;
    for (const struct fi_info *info = offers; info; info = info->next) {
        if (tier_of(info) != TIER_UNUSABLE &&
            (!best || rank_of(info, loopback_only) < rank_of(best, loopback_only)))
            best = info;
    }
    const struct fi_info *rivals[DEVICES_MAX];
    PciAddress devices[DEVICES_MAX];
    unsigned count = 0;
    for (const struct fi_info *info = best; info && count < DEVICES_MAX; info = info->next) {
        const struct fi_pci_attr *pci = pci_of(info);
        bool eligible = pci && is_named(info, best->fabric_attr->prov_name) &&
                        rank_of(info, loopback_only) == rank_of(best, loopback_only);
        for (unsigned i = 0; eligible && i < count; i++)
            eligible = strcmp(rivals[i]->domain_attr->name, info->domain_attr->name) != 0;
        if (eligible) {
            devices[count] = (PciAddress){pci->domain_id, pci->bus_id, pci->device_id, pci->function_id};
            rivals[count++] = info;
        }
    }
    return count > 1 ? rivals[nearest_device(devices, count, (unsigned)peer_self)] : best;
}

/* A copy of `chosen` with as many of the optional capabilities as it has. Asking for them at the start would
 * put a slow provider that has them before a fast one that does not. */
static struct fi_info *enrich(const struct fi_info *chosen)
{
    const uint64_t base = NEEDED_CAPS | (is_scalable(chosen) ? FI_NAMED_RX_CTX : 0);
    const uint64_t wishes[] = {base | FI_RMA | FI_ATOMIC, base | FI_RMA, base};
    for (unsigned i = 0; i < COUNT_OF(wishes); i++) {
        struct fi_info *offers = query(wishes[i], chosen), *info = offers;
        while (info &&
               !(is_named(info, chosen->fabric_attr->prov_name) && reach_of(info) == reach_of(chosen)))
            info = info->next;
        info = info ? ofi.dupinfo(info) : NULL;
        ofi.freeinfo(offers);
        if (info)
            return info;
    }
    return ofi.dupinfo(chosen);
}

static Result find_provider(bool loopback_only)
{
    struct fi_info *offers = query(NEEDED_CAPS, NULL);
    const struct fi_info *chosen = choose(offers, loopback_only);
    ofi.info = chosen ? enrich(chosen) : NULL;
    ofi.freeinfo(offers);
    return ofi.info ? RESULT_OK : RESULT_UNSUPPORTED;
}

static Result explain_no_provider(void)
{
    char name[128];
    requested_provider(name, sizeof name);
    if (!name[0])
        return result_fail("libfabric has no provider with reliable, tagged messages between hosts");
    return result_fail(
        "FI_PROVIDER is '%s', but libfabric has no such provider with reliable, tagged messages "
        "between hosts on an interface here; strand_info lists those that it has",
        name);
}

static NetProvider describe_provider(const struct fi_info *info)
{
    NetProvider provider = {.scalable = is_scalable(info)};
    snprintf(provider.name, sizeof provider.name, "%s", info->fabric_attr->prov_name);
    return provider;
}

static void adopt_provider(Abilities *abilities)
{
    const struct fi_info *info = ofi.info;
    const struct fi_domain_attr *domain = info->domain_attr;
    ofi.scalable = is_scalable(info) && (info->caps & FI_NAMED_RX_CTX);
    const size_t offered =
        size_min(size_min(domain->max_ep_tx_ctx, domain->max_ep_rx_ctx), 1 << CONTEXT_BITS);
    ofi.workers_per_site = ofi.scalable ? (unsigned)offered / ROLES : 1;
    ofi.registers_local = (domain->mr_mode & FI_MR_LOCAL) || setting_ofi_register == REGISTER_ALWAYS;
    const Tier tier = tier_of(info);
    ofi.progress_is_shared = tier == TIER_SOCKETS;
    ofi.wake = tier == TIER_TCP ? WAKE_BY_IDLE_QUEUE : tier >= TIER_SOCKETS ? WAKE_NEVER : WAKE_BY_QUEUE;
    *abilities = (Abilities){
        .provider = describe_provider(info),
        .transfer_max = size_min(info->ep_attr->max_msg_size, 1 << 30),
        .receives_max = tier == TIER_TCP ? 0 : info->rx_attr->size, /* its queue grows past that size */
        .crossings = tier == TIER_TCP || tier == TIER_LAYERED_TCP,
        .lacks_descriptor = ofi.wake == WAKE_NEVER,
        .one_sided = (info->caps & FI_RMA) && domain->mr_key_size <= sizeof(uint64_t),
        /* A registration has to outlive its work request, and a counter does not say which one ended. */
        .counters = (info->caps & FI_RMA) && !ofi.registers_local,
    };
    abilities->provider.scalable = ofi.scalable;
}

Result ofi_start(bool loopback_only, Abilities *abilities)
{
    Result result = load();
    if (result == RESULT_OK)
        result = find_provider(loopback_only);
    const int code = result == RESULT_OK ? ofi.open_fabric(ofi.info->fabric_attr, &ofi.fabric, NULL) : 0;
    library_restore(); /* sockets reads its variables as the fabric opens */
    if (result != RESULT_OK)
        return result == RESULT_UNSUPPORTED ? explain_no_provider() : result;
    if (code) {
        ofi.freeinfo(ofi.info);
        return ofi_fail("fi_fabric", code);
    }
    adopt_provider(abilities);
    return RESULT_OK;
}

void ofi_stop(void)
{
    fi_close(&ofi.fabric->fid);
    ofi.freeinfo(ofi.info);
    ofi.fabric = NULL;
    ofi.info = NULL;
}

static void list_once(NetProviders *found, const struct fi_info *info)
{
    for (unsigned i = 0; i < found->count; i++) {
        if (is_named(info, found->providers[i].name))
            return;
    }
    if (found->count < NET_PROVIDERS_MAX)
        found->providers[found->count++] = describe_provider(info);
}

Result ofi_list_providers(NetProviders *found)
{
    const Result result = load();
    struct fi_info *offers = result == RESULT_OK ? query(NEEDED_CAPS, NULL) : NULL;
    library_restore();
    if (result != RESULT_OK)
        return result;
    snprintf(found->libfabric_version, sizeof found->libfabric_version, "%u.%u", FI_MAJOR(ofi.version()),
             FI_MINOR(ofi.version()));
    for (Tier tier = TIER_HARDWARE; tier < TIER_UNUSABLE; tier++) {
        for (const struct fi_info *info = offers; info; info = info->next) {
            if (tier_of(info) == tier)
                list_once(found, info);
        }
    }
    ofi.freeinfo(offers);
    return RESULT_OK;
}
