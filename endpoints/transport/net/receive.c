/* Arriving frames: checks them, puts them in order and delivers their packets. The worker's poll lock is held
 * throughout. Nothing in a frame is believed before its secret, and nothing is used unchecked after it.
 *
 * While a channel is being redirected its frames come to two workers, so an inlet has a lock of its own. */
#include "endpoints/base/memory.h"
#include "endpoints/base/say.h"
#include "endpoints/transport/net/service.h"
#include "endpoints/transport/net/worker.h"

typedef struct NetInlet {
    Inlet inlet;

    /* Guarded by the lock. */
    Lock lock;
    Contact *contact; /* NULL until its card is known */
    uint32_t expected;
    Map early;    /* frames that overtook others, and the rest of one that was put off, by sequence number */
    bool put_off; /* and so on one worker's list of those */
    struct NetInlet *next_put_off;
} NetInlet;

typedef struct {
    size_t size, delivered;
    uint64_t packets[];
} EarlyFrame;

static _Atomic uint64_t rejected;
static Lock inlets_lock;
static Map all_inlets; /* by address */

uint64_t net_rejected_frames(void)
{
    return atomic_load_explicit(&rejected, memory_order_relaxed);
}

static COLD void reject(void)
{
    atomic_fetch_add_explicit(&rejected, 1, memory_order_relaxed);
}

/* A sender that knows the secret is part of the job, and may now be waiting in vain: say so, once. */
static COLD void reject_aloud(int peer, const char *what)
{
    static atomic_flag said = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&said))
        say("strand: rank %d dropped %s from rank %d\n", peer_self, what, peer_name(peer).rank);
    reject();
}

/* Returns how many bytes are done with, which is all unless a packet was put off. */
static size_t deliver_packets_locked(Worker *worker, NetInlet *self, const char *packets, size_t size)
{
    lock_assert_held(&self->lock);
    size_t done = 0;
    unsigned count = 0;
    for (; done < size; count++) {
        const PacketHeader header = *(const PacketHeader *)(packets + done);
        const size_t room = sizeof header + size_round_up(header.size, FRAME_ALIGNMENT);
        if (room < size - done)
            worker_answering = worker;
        const PacketOutcome outcome =
            UNLIKELY(room > size - done || header.size > PACKET_MAX)
                ? PACKET_MALFORMED
                : packet_deliver(&self->inlet, header.type, packets + done + sizeof header, header.size);
        if (UNLIKELY(outcome == PACKET_LATER))
            break;
        if (UNLIKELY(outcome == PACKET_MALFORMED))
            reject_aloud(self->inlet.peer, "a malformed packet");
        done = outcome == PACKET_MALFORMED ? size : done + room;
    }
    inlet_finish_run(&self->inlet, count);
    if (worker_answering) {
        worker_answering = NULL;
        batches_flush(worker);
    }
    return done;
}

static COLD NetInlet *find_or_open(int peer, unsigned id, unsigned endpoint)
{
    lock_acquire(&inlets_lock, LOCK_LEAF);
    Inlet *inlet = peer_inlets[peer];
    while (inlet && (inlet->id != id || inlet->transport != &net_transport))
        inlet = inlet->next;
    if (!inlet) {
        NetInlet *self = memory_line_pairs_or_wait(sizeof *self);
        map_put_or_wait(&all_inlets, (uintptr_t)self, self);
        inlet_open(inlet = &self->inlet, &net_transport, peer, id, endpoint);
    }
    lock_release(&inlets_lock);
    return (NetInlet *)inlet;
}

static uint64_t inlet_key(int peer, unsigned id)
{
    return (uint64_t)peer * CHANNEL_IDS + id;
}

static NetInlet *inlet_get_locked(Worker *worker, int peer, unsigned id)
{
    lock_assert_held(&worker->poll_lock);
    const uint64_t key = inlet_key(peer, id);
    NetInlet *self = map_find(&worker->inlets, key);
    if (UNLIKELY(!self))
        map_put_or_wait(&worker->inlets, key, self = find_or_open(peer, id, worker->index));
    return self;
}

/* The frame is copied so that its buffer can be posted again: the missing one may need it. */
static void keep_early_locked(NetInlet *self, uint32_t sequence, const void *packets, size_t size)
{
    if (sequence - self->expected >= FRAME_WINDOW || map_find(&self->early, sequence)) {
        reject_aloud(self->inlet.peer, "a frame that was out of sequence");
        return;
    }
    EarlyFrame *frame = memory_alloc_or_wait(sizeof *frame + size);
    *frame = (EarlyFrame){.size = size};
    memcpy(frame->packets, packets, size);
    map_put_or_wait(&self->early, sequence, frame);
}

/* Returns false if a packet was put off. */
static bool deliver_early_locked(Worker *worker, NetInlet *self)
{
    for (EarlyFrame *frame; (frame = map_find(&self->early, self->expected));) {
        frame->delivered += deliver_packets_locked(
            worker, self, (const char *)frame->packets + frame->delivered, frame->size - frame->delivered);
        if (frame->delivered < frame->size)
            return false;
        free(map_remove(&self->early, self->expected++));
    }
    return true;
}

static void enter(Worker *worker, NetInlet *self)
{
    lock_acquire(&self->lock, LOCK_INLET);
    atomic_store_explicit(&self->inlet.endpoint, (uint16_t)worker->index, memory_order_relaxed);
}

static void receive_packets_locked(Worker *worker, NetInlet *self, uint32_t sequence, const char *packets,
                                   size_t size)
{
    enter(worker, self);
    if (UNLIKELY(!self->contact))
        self->contact = contact_find(self->inlet.peer);
    Contact *contact = self->contact;
    if (LIKELY(contact)) {
        contact_need(contact);
        contact_hear(contact);
    }
    const bool in_turn = sequence == self->expected && !map_find(&self->early, sequence);
    const size_t done = LIKELY(in_turn) ? deliver_packets_locked(worker, self, packets, size) : 0;
    if (LIKELY(in_turn && done == size))
        self->expected++;
    else
        keep_early_locked(self, sequence, packets + done, size - done);
    if (UNLIKELY(self->early.count) && !deliver_early_locked(worker, self) && !self->put_off) {
        self->put_off = true;
        self->next_put_off = worker->put_off;
        worker->put_off = self;
        helper_nudge();
    }
    lock_release(&self->lock);
    const unsigned wish = inlet_take_wish(&self->inlet);
    if (UNLIKELY(wish != ENDPOINT_NONE) && contact && worker_get(wish) != worker)
        contact_redirect(contact, self->inlet.id, worker_get(wish));
}

unsigned inlets_resume_locked(Worker *worker)
{
    lock_assert_held(&worker->poll_lock);
    unsigned outcome = POLL_IDLE;
    for (NetInlet *self = atomic_exchange(&worker->put_off, NULL), *next; self; self = next) {
        enter(worker, self);
        next = self->next_put_off;
        self->put_off = !deliver_early_locked(worker, self);
        if (self->put_off) {
            self->next_put_off = worker->put_off;
            worker->put_off = self;
        }
        outcome |= self->put_off ? POLL_BUSY : POLL_WORKED;
        lock_release(&self->lock);
    }
    return outcome;
}

/* Packets of a process that shares memory with this one may hold addresses, and never take the network. */
static bool is_neighbour(int number)
{
    const Peer *peer = atomic_load_explicit(&peers_reached[number], memory_order_acquire);
    return number == peer_self || (peer && peer->local);
}

void frame_receive_locked(Worker *worker, const void *bytes, size_t size)
{
    const FrameHeader *header = bytes;
    const bool trusted = size >= sizeof *header && header->secret == network.card.secret;
    const int peer = LIKELY(trusted) ? peer_number((ProcessName){header->job, header->rank}) : -1;
    if (UNLIKELY(peer < 0 || header->channel >= CHANNEL_IDS)) {
        reject();
        return;
    }
    size -= sizeof *header;
    if (LIKELY(header->kind == FRAME_PACKETS && size % FRAME_ALIGNMENT == 0 && !is_neighbour(peer)))
        receive_packets_locked(worker, inlet_get_locked(worker, peer, header->channel), header->sequence,
                               (const char *)(header + 1), size);
    else if (header->kind != FRAME_CONTROL ||
             !contact_receive_control(worker, peer, (const Control *)(header + 1), size))
        reject_aloud(peer, "a malformed frame");
}

static void drop_early_frames(NetInlet *self)
{
    for (uint32_t i = 0; i < self->early.capacity; i++)
        free(self->early.slots[i].value);
    map_clear(&self->early);
}

bool inlets_forget_locked(int peer, WorkerSet open)
{
    for (const Inlet *inlet = peer_inlets[peer]; inlet; inlet = inlet->next)
        if (((const NetInlet *)inlet)->put_off)
            return false;
    for (Inlet *inlet = peer_inlets[peer]; inlet; inlet = inlet->next) {
        for (WorkerSet set = open; set; set &= set - 1)
            map_remove(&workers[__builtin_ctzll(set)].inlets, inlet_key(peer, inlet->id));
        drop_early_frames((NetInlet *)inlet);
        lock_acquire(&inlets_lock, LOCK_LEAF);
        map_remove(&all_inlets, (uintptr_t)inlet);
        lock_release(&inlets_lock);
    }
    return true;
}

void inlets_free(void)
{
    for (uint32_t i = 0; i < all_inlets.capacity; i++) {
        NetInlet *self = all_inlets.slots[i].value;
        if (self) {
            peer_inlets[self->inlet.peer] = NULL;
            drop_early_frames(self);
            free(self);
        }
    }
    map_clear(&all_inlets);
}
