/* What needs no job: the nearest device, cards and the list of providers. */
#include "endpoints/endpoints.h"
#include "endpoints/transport/net/frame.h"
#include "endpoints/transport/net/nearest.h"
#include "tests/support/check.h"

/* clang-format off */
#define SETS(cpus, nodes) \
    "cpuset=\"" cpus "\" complete_cpuset=\"" cpus "\" nodeset=\"" nodes "\" complete_nodeset=\"" nodes "\""
#define CARD(busid) "<object type=\"PCIDev\" pci_busid=\"" busid "\" pci_type=\"0200 [8086:1521] [0000:0000] 01\"/>"
#define PACKAGE(index, set, devices)                                                   \
    "<object type=\"Package\" os_index=\"" index "\" " SETS(set, set) ">"              \
    "<object type=\"NUMANode\" os_index=\"" index "\" " SETS(set, set) "/>"            \
    "<object type=\"PU\" os_index=\"" index "\" " SETS(set, set) "/>" devices "</object>"

/* Two packages of one processor each. The first has one network card, and the second has two. */
static const char machine[] =
    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<topology version=\"2.0\">"
    "<object type=\"Machine\" os_index=\"0\" " SETS("0x3", "0x3") ">"
    PACKAGE("0", "0x1", CARD("0000:01:00.0"))
    PACKAGE("1", "0x2", CARD("0000:81:00.0") CARD("0000:82:00.0"))
    "</object></topology>";
/* clang-format on */

static void the_nearest_devices_are_found(void)
{
    hwloc_topology_t topology;
    CHECK_EQUAL(hwloc_topology_init(&topology), 0);
    CHECK_EQUAL(hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_ALL), 0);
    CHECK_EQUAL(hwloc_topology_set_xmlbuffer(topology, machine, sizeof machine), 0);
    CHECK_EQUAL(hwloc_topology_load(topology), 0);
    const PciAddress devices[] = {{0, 0x44, 0, 0}, {0, 0x81, 0, 0}, {0, 0x01, 0, 0}, {0, 0x82, 0, 0}};
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    hwloc_bitmap_only(cpus, 0);
    CHECK_EQUAL(nearest_devices_in(topology, cpus, devices, COUNT_OF(devices)), 1 << 2);
    hwloc_bitmap_only(cpus, 1);
    CHECK_EQUAL(nearest_devices_in(topology, cpus, devices, COUNT_OF(devices)), 1 << 1 | 1 << 3);
    hwloc_bitmap_free(cpus);
    hwloc_topology_destroy(topology);

    const PciAddress absent[] = {{0xfff0, 1, 0, 0}, {0xfff0, 2, 0, 0}};
    CHECK_EQUAL(nearest_devices(absent, COUNT_OF(absent)), 3);
}

static void cards_survive_as_text_and_damage_is_noticed(void)
{
    char text[NET_CARD_MAX];
    unsigned char bytes[ADDRESS_MAX];
    Card card = {.secret = net_random(), .piece_bytes = 1}, read;
    for (card.address_size = 1; card.address_size <= ADDRESS_MAX; card.address_size++) {
        bytes[card.address_size - 1] = (unsigned char)(card.address_size * 7);
        Address *address = address_create(bytes, card.address_size);
        card_encode(&card, address, text);
        free(address);
        CHECK(!strpbrk(text, " =;"));
        CHECK((address = card_decode(text, &read)) && read.secret == card.secret);
        CHECK(address->size == card.address_size && !memcmp(address->bytes, bytes, address->size));
        free(address);
        text[strlen(text) - 2] = '\0';
        CHECK(!card_decode(text, &read));
    }
    CHECK(!card_decode("", &read) && !card_decode("not a card", &read));
}

static void providers_are_listed_with_their_kind_of_endpoint(void)
{
    static NetProviders found;
    unsetenv("FI_PROVIDER");
    CHECK_EQUAL(endpoints_list_providers(&found), RESULT_OK);
    int native_tcp = 0, sockets = 0;
    for (unsigned i = 0; i < found.count; i++) {
        const NetProvider *provider = &found.providers[i];
        native_tcp +=
            (!strcmp(provider->name, "tcp") || !strcmp(provider->name, "net")) && !provider->scalable;
        sockets += !strcmp(provider->name, "sockets") && provider->scalable;
        CHECK(strcmp(provider->name, "shm") != 0);
    }
    CHECK(native_tcp == 1 && sockets == 1);
}

int main(void)
{
    the_nearest_devices_are_found();
    cards_survive_as_text_and_damage_is_noticed();
    providers_are_listed_with_their_kind_of_endpoint();
    return 0;
}
