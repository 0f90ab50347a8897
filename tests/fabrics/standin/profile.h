/* What sets one provider apart from another, and what the environment changes of it. */
#pragma once

#include "tests/fabrics/standin/standin.h"

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>

enum { NAME_BYTES = 64 };

typedef enum {
    WAIT_WORKS,
    WAIT_REFUSED_AT_OPEN,
    WAIT_REFUSED_AT_CONTROL, /* the queue opens, and FI_GETWAIT fails */
    WAIT_NEVER_FIRES
} WaitBehaviour;

/* Without `entries`, registering is only an entry in a table and never reaches the device. */
typedef struct {
    unsigned entries;
    size_t granule;
    uint32_t bypassed_from; /* the version from which the program's own registrations go around the cache */
    bool off_with_local_mr;
    bool needs_writable; /* whatever access was asked for */
    /* The sizes from which the provider registers a buffer that came without a descriptor. */
    size_t send_from, receive_from, read_from, write_from;
} CacheFacts;

typedef struct {
    const char *name, *provider;
    const char *cards, *driver, *network_type;
    size_t speed;
    bool has_xrc;

    uint64_t caps;
    bool echoes_caps;        /* returns no secondary capability that was not asked for */
    uint64_t mode, own_mode; /* the second is returned whatever the hints say */
    int mr_required, mr_accepted;
    size_t key_size, own_key_size; /* the second if the program chooses keys */
    uint32_t address_format;
    size_t name_size, auth_key_size;
    enum fi_threading threading;
    enum fi_progress control_progress;

    unsigned tag_bits;
    size_t inject_size, inject_size_on_request, message_max, transmit_size, receive_size;
    size_t contexts_max, ep_cnt;
    int context_bits_max;
    unsigned lacking_types, lacking_operators; /* of atomics, as masks */
    size_t atomic_count_max;
    uint32_t device_rdma_from; /* the API version below which RMA is emulated */
    WaitBehaviour wait;
    CacheFacts cache;

    uint64_t domains_max, endpoints_max; /* 0 for no limit */
    int domain_error, endpoint_error;
} Profile;

typedef struct {
    char domain[NAME_BYTES], fabric[NAME_BYTES];
    unsigned index; /* in STANDIN_CARDS */
    bool xrc, down;
    struct fid_nic nic;
    struct fi_device_attr device;
    struct fi_bus_attr bus;
    struct fi_link_attr link;
} Card;

typedef struct {
    uint32_t version;
    uint64_t domains, endpoints, registrations, registered_bytes, failing_completion;
    bool local_mr, broken;
    Card cards[2 * STANDIN_CARDS_MAX];
    unsigned card_count;
} Settings;

/* Both are fixed by the first fi_getinfo. */
extern const Profile *profile;
extern Settings settings;

const Profile *profile_find(const char *name);
void settings_read(void);
uint32_t settings_version(void);
bool switch_is_on(const char *name, bool otherwise); /* one of libfabric's variables */
