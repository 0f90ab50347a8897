/* fi_getinfo: an offer for each card whose provider suits the hints, and then the real library's `tcp`. */
#include "tests/fabrics/standin/objects.h"

#include <netinet/in.h>

static const uint64_t SECONDARY_CAPS = FI_MULTI_RECV | FI_LOCAL_COMM | FI_REMOTE_COMM;
static const uint64_t MESSAGE_DIRECTIONS = FI_SEND | FI_RECV;
static const uint64_t RMA_DIRECTIONS = FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;

uint64_t caps_with_directions(uint64_t caps)
{
    if ((caps & (FI_MSG | FI_TAGGED)) && !(caps & MESSAGE_DIRECTIONS))
        caps |= MESSAGE_DIRECTIONS;
    if ((caps & (FI_RMA | FI_ATOMIC)) && !(caps & RMA_DIRECTIONS))
        caps |= RMA_DIRECTIONS;
    return caps;
}

/* The address is only for show: it is from the range for documentation, and nothing is sent to it. */
void card_write_address(const Card *card, void *name)
{
    const struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(0xc0000201 + card->index)}};
    memset(name, 0, profile->name_size);
    if (profile->address_format == FI_SOCKADDR_IN)
        memcpy(name, &address, sizeof address);
}

/* Whether the first `length` characters of `word` name the provider or one of its two layers. */
static bool names_provider(const char *word, size_t length, const char *provider)
{
    const size_t core = strcspn(provider, ";");
    if ((length == core || length == strlen(provider)) && !strncasecmp(word, provider, length))
        return true;
    return provider[core] && length == strlen(provider + core + 1) &&
           !strncasecmp(word, provider + core + 1, length);
}

static bool passes_filter(const char *provider)
{
    const char *list = getenv("FI_PROVIDER");
    if (!list || !*list)
        return true;
    const bool negated = *list == '^';
    for (list += negated; *list; list += *list == ',') {
        const size_t length = strcspn(list, ",");
        if (names_provider(list, length, provider))
            return !negated;
        list += length;
    }
    return negated;
}

static uint64_t offered_caps(const struct fi_info *hints)
{
    if (!hints->caps)
        return profile->caps;
    return profile->echoes_caps ? hints->caps : caps_with_directions(hints->caps) | SECONDARY_CAPS;
}

/* Without remote access and local descriptors there is nothing to register, and so no mode. */
static int offered_mr_mode(const struct fi_info *hints)
{
    const int mode = profile->mr_required | (profile->mr_accepted & hints->domain_attr->mr_mode) |
                     (settings.local_mr ? FI_MR_LOCAL : 0);
    if (offered_caps(hints) & (FI_RMA | FI_ATOMIC))
        return mode;
    return mode & FI_MR_LOCAL ? mode & (FI_MR_LOCAL | FI_MR_ALLOCATED | FI_MR_ENDPOINT) : 0;
}

static bool suits_limits(const struct fi_info *hints)
{
    const struct fi_ep_attr *endpoint = hints->ep_attr;
    const size_t inject = hints->tx_attr->inject_size;
    return (inject <= profile->inject_size || inject <= profile->inject_size_on_request) &&
           hints->tx_attr->size <= profile->transmit_size && hints->rx_attr->size <= profile->receive_size &&
           endpoint->max_msg_size <= profile->message_max &&
           endpoint->mem_tag_format >> (profile->tag_bits - 1) <= 1 &&
           endpoint->tx_ctx_cnt <= profile->contexts_max && endpoint->rx_ctx_cnt <= profile->contexts_max &&
           (!endpoint->auth_key_size || endpoint->auth_key_size == profile->auth_key_size);
}

/* The threads with which some providers offer automatic progress are not played, nor is remote CQ data. */
static bool suits_provider(const struct fi_info *hints)
{
    const struct fi_domain_attr *domain = hints->domain_attr;
    const char *name = hints->fabric_attr->prov_name;
    const uint64_t modes = hints->mode | (hints->mode & FI_CONTEXT2 ? FI_CONTEXT : 0);
    return passes_filter(profile->provider) &&
           (!name || names_provider(name, strlen(name), profile->provider)) &&
           !(hints->caps & ~profile->caps) && !(profile->mode & ~modes) &&
           !(offered_mr_mode(hints) & ~domain->mr_mode) &&
           (!hints->addr_format || hints->addr_format == profile->address_format) &&
           (!hints->ep_attr->type || hints->ep_attr->type == FI_EP_RDM) &&
           domain->data_progress != FI_PROGRESS_AUTO && !domain->cq_data_size &&
           (domain->control_progress != FI_PROGRESS_AUTO || profile->control_progress == FI_PROGRESS_AUTO) &&
           suits_limits(hints);
}

static bool suits_card(const struct fi_info *hints, const Card *card)
{
    const char *domain = hints->domain_attr->name, *fabric = hints->fabric_attr->name;
    return (!domain || !strcmp(domain, card->domain)) && (!fabric || !strcmp(fabric, card->fabric));
}

static void describe_domain(struct fi_domain_attr *domain, const struct fi_info *hints, const Card *card)
{
    const struct fi_domain_attr *wanted = hints->domain_attr;
    domain->name = strdup(card->domain);
    domain->caps = FI_LOCAL_COMM | FI_REMOTE_COMM;
    domain->threading = wanted->threading ? wanted->threading : profile->threading;
    domain->control_progress =
        wanted->control_progress ? wanted->control_progress : profile->control_progress;
    domain->data_progress = FI_PROGRESS_MANUAL;
    domain->resource_mgmt = FI_RM_ENABLED;
    domain->av_type = wanted->av_type;
    domain->mr_mode = offered_mr_mode(hints);
    const bool own_keys = !(domain->mr_mode & FI_MR_PROV_KEY) && profile->own_key_size;
    domain->mr_key_size = own_keys ? profile->own_key_size : profile->key_size;
    domain->mr_iov_limit = 1;
    domain->ep_cnt = domain->cq_cnt = domain->cntr_cnt = profile->ep_cnt;
    domain->tx_ctx_cnt = domain->rx_ctx_cnt = profile->contexts_max;
    domain->max_ep_tx_ctx = domain->max_ep_rx_ctx = profile->contexts_max;
}

static void describe_endpoint(struct fi_info *info, const struct fi_info *hints)
{
    const struct fi_tx_attr *transmit = hints->tx_attr;
    *info->tx_attr = (struct fi_tx_attr){
        .caps = info->caps,
        .mode = info->mode,
        .op_flags = transmit->op_flags,
        .msg_order = FI_ORDER_SAS,
        .inject_size = transmit->inject_size ? transmit->inject_size : profile->inject_size,
        .size = transmit->size ? transmit->size : profile->transmit_size,
        .iov_limit = 1,
        .rma_iov_limit = 1,
    };
    *info->rx_attr = (struct fi_rx_attr){
        .caps = info->caps,
        .mode = info->mode,
        .op_flags = hints->rx_attr->op_flags,
        .msg_order = FI_ORDER_SAS,
        .size = hints->rx_attr->size ? hints->rx_attr->size : profile->receive_size,
        .iov_limit = 1,
    };
    struct fi_ep_attr *endpoint = info->ep_attr;
    endpoint->type = FI_EP_RDM;
    endpoint->max_msg_size = profile->message_max;
    endpoint->mem_tag_format = 0xaaaaaaaaaaaaaaaa >> (64 - profile->tag_bits);
    endpoint->tx_ctx_cnt = hints->ep_attr->tx_ctx_cnt ? hints->ep_attr->tx_ctx_cnt : 1;
    endpoint->rx_ctx_cnt = hints->ep_attr->rx_ctx_cnt ? hints->ep_attr->rx_ctx_cnt : 1;
    endpoint->auth_key_size = info->domain_attr->auth_key_size = profile->auth_key_size;
}

static struct fi_info *make_offer(uint32_t version, const struct fi_info *hints, Card *card)
{
    struct fi_info *info = real.dupinfo(NULL);
    info->caps = offered_caps(hints);
    info->mode = profile->mode | profile->own_mode;
    info->addr_format = profile->address_format;
    info->src_addrlen = profile->name_size;
    info->src_addr = allocate(profile->name_size);
    card_write_address(card, info->src_addr);
    info->nic = &card->nic;
    info->fabric_attr->name = strdup(card->fabric);
    info->fabric_attr->prov_name = strdup(profile->provider);
    info->fabric_attr->api_version = version;
    describe_domain(info->domain_attr, hints, card);
    describe_endpoint(info, hints);
    return info;
}

static void append_real_offers(struct fi_info **end, struct fi_info *offers)
{
    while (offers) {
        struct fi_info *offer = offers;
        offers = offer->next;
        offer->next = NULL;
        const char *provider = offer->fabric_attr->prov_name;
        if (names_provider("tcp", 3, provider) && passes_filter(provider) &&
            !strcmp(offer->domain_attr->name, "lo")) {
            *end = offer;
            end = &offer->next;
        } else {
            real.freeinfo(offer);
        }
    }
}

EXPORT int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
                      const struct fi_info *hints, struct fi_info **found)
{
    library_start();
    settings_read();
    *found = NULL;
    if (version > settings.version)
        return -FI_ENOSYS;
    struct fi_info *anything = real.dupinfo(NULL), **end = found, *offers;
    anything->mode = profile->mode;
    anything->domain_attr->mr_mode = profile->mr_required | (settings.local_mr ? FI_MR_LOCAL : 0);
    const struct fi_info *wanted = hints ? hints : anything;
    for (unsigned i = 0; i < settings.card_count; i++) {
        if (suits_provider(wanted) && suits_card(wanted, &settings.cards[i])) {
            *end = make_offer(version, wanted, &settings.cards[i]);
            end = &(*end)->next;
        }
    }
    real.freeinfo(anything);
    if (real.getinfo(version < real.version ? version : real.version, node, service, flags, hints, &offers) ==
        0)
        append_real_offers(end, offers);
    return *found ? 0 : -FI_ENODATA;
}
