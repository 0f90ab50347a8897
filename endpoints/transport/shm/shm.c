/* The transport's table, and who shares memory with whom.
 *
 * Its part of a card is the numbers of `Field`, in hexadecimal, each followed by a dot. */
#include "endpoints/transport/shm/shm.h"

#include "endpoints/base/settings.h"
#include "endpoints/base/text.h"
#include "endpoints/base/ulimits.h"
#include "endpoints/transport/shm/alert.h"
#include "endpoints/transport/shm/chunk.h"
#include "endpoints/transport/shm/cross_copy.h"
#include "endpoints/transport/shm/laggard.h"
#include "endpoints/transport/shm/reader.h"
#include "endpoints/transport/shm/writer.h"
#include "endpoints/transport/stranger.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

typedef enum {
    FIELD_HOST,
    FIELD_COOKIE,
    FIELD_PID,
    FIELD_PID_NAMESPACE,
    FIELD_DOOR_NAME,
    FIELD_DOOR_NETWORK,
    FIELD_DOOR_PLACE,
    FIELD_SIZE,
    FIELD_IDENTITY,
    FIELD_DESCRIPTOR,
    FIELDS
} Field;

static uint64_t own_host;
static bool door_paused; /* only while the process rests */

static uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3U;
    return hash;
}

static uint64_t identify_host(void)
{
    struct {
        char boot[40], name[72];
        uint64_t pid_namespace, user, node;
    } facts = {.pid_namespace = owner_self.pid_namespace,
               .user = geteuid(),
               .node = (uint64_t)endpoints_config.node};
    text_read_file("/proc/sys/kernel/random/boot_id", facts.boot, sizeof facts.boot);
    gethostname(facts.name, sizeof facts.name - 1);
    return hash_bytes(0xcbf29ce484222325U, &facts, sizeof facts);
}

static bool tidy(void)
{
    const bool loans_left = loans_tidy();
    return pools_tidy() || loans_left;
}

Result shm_start(void)
{
    if (segment_size_limit() < CHUNK_BYTES)
        return result_fail(
            "shared memory needs files of %d KiB, but the limit on file size (ulimit -f) is %zu KiB",
            CHUNK_BYTES / 1024, segment_size_limit() / 1024);
    Result result = owner_start();
    if (result != RESULT_OK)
        return result;
    own_host = identify_host();
    cross_copy_start();
    /* Each keeps a chunk for its rings' pages, and those have to fit the part of the file that envelopes
     * have. */
    endpoint_limit = (unsigned)size_min(endpoint_limit, size_max(1, segment_size_limit() / 4 / CHUNK_BYTES));
    result = arena_create();
    if (result == RESULT_OK)
        result = write_prefetch_start();
    progress_add_tidier(tidy);
    progress_add_trimmer(pools_trim);
    return result == RESULT_OK ? shm_alert_start() : result;
}

/* Without a thread, peers still have /proc. */
void shm_join(void)
{
    if (endpoints_config.size == 1 || setting_transport != TRANSPORT_AUTO || door_serve() == 0)
        return;
    door_close();
    arena_self.key.owner.door.place = owner_self.door.place = DOOR_NONE;
}

Result shm_expect_strangers(void)
{
    const int error = setting_transport == TRANSPORT_AUTO ? door_serve() : 0;
    return error ? result_fail("cannot start a thread: %s", ulimit_strerror(error)) : RESULT_OK;
}

uint64_t shm_host(void)
{
    return own_host;
}

void shm_stop(void)
{
    arena_self.header->departed = true;
    door_close();
}

void shm_rest(bool resting)
{
    arena_self.header->resting = resting;
    const int error = !resting && door_paused ? door_serve() : 0;
    if (error)
        result_fatal("cannot start a thread: %s", ulimit_strerror(error));
    door_paused = false;
}

void shm_end_thread(void)
{
    door_paused |= door_pause();
}

static void describe(char *text, size_t size)
{
    const Owner *owner = &arena_self.key.owner;
    const SegmentKey *controls = &arena_self.key.controls;
    const uint64_t fields[FIELDS] = {[FIELD_HOST] = own_host,
                                     [FIELD_COOKIE] = owner->cookie,
                                     [FIELD_PID] = (uint64_t)owner->pid,
                                     [FIELD_PID_NAMESPACE] = owner->pid_namespace,
                                     [FIELD_DOOR_NAME] = owner->door.name,
                                     [FIELD_DOOR_NETWORK] = owner->door.network,
                                     [FIELD_DOOR_PLACE] = owner->door.place,
                                     [FIELD_SIZE] = controls->size,
                                     [FIELD_IDENTITY] = controls->file.identity,
                                     [FIELD_DESCRIPTOR] = (uint64_t)controls->file.descriptor};
    for (size_t i = 0, length = 0; i < FIELDS && length < size; i++)
        length += (size_t)snprintf(text + length, size - length, "%" PRIx64 ".", fields[i]);
}

static ArenaKey key_of(const uint64_t fields[FIELDS])
{
    const Door door = {fields[FIELD_DOOR_NAME], (uint32_t)fields[FIELD_DOOR_NETWORK],
                       (uint32_t)fields[FIELD_DOOR_PLACE]};
    return (ArenaKey){
        {fields[FIELD_COOKIE], (int)fields[FIELD_PID], (uint32_t)fields[FIELD_PID_NAMESPACE], door},
        {fields[FIELD_SIZE], {fields[FIELD_IDENTITY], (int64_t)fields[FIELD_DESCRIPTOR]}}};
}

/* Within a job the layers above have decided, since their communicators and windows have to agree. */
static bool shares_memory(int number, uint64_t host)
{
    if (peer_is_stranger(number))
        return host == own_host && setting_transport == TRANSPORT_AUTO;
    return endpoints_config.node_of(number) == endpoints_config.node_of(peer_self);
}

static Result reach(Peer *peer, const char *text)
{
    uint64_t fields[FIELDS];
    for (size_t i = 0; i < FIELDS; i++)
        if (!text_read_field(&text, '.', &fields[i]))
            return result_fail("its address is malformed");
    if (!shares_memory(peer->number, fields[FIELD_HOST]))
        return RESULT_UNSUPPORTED;
    const ArenaKey key = key_of(fields);
    ShmPeer *shm = arena_attach(&key, peer->number);
    if (!shm)
        return RESULT_FAILED;
    peer->state = shm;
    peer->local = true;
    peer->asymmetric = shm->asymmetric;
    peer->doorbells = shm->header->doorbells;
    return RESULT_OK;
}

static void spin(void)
{
    write_prefetch.idled = true;
    if (UNLIKELY(write_prefetch.to_push_down))
        write_prefetch_push_down();
    else if (UNLIKELY(write_prefetch.lines))
        write_prefetch_step();
    else
        cpu_relax();
}

static _Atomic uint64_t *shared_words(const Peer *owner, unsigned endpoint)
{
    const ShmPeer *shm = owner ? owner->state : &arena_self;
    return shm->header->endpoints[endpoint].shared_words;
}

static bool has_ended(Peer *peer)
{
    return arena_has_ended(peer->state);
}

/* A process of another job has this one's files open since they met, and so can read them after its end. */
static bool test_receipt(Receipt *receipt)
{
    Peer *peer = peers_reached[receipt->peer];
    if (peer_is_stranger(peer->number))
        return true;
    if (!receipt->channel)
        receipt->channel = peer->all_channels;
    while (receipt->channel && shm_is_read(receipt->channel, &receipt->mark)) {
        receipt->channel = receipt->channel->next;
        receipt->mark = 0;
    }
    const ShmPeer *shm = peer->state;
    return !receipt->channel || shm->header->resting || has_ended(peer);
}

/* What the peer sent last may still need an answer, so its rings close first. */
static bool close_peer(Peer *peer)
{
    ShmPeer *shm = peer->state;
    if (shm->gone)
        return true;
    if (!shm_close_readers(shm))
        return false;
    shm_close_writers(shm);
    arena_unmap(shm);
    return true;
}

static bool forget(Peer *peer)
{
    arena_forget(peer->state);
    return true;
}

const Transport shm_transport = {
    .source = {.poll = shm_poll, .spin = spin, .ask_for_help = laggards_alert},
    .describe = describe,
    .reach = reach,
    .open = shm_open_channel,
    .reserve = shm_reserve,
    .commit = shm_commit,
    .copy_in = write_prefetch_copy_long,
    .look_for_congestion = shm_look_for_congestion,
    .test_receipt = test_receipt,
    .has_ended = has_ended,
    .close = close_peer,
    .forget = forget,
    .list_inlets = shm_list_inlets,
    .packets_sent = shm_packets_sent,
    .can_copy = peer_can_copy,
    .copy = peer_copy,
    .shared_words = shared_words,
};
