/* Names and address vectors. An address is a place in the vector, with a receive context in its top bits. */
#include "tests/fabrics/standin/objects.h"

typedef struct {
    Object object;
    int context_bits;
    Peer *peers;
    size_t count;
} Addresses;

int name_write(const Domain *domain, Name name, void *buffer, size_t *size)
{
    const size_t room = *size;
    *size = profile->name_size;
    if (room < *size)
        return -FI_ETOOSMALL;
    card_write_address(domain->card, buffer);
    memcpy((char *)buffer + *size - sizeof name, &name, sizeof name);
    return 0;
}

static int addresses_insert(struct fid_av *fid, const void *names, size_t count, fi_addr_t *numbers,
                            uint64_t flags, void *context)
{
    (void)flags, (void)context;
    Addresses *addresses = (Addresses *)fid;
    Visit visit;
    visit_begin(&visit, &addresses->object);
    addresses->peers = reallocarray(addresses->peers, addresses->count + count, sizeof(Peer));
    if (!addresses->peers)
        give_up("no memory for an address vector");
    for (size_t i = 0; i < count; i++) {
        Name name;
        memcpy(&name, (const char *)names + (i + 1) * profile->name_size - sizeof name, sizeof name);
        const Peer peer = {.directory = directory_attach(name.directory), .endpoint = name.endpoint};
        require(!peer.directory || directory_endpoint(peer.directory, peer.endpoint),
                "a name is inserted that no endpoint has");
        if (numbers)
            numbers[i] = addresses->count;
        addresses->peers[addresses->count++] = peer;
    }
    visit_end(&visit);
    return (int)count;
}

static Peer *find_peer(const Addresses *addresses, fi_addr_t number)
{
    require(number < addresses->count && !addresses->peers[number].removed,
            "address %#lx is not in the address vector", number);
    return &addresses->peers[number];
}

static void forget(Peer *peer)
{
    directory_detach(peer->directory);
    *peer = (Peer){.removed = true};
}

static int addresses_remove(struct fid_av *fid, fi_addr_t *numbers, size_t count, uint64_t flags)
{
    (void)flags;
    Visit visit;
    visit_begin(&visit, (Object *)fid);
    for (size_t i = 0; i < count; i++)
        forget(find_peer((Addresses *)fid, numbers[i]));
    visit_end(&visit);
    return 0;
}

Peer addresses_resolve(const Object *object, fi_addr_t address)
{
    const Addresses *addresses = (const Addresses *)object;
    const int bits = addresses->context_bits;
    const unsigned context = bits ? address >> (64 - bits) : 0;
    Peer peer = *find_peer(addresses, address << bits >> bits);
    require(!peer.directory || context < directory_endpoint(peer.directory, peer.endpoint)->contexts,
            "the peer has no receive context %u", context);
    peer.endpoint += context;
    return peer;
}

static int addresses_close(struct fid *fid)
{
    Addresses *addresses = (Addresses *)fid;
    for (size_t i = 0; i < addresses->count; i++)
        forget(&addresses->peers[i]);
    free(addresses->peers);
    return object_close(fid);
}

static struct fi_ops addresses_ops = {.size = sizeof addresses_ops, .close = addresses_close};
static struct fi_ops_av addresses_calls = {
    .size = sizeof addresses_calls, .insert = addresses_insert, .remove = addresses_remove};

int addresses_open(struct fid_domain *fid, struct fi_av_attr *attr, struct fid_av **opened, void *context)
{
    if (attr->rx_ctx_bits > profile->context_bits_max)
        return -FI_EINVAL;
    Visit visit;
    visit_begin(&visit, (Object *)fid);
    Addresses *addresses = allocate(sizeof *addresses);
    object_init(&addresses->object, (Domain *)fid, FI_CLASS_AV, &addresses_ops, context);
    addresses->context_bits = attr->rx_ctx_bits;
    *opened = &addresses->object.as.av;
    (*opened)->ops = &addresses_calls;
    count_set(&counts.av_count, attr->count);
    visit_end(&visit);
    return 0;
}
