/* Makes this process's arena, and maps and unmaps those of others. Any thread may enter. */
#include "endpoints/transport/shm/arena.h"

#include "endpoints/base/descriptors.h"
#include "endpoints/base/map.h"
#include "endpoints/base/memory.h"
#include "endpoints/transport/shm/cross_copy.h"

#include <unistd.h>

enum { CONTROL_LINES = sizeof(RingControl) / CACHE_LINE, FIRST_CONTROLS = 128 };

ShmPeer arena_self;

static Lock attached_lock;
static Map attached; /* by cookie */

Result arena_create(void)
{
    const size_t header_bytes = size_round_up(sizeof(ArenaHeader), sizeof(RingControl));
    Result result =
        shared_file_create(&arena_self.controls, header_bytes + FIRST_CONTROLS * sizeof(RingControl));
    if (result == RESULT_OK)
        result = shared_file_create(&arena_self.blocks, 0);
    if (result != RESULT_OK)
        return result;
    ArenaHeader *header = shared_file_at(&arena_self.controls, 0);
    if (!header)
        return RESULT_FAILED;
    header->cookie_address = cross_copy_is_on() ? (uintptr_t)&owner_self.cookie : 0;
    header->blocks = arena_self.blocks.key;
    header->asymmetric = park_asymmetric;
    header->controls_end = (uint32_t)(header_bytes / CACHE_LINE);
    arena_self.header = header;
    arena_self.key = (ArenaKey){owner_self, arena_self.controls.key};
    arena_self.number = endpoints_config.rank;
    arena_self.asymmetric = park_asymmetric;
    doorbells = header->doorbells;
    return RESULT_OK;
}

/* The processes of one job end together, so only those of another need their descriptors kept. */
static bool map_arena(ShmPeer *peer, bool stranger)
{
    const Owner *owner = &peer->key.owner;
    return shared_file_open(&peer->controls, owner, &peer->key.controls, stranger) == RESULT_OK &&
           (peer->header = shared_file_at(&peer->controls, 0)) &&
           shared_file_open(&peer->blocks, owner, &peer->header->blocks, stranger) == RESULT_OK;
}

static ShmPeer *attach_locked(const ArenaKey *key, int number)
{
    lock_assert_held(&attached_lock);
    const bool stranger = number >= endpoints_config.size;
    if (stranger)
        descriptors_allow_all();
    ShmPeer *peer = memory_lines_or_wait(sizeof *peer);
    peer->key = *key;
    peer->number = number;
    if (!map_arena(peer, stranger)) {
        shared_file_close(&peer->controls);
        free(peer);
        return NULL;
    }
    peer->asymmetric = park_asymmetric && peer->header->asymmetric;
    map_put_or_wait(&attached, key->owner.cookie, peer);
    return peer;
}

ShmPeer *arena_attach(const ArenaKey *key, int number)
{
    if (key->owner.cookie == owner_self.cookie)
        return &arena_self;
    lock_acquire(&attached_lock, LOCK_LEAF);
    ShmPeer *peer = map_find(&attached, key->owner.cookie);
    if (!peer)
        peer = attach_locked(key, number);
    lock_release(&attached_lock);
    return peer;
}

bool arena_has_ended(ShmPeer *peer)
{
    lock_acquire(&peer->lock, LOCK_PEER);
    const bool departed = !peer->header || peer->header->departed;
    lock_release(&peer->lock);
    return departed || owner_has_ended(&peer->key.owner);
}

void arena_unmap(ShmPeer *peer)
{
    lock_acquire(&peer->lock, LOCK_PEER);
    peer->header = NULL;
    lock_release(&peer->lock);
    shared_file_close(&peer->controls);
    shared_file_close(&peer->blocks);
    if (peer->alert_descriptor)
        close(peer->alert_descriptor);
    if (peer->alert_reader)
        close(peer->alert_reader);
}

void arena_forget(ShmPeer *peer)
{
    lock_acquire(&attached_lock, LOCK_LEAF);
    map_remove(&attached, peer->key.owner.cookie);
    lock_release(&attached_lock);
    free(peer);
}

static uint64_t changed_top(uint64_t top, uint32_t line)
{
    return ((top >> 32) + 1) << 32 | line;
}

uint32_t arena_take_control(ShmPeer *peer)
{
    ArenaHeader *header = peer->header;
    for (uint64_t top = header->free_controls; (uint32_t)top;) {
        RingControl *control = shared_file_at(&peer->controls, (uint32_t)top);
        if (!control)
            return 0;
        if (atomic_compare_exchange_weak(&header->free_controls, &top, changed_top(top, control->next)))
            return (uint32_t)top;
    }
    for (uint32_t line = header->controls_end;;) {
        const size_t end = (size_t)line * CACHE_LINE + sizeof(RingControl);
        if ((end > peer->key.controls.size && shared_file_extend(&peer->controls, end) != RESULT_OK) ||
            !shared_file_at(&peer->controls, line))
            return 0;
        if (atomic_compare_exchange_strong(&header->controls_end, &line, line + CONTROL_LINES))
            return line;
    }
}

void arena_free_control(RingControl *control, uint32_t line)
{
    control->consumed = control->sent = 0;
    control->reader = NULL;
    uint64_t top = arena_self.header->free_controls;
    do
        control->next = (uint32_t)top;
    while (!atomic_compare_exchange_weak(&arena_self.header->free_controls, &top, changed_top(top, line)));
}

void arena_push_ring(_Atomic uint32_t *stack, RingControl *control, uint32_t line)
{
    uint32_t below = atomic_load(stack);
    do
        control->next = below;
    while (!atomic_compare_exchange_weak(stack, &below, line));
}
