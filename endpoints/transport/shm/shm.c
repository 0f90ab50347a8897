/* The transport's table, and who shares memory with whom.
 *
 * Its part of a card is "HOST.PID.DESCRIPTOR.INODE.SIZE.COOKIE", in hexadecimal. */
#include "endpoints/transport/shm/shm.h"

#include "endpoints/base/settings.h"
#include "endpoints/base/text.h"
#include "endpoints/transport/shm/alert.h"
#include "endpoints/transport/shm/chunk.h"
#include "endpoints/transport/shm/reader.h"
#include "endpoints/transport/shm/writer.h"
#include "endpoints/transport/stranger.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static uint64_t own_host;

static uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3U;
    return hash;
}

/* Equal for processes that can open each other's descriptors, and that have been told to be one node. */
static uint64_t identify_host(void)
{
    struct {
        char boot[40], name[72];
        uint64_t pid_namespace, user, node;
    } facts = {.user = geteuid(), .node = (uint64_t)endpoints_config.node};
    text_read_file("/proc/sys/kernel/random/boot_id", facts.boot, sizeof facts.boot);
    gethostname(facts.name, sizeof facts.name - 1);
    struct stat status;
    if (stat("/proc/self/ns/pid", &status) == 0)
        facts.pid_namespace = status.st_ino;
    return hash_bytes(0xcbf29ce484222325U, &facts, sizeof facts);
}

static bool tidy(void)
{
    const bool loans_left = loans_tidy();
    return pools_tidy() || loans_left;
}

Result shm_start(void)
{
    own_host = identify_host();
    /* Each keeps a chunk for its rings' pages, and those have to fit the part of the file that envelopes
     * have. */
    endpoint_limit = (unsigned)size_min(endpoint_limit, size_max(1, segment_size_limit() / 4 / CHUNK_BYTES));
    Result result = arena_create();
    if (result == RESULT_OK)
        result = write_prefetch_start();
    progress_add_tidier(tidy);
    progress_add_trimmer(pools_trim);
    return result == RESULT_OK ? shm_alert_start() : result;
}

void shm_stop(void)
{
    arena_self.header->departed = true;
}

void shm_rest(bool resting)
{
    arena_self.header->resting = resting;
}

static void describe(char *text, size_t size)
{
    const ArenaKey *key = &arena_self.key;
    snprintf(text, size, "%" PRIx64 ".%x.%" PRIx64 ".%" PRIx64 ".%" PRIx64 ".%" PRIx64, own_host,
             (unsigned)key->pid, (uint64_t)key->controls.descriptor, key->controls.inode, key->controls.size,
             key->cookie);
}

static Result reach(Peer *peer, const char *text)
{
    ArenaKey key;
    uint64_t host, pid, descriptor;
    if (!text_read_field(&text, '.', &host) || !text_read_field(&text, '.', &pid) ||
        !text_read_field(&text, '.', &descriptor) || !text_read_field(&text, '.', &key.controls.inode) ||
        !text_read_field(&text, '.', &key.controls.size) || !text_read_field(&text, '/', &key.cookie))
        return result_fail("its address is malformed");
    if (peer->number != peer_self && (host != own_host || setting_transport != TRANSPORT_AUTO))
        return RESULT_UNSUPPORTED;
    key.pid = (int)pid;
    key.controls.descriptor = (int64_t)descriptor;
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
    .source = {.poll = shm_poll, .spin = spin},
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
