/* Ranks what libfabric offers, and chooses a provider and its devices. One thread at a time enters. */
#include "endpoints/transport/net/frame.h"
#include "endpoints/transport/net/interface.h"
#include "endpoints/transport/net/library.h"
#include "endpoints/transport/net/ofi/ofi.h"

#include <limits.h>
#include <stdio.h>
#include <strings.h>

/* Below this efa leaves RDMA off. A later one would hide plug-in providers that were built before it, such as
 * Intel's psm3. */
#define WANTED_VERSION FI_VERSION(1, 18)

typedef struct {
    uint64_t caps;
    int mr_mode;
} Wish;

/* The least that will do. Asking for FI_REMOTE_COMM would hide the loopback interface. */
static const Wish LEAST = {FI_MSG | FI_TAGGED,
                           FI_MR_LOCAL | FI_MR_ENDPOINT | FI_MR_PROV_KEY | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED};

static const Traits known_traits[] = {
    {"tcp", .signals = true},
    {"net", .signals = true},
    {"verbs", .signals = true, .caches = true, .spoils_keys = true},
    {"cxi", .card_contexts = 256, .caches = true, .caches_pages = true, .card_atomics = true},
    {"efa", .may_emulate_rma = true},
    {"opx", .card_contexts = 160, .whole_contexts = true, .overruns_buffers = true},
    {"psm2", .card_contexts = 160, .whole_contexts = true, .posts_block = true},
    {"psm3", .workers_least = 5, .whole_contexts = true, .posts_block = true},
};

static bool is_named(const struct fi_info *info, const char *name)
{
    return strcasecmp(info->fabric_attr->prov_name, name) == 0;
}

static bool has_core(const struct fi_info *info, const char *core)
{
    const char *name = info->fabric_attr->prov_name;
    return strcspn(name, ";") == strlen(core) && strncasecmp(name, core, strlen(core)) == 0;
}

static bool same_text(const char *one, const char *other)
{
    return strcmp(one ? one : "", other ? other : "") == 0;
}

/* psm3 names its fabric after what carries it. */
static bool is_psm3_without_card(const struct fi_info *info)
{
    const char *fabric = info->fabric_attr->name ? info->fabric_attr->name : "";
    return has_core(info, "psm3") &&
           (strstr(fabric, "TCP-") || strstr(fabric, "UDP-") || !strcmp(fabric, "shm"));
}

Traits ofi_traits_of(const struct fi_info *info)
{
    Traits traits = {0};
    for (unsigned i = 0; i < COUNT_OF(known_traits) && !strstr(info->fabric_attr->prov_name, "ofi_rxd");
         i++) {
        if (has_core(info, known_traits[i].name))
            traits = known_traits[i];
    }
    /* With no device psm3 names a context's memory after the process, so a second would wipe the first's. */
    traits.one_context = has_core(info, "psm3") && same_text(info->fabric_attr->name, "shm");
    /* Over TCP it looks at its sockets in one idle poll of 21. */
    traits.skipped_polls = is_psm3_without_card(info) && !traits.one_context ? 20 : 0;
    return traits;
}

bool ofi_is_scalable(const struct fi_info *info)
{
    return info->domain_attr->max_ep_tx_ctx >= ROLES && info->domain_attr->max_ep_rx_ctx >= ROLES &&
           !ofi_traits_of(info).whole_contexts;
}

/* NULL unless it has an IP address. */
static const struct sockaddr *socket_address_of(const struct fi_info *info)
{
    const uint32_t format = info->addr_format;
    return format == FI_SOCKADDR || format == FI_SOCKADDR_IN || format == FI_SOCKADDR_IN6 ? info->src_addr
                                                                                          : NULL;
}

/* verbs offers a card that has no IP address by its InfiniBand address. */
static Reach reach_of(const struct fi_info *info)
{
    if (socket_address_of(info))
        return reach_of_address(socket_address_of(info));
    return info->addr_format == FI_SOCKADDR_IB ? REACH_LINK : REACH_IPV4;
}

/* In 1.17 shm names neither capability, but its addresses are text. */
static bool is_shared_memory(const struct fi_info *info)
{
    return !(info->caps & FI_REMOTE_COMM) && reach_of(info) < REACH_LOOPBACK &&
           ((info->caps & FI_LOCAL_COMM) || info->addr_format == FI_ADDR_STR);
}

Tier ofi_tier_of(const struct fi_info *info)
{
    const char *name = info->fabric_attr->prov_name;
    const struct fi_link_attr *link = info->nic ? info->nic->link_attr : NULL;
    if (is_shared_memory(info) || info->ep_attr->max_msg_size < FRAME_MAX || strstr(name, "mrail") ||
        info->ep_attr->mem_tag_format >> (TAG_BITS - 1) == 0 || (link && link->state == FI_LINK_DOWN))
        return TIER_UNUSABLE;
    if (has_core(info, "tcp") || has_core(info, "net"))
        return strchr(name, ';') ? TIER_LAYERED_TCP : TIER_TCP;
    if (is_named(info, "sockets"))
        return TIER_SOCKETS;
    if (has_core(info, "udp"))
        return TIER_UDP;
    return strstr(name, "ofi_rxd") || is_psm3_without_card(info) ? TIER_LAYERED : TIER_HARDWARE;
}

/* Better ones are lower. A provider of sockets names its domains after the interfaces. */
static unsigned rank_of(const struct fi_info *info, bool loopback_only)
{
    const Tier tier = ofi_tier_of(info);
    Reach reach = reach_of(info);
    if (loopback_only)
        return tier * REACHES + (reach + REACHES - REACH_LOOPBACK) % REACHES;
    if (tier != TIER_HARDWARE && socket_address_of(info))
        reach = reach_of_interface(info->domain_attr->name, socket_address_of(info));
    return tier * REACHES + reach;
}

/* What libfabric offers for a wish, or NULL. `like` narrows it to one provider and device. */
static struct fi_info *query(Wish wish, const struct fi_info *like)
{
    struct fi_info *hints = ofi.dupinfo(NULL), *found = NULL;
    if (!hints)
        return NULL;
    hints->caps = wish.caps;
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->threading = wish.caps & FI_NAMED_RX_CTX ? FI_THREAD_COMPLETION : FI_THREAD_DOMAIN;
    hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    hints->domain_attr->mr_mode = wish.mr_mode;
    if (like) {
        hints->addr_format = like->addr_format;
        hints->fabric_attr->prov_name = like->fabric_attr->prov_name;
        hints->fabric_attr->name = like->fabric_attr->name;
        hints->domain_attr->name = like->domain_attr->name;
    }
    if (ofi.getinfo((uint32_t)size_min(ofi.version(), WANTED_VERSION), NULL, NULL, 0, hints, &found) != 0)
        found = NULL;
    hints->fabric_attr->prov_name = hints->fabric_attr->name = hints->domain_attr->name = NULL;
    ofi.freeinfo(hints);
    return found;
}

static size_t speed_of(const struct fi_info *info)
{
    return info->nic && info->nic->link_attr ? info->nic->link_attr->speed : 0;
}

static const char *link_type_of(const struct fi_info *info)
{
    return info->nic && info->nic->link_attr ? info->nic->link_attr->network_type : NULL;
}

/* verbs names a fabric after its subnet prefix, which all RoCE cards share with InfiniBand at its default. */
static bool is_same_network(const struct fi_info *info, const struct fi_info *other)
{
    return is_named(info, other->fabric_attr->prov_name) && ofi_tier_of(info) == ofi_tier_of(other) &&
           reach_of(info) == reach_of(other) &&
           same_text(info->fabric_attr->name, other->fabric_attr->name) &&
           same_text(link_type_of(info), link_type_of(other)) && speed_of(info) == speed_of(other);
}

/* The same device's offer for another wish, or NULL. Not every provider narrows its answer as asked. */
static struct fi_info *query_again(const struct fi_info *like, Wish wish)
{
    struct fi_info *offers = query(wish, like), *info = offers;
    while (info &&
           !(is_same_network(info, like) && same_text(info->domain_attr->name, like->domain_attr->name)))
        info = info->next;
    info = info ? ofi.dupinfo(info) : NULL;
    ofi.freeinfo(offers);
    return info;
}

static void wish_if_granted(const struct fi_info *like, Wish *wish, Wish more)
{
    struct fi_info *info = query_again(like, more);
    if (info)
        *wish = more;
    ofi.freeinfo(info);
}

/* As much as the provider grants. Asking for it at the start would put a slow provider that has it before a
 * fast one that does not. FI_MR_LOCAL goes first: efa and ofi_rxm take it if offered, and then efa drops its
 * cache. */
static Wish enrich(const struct fi_info *chosen)
{
    const Tier tier = ofi_tier_of(chosen);
    const Traits traits = ofi_traits_of(chosen);
    const bool multi_receive = (tier == TIER_HARDWARE || tier == TIER_LAYERED) && !traits.overruns_buffers;
    const uint64_t options[] = {FI_RMA, traits.spoils_keys ? 0 : FI_ATOMIC,
                                ofi_is_scalable(chosen) ? FI_NAMED_RX_CTX : 0,
                                multi_receive ? FI_MULTI_RECV : 0};
    Wish wish = LEAST;
    wish_if_granted(chosen, &wish, (Wish){wish.caps, wish.mr_mode & ~FI_MR_LOCAL});
    for (unsigned i = 0; i < COUNT_OF(options); i++) {
        if (options[i])
            wish_if_granted(chosen, &wish, (Wish){wish.caps | options[i], wish.mr_mode});
    }
    return wish;
}

/* The best offer of the provider that comes after `choice` better ones, or NULL. */
static const struct fi_info *choose(const struct fi_info *offers, const DriverOptions *options)
{
    const struct fi_info *chosen[NET_PROVIDERS_MAX] = {0};
    for (unsigned place = 0; place <= options->choice && place < COUNT_OF(chosen); place++) {
        const struct fi_info *best = NULL;
        unsigned best_rank = TIER_UNUSABLE * REACHES;
        for (const struct fi_info *info = offers; info; info = info->next) {
            bool passed_over = ofi_tier_of(info) * REACHES > best_rank;
            for (unsigned i = 0; i < place; i++)
                passed_over |= is_named(info, chosen[i]->fabric_attr->prov_name);
            const unsigned rank = passed_over ? UINT_MAX : rank_of(info, options->loopback_only);
            const bool faster = best && rank == best_rank && is_named(info, best->fabric_attr->prov_name) &&
                                speed_of(info) > speed_of(best);
            if (rank < best_rank || faster) {
                best = info;
                best_rank = rank;
            }
        }
        if (!best || place == options->choice)
            return best;
        chosen[place] = best;
    }
    return NULL;
}

static bool read_pci_address(const struct fi_info *info, PciAddress *address)
{
    const struct fi_bus_attr *bus = info->nic ? info->nic->bus_attr : NULL;
    if (!bus || bus->bus_type != FI_BUS_PCI)
        return false;
    const struct fi_pci_attr *pci = &bus->attr.pci;
    *address = (PciAddress){pci->domain_id, pci->bus_id, pci->device_id, pci->function_id};
    return true;
}

/* Lists one offer for each card on the network of `best`, which is the first. Returns how many. */
static unsigned list_cards(const struct fi_info *best, const struct fi_info **cards, PciAddress *addresses)
{
    cards[0] = best;
    unsigned count = 1;
    if (!read_pci_address(best, &addresses[0]))
        return count;
    for (const struct fi_info *info = best->next; info && count < DEVICES_MAX; info = info->next) {
        bool another = is_same_network(info, best) && read_pci_address(info, &addresses[count]);
        for (unsigned i = 0; another && i < count; i++)
            another = memcmp(&addresses[i], &addresses[count], sizeof *addresses) != 0;
        if (another)
            cards[count++] = info;
    }
    return count;
}

void ofi_find_devices(const DriverOptions *options)
{
    ofi.device_count = ofi.host_devices = 0;
    struct fi_info *offers = query(LEAST, NULL);
    const struct fi_info *best = choose(offers, options), *cards[DEVICES_MAX];
    if (best) {
        PciAddress addresses[DEVICES_MAX];
        ofi.host_devices = list_cards(best, cards, addresses);
        const Wish wish = enrich(best);
        for (DeviceSet near = ofi.host_devices > 1 ? nearest_devices(addresses, ofi.host_devices) : 1; near;
             near &= near - 1) {
            struct fi_info *info = query_again(cards[__builtin_ctzll(near)], wish);
            if (info)
                ofi.devices[ofi.device_count++] = (Device){.info = info};
        }
    }
    ofi.freeinfo(offers);
}

static void list_once(NetProviders *found, const struct fi_info *info)
{
    for (unsigned i = 0; i < found->count; i++) {
        if (is_named(info, found->providers[i].name))
            return;
    }
    if (found->count == NET_PROVIDERS_MAX)
        return;
    NetProvider *provider = &found->providers[found->count++];
    snprintf(provider->name, sizeof provider->name, "%s", info->fabric_attr->prov_name);
    provider->scalable = ofi_is_scalable(info);
}

Result ofi_list_providers(NetProviders *found)
{
    const Result result = ofi_load();
    struct fi_info *offers = result == RESULT_OK ? query(LEAST, NULL) : NULL;
    library_restore();
    if (result != RESULT_OK)
        return result;
    snprintf(found->libfabric_version, sizeof found->libfabric_version, "%u.%u", FI_MAJOR(ofi.version()),
             FI_MINOR(ofi.version()));
    for (Tier tier = TIER_HARDWARE; tier < TIER_UNUSABLE; tier++) {
        for (const struct fi_info *info = offers; info; info = info->next) {
            if (ofi_tier_of(info) == tier)
                list_once(found, info);
        }
    }
    ofi.freeinfo(offers);
    return RESULT_OK;
}
