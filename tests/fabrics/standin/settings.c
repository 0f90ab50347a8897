/* Reads the STANDIN_ variables that standin.h lists. */
#include "tests/fabrics/standin/objects.h"

#include <stdio.h>

const Profile *profile;
Settings settings;

static uint64_t read_number(const char *name, uint64_t otherwise)
{
    const char *text = getenv(name);
    if (!text)
        return otherwise;
    char *end;
    const uint64_t number = strtoull(text, &end, 10);
    if (*text < '0' || *text > '9' || *end)
        give_up("%s is '%s', which is not a number", name, text);
    return number;
}

uint32_t settings_version(void)
{
    const char *text = getenv("STANDIN_VERSION");
    unsigned major = 2, minor = 6;
    if (text && sscanf(text, "%u.%u", &major, &minor) != 2)
        give_up("STANDIN_VERSION is '%s', which is not MAJOR.MINOR", text);
    return FI_VERSION(major, minor);
}

/* A card lasts as long as the process, so all copies of an offer share its description. */
static int nic_close(struct fid *fid)
{
    (void)fid;
    return 0;
}

static int nic_control(struct fid *fid, int command, void *copy)
{
    if (command != FI_DUP)
        return -FI_ENOSYS;
    *(struct fid **)copy = fid;
    return 0;
}

static struct fi_ops nic_ops = {.size = sizeof nic_ops, .close = nic_close, .control = nic_control};

static void add_card(const char *text)
{
    if (settings.card_count == STANDIN_CARDS_MAX)
        give_up("STANDIN_CARDS has more than %d cards", STANDIN_CARDS_MAX);
    Card *card = &settings.cards[settings.card_count];
    struct fi_pci_attr *pci = &card->bus.attr.pci;
    char state[8];
    const int fields = sscanf(text, "%55[^,],%63[^,],%hx:%hhx:%hhx.%hhx,%7s", card->domain, card->fabric,
                              &pci->domain_id, &pci->bus_id, &pci->device_id, &pci->function_id, state);
    if (fields != 7 || (strcmp(state, "up") != 0 && strcmp(state, "down") != 0))
        give_up("STANDIN_CARDS has '%s', which is not DOMAIN,FABRIC,PCI,up or DOMAIN,FABRIC,PCI,down", text);
    card->index = settings.card_count++;
    card->down = !strcmp(state, "down");
    card->bus.bus_type = FI_BUS_PCI;
    card->link.speed = profile->speed;
    if (profile->network_type) {
        card->device = (struct fi_device_attr){.name = card->domain, .driver = (char *)profile->driver};
        card->link.network_type = (char *)profile->network_type;
        card->link.state = card->down ? FI_LINK_DOWN : FI_LINK_UP;
    } else if (card->down) {
        card->link.state = FI_LINK_DOWN;
    }
    card->nic =
        (struct fid_nic){{FI_CLASS_NIC, NULL, &nic_ops}, &card->device, &card->bus, &card->link, NULL};
}

/* A second domain on each card. */
static void add_xrc_cards(void)
{
    const unsigned count = settings.card_count;
    for (unsigned i = 0; i < count; i++) {
        Card *card = &settings.cards[settings.card_count++];
        *card = settings.cards[i];
        card->xrc = true;
        memcpy(card->domain + strlen(card->domain), "-xrc", sizeof "-xrc");
    }
}

static void read_once(void)
{
    const char *name = getenv("STANDIN_PROFILE"), *cards = getenv("STANDIN_CARDS");
    profile = name ? profile_find(name) : NULL;
    if (!profile)
        give_up("STANDIN_PROFILE is '%s'; tests/fabrics/standin/standin.h lists the profiles",
                name ? name : "");
    settings = (Settings){
        .version = settings_version(),
        .domains = read_number("STANDIN_DOMAINS", profile->domains_max ? profile->domains_max : UINT64_MAX),
        .endpoints =
            read_number("STANDIN_ENDPOINTS", profile->endpoints_max ? profile->endpoints_max : UINT64_MAX),
        .registrations = read_number("STANDIN_REGISTRATIONS", UINT64_MAX),
        .registered_bytes = read_number("STANDIN_REGISTERED_BYTES", UINT64_MAX),
        .failing_completion = read_number("STANDIN_FAIL_COMPLETION", 0),
        .local_mr = read_number("STANDIN_LOCAL_MR", 0),
        .broken = read_number("STANDIN_BROKEN", 0),
    };
    char *list = strdup(cards ? cards : profile->cards), *rest = NULL;
    for (char *card = strtok_r(list, " ", &rest); card; card = strtok_r(NULL, " ", &rest))
        add_card(card);
    free(list);
    if (profile->has_xrc && switch_is_on("FI_OFI_RXM_USE_SRX", false))
        add_xrc_cards();
}

void settings_read(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_once);
}

bool switch_is_on(const char *name, bool otherwise)
{
    const char *text = getenv(name);
    if (!text)
        return otherwise;
    return !strcmp(text, "1") || !strcasecmp(text, "yes") || !strcasecmp(text, "true") ||
           !strcasecmp(text, "on");
}
