/* Allgathers through a shared buffer. Each member writes its block once, and all the others read it. */
#include "endpoints/transport/shm/prefetch.h"
#include "src/coll/direct.h"

static size_t block_size(const Blocks *blocks, int member)
{
    return (size_t)(blocks_count(blocks, member) * blocks->type->size);
}

static int gather_in_slots(SharedBuffer *shared, const Blocks *all, const Buffer *own, uint64_t digest)
{
    Slot *slot = shared_claim_slot(shared, MEMBER_ALL);
    shared_fill_slot(shared, slot, 0, own);
    shared_post(shared, slot, digest);
    shared_await_all_posts(shared);
    int error = MPI_SUCCESS;
    for (int member = 0; !error && member < shared->size; member++) {
        if (member == shared->me)
            continue;
        const Slot *other = shared_slot(shared, member);
        const Buffer block = blocks_at(all, member);
        if (other->size == digest)
            buffer_write(&block, 0, block.size, other->data);
        else
            error = shared_size_error(other->size, digest);
    }
    shared_finish(shared);
    return error;
}

static size_t piece_of(const SharedBuffer *shared, size_t size, size_t done)
{
    return size_min(shared->slice_bytes, size - size_min(size, done));
}

/* The pieces of one meeting lie end to end, so many short blocks take few lines. */
static int gather_in_slices(SharedBuffer *shared, const Blocks *all, const Buffer *own, uint64_t digest,
                            size_t largest)
{
    int error = MPI_SUCCESS;
    for (size_t done = 0; !error && (!done || done < largest); done += shared->slice_bytes) {
        shared_claim_slices(shared);
        char *pieces = shared_slice(shared, 0, shared->step), *place = pieces;
        for (int member = 0; member < shared->me; member++)
            place += piece_of(shared, block_size(all, member), done);
        buffer_read(own, done, piece_of(shared, own->size, done), place);
        write_prefetch_note_payload(own->size);
        error = direct_meet(shared, &shared->by_location, digest);
        for (int member = 0; !error && member < shared->size; member++) {
            const Buffer block = blocks_at(all, member);
            const size_t size = piece_of(shared, block.size, done);
            if (member != shared->me)
                buffer_write(&block, done, size, pieces);
            pieces += size;
        }
        shared_finish(shared);
    }
    shared_leave_slices(shared);
    return error;
}

int direct_allgather(SharedBuffer *shared, const Collective *call)
{
    const Blocks *all = &call->receive;
    const Buffer place = blocks_at(all, shared->me);
    const Buffer own = blocks_in_place(&call->send) ? place : blocks_at(&call->send, 0);
    if (own.size != place.size) {
        direct_meet(shared, &shared->by_location, SLOT_FAILED);
        shared_finish(shared);
        return collective_size_error(own.size, place.size);
    }
    size_t largest = own.size;
    for (int member = 0; all->shape != BLOCKS_EVEN && member < shared->size; member++)
        largest = size_max(largest, block_size(all, member));
    const uint64_t digest = direct_digest(all, shared->size);
    const int error = shared->flat && largest <= shared->slot_room
                          ? gather_in_slots(shared, all, &own, digest)
                          : gather_in_slices(shared, all, &own, digest, largest);
    if (!blocks_in_place(&call->send))
        buffers_copy(&place, &own);
    return error;
}
