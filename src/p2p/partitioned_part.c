/* The messages of a partitioned request's parts, and their receipt. Packet handlers enter too.
 *
 * A part of one partition is sent as it is. The message of a larger one is a mask, and then the partitions
 * that it names, which the receiver copies straight to their places. If some are still missing, it receives
 * again. */
#include "src/p2p/partitioned_request.h"

static int64_t first_partition(const Part *part)
{
    return (part - part->whole->parts) * part->whole->plan.per_part;
}

static size_t bytes_of(const Part *part, uint64_t mask)
{
    return (size_t)__builtin_popcountll(mask) * (size_t)part->whole->plan.partition_size;
}

/* Copies bytes [offset, offset + size) of the carried partitions, a run of neighbours at a time, but for
 * those past the end of the buffer. */
static void copy_carried(const Part *part, size_t offset, size_t size, char *packed, bool packing)
{
    const Buffer *buffer = &part->whole->buffer;
    const size_t each = (size_t)part->whole->plan.partition_size;
    for (uint64_t left = part->carried, run; left && size; left &= ~run) {
        run = left & ~(left + (left & -left));
        const size_t skipped = size_min(offset, bytes_of(part, run)),
                     length = size_min(size, bytes_of(part, run) - skipped);
        const size_t place =
            size_min((size_t)(first_partition(part) + __builtin_ctzll(run)) * each + skipped, buffer->size);
        if (packing)
            buffer_read(buffer, place, length, packed);
        else
            buffer_write(buffer, place, size_min(length, buffer->size - place), packed);
        offset -= skipped;
        packed += length;
        size -= length;
    }
}

static void pack_bare(const Layout *layout, UNUSED const void *base, size_t offset, size_t size, void *packed)
{
    copy_carried(CONTAINER_OF(layout, Part, layout), offset, size, packed, true);
}

static void unpack_bare(const Layout *layout, UNUSED void *base, size_t offset, size_t size,
                        const void *packed)
{
    copy_carried(CONTAINER_OF(layout, Part, layout), offset, size, (char *)packed, false);
}

static void pack_masked(const Layout *layout, const void *base, size_t offset, size_t size, void *packed)
{
    const size_t head = size_min(size, PART_MASK_BYTES - size_min(offset, PART_MASK_BYTES));
    if (head)
        memcpy(packed, (const char *)&CONTAINER_OF(layout, Part, layout)->carried + offset, head);
    if (size > head)
        pack_bare(layout, base, offset + head - PART_MASK_BYTES, size - head, (char *)packed + head);
}

void part_start_tending(Part *part, Continuation *tend)
{
    part->tended = true;
    operation_start_on(&part->tender, partitioned_operation(part->whole)->topic);
    operation_drive(&part->tender, tend);
}

/* It runs in turn with the request's continuation, which takes the part for unfinished while it is tended. */
static Advance receive_again(Operation *operation)
{
    Part *part = CONTAINER_OF(operation, Part, tender);
    if (!operation_done(&part->transfer.operation))
        return ADVANCE_IDLE;
    part->tended = false;
    if (part_receive(part) == RESULT_OK)
        return ADVANCE_FINISHED;
    operation_set_done(&part->transfer.operation);
    part->tended = true;
    return ADVANCE_BUSY;
}

/* The pieces of a message come in order, and the first has all of the mask. */
static void unpack_masked(const Layout *layout, void *base, size_t offset, size_t size, const void *packed)
{
    Part *part = CONTAINER_OF(layout, Part, layout);
    const size_t head = offset ? 0 : size_min(size, PART_MASK_BYTES);
    if (head) {
        memcpy(&part->carried, packed, head);
        part->carried &= part->all;
    }
    if (size > head)
        unpack_bare(layout, base, offset + head - PART_MASK_BYTES, size - head, (const char *)packed + head);
    if (offset + size != PART_MASK_BYTES + bytes_of(part, part->carried))
        return;
    const uint64_t arrived = atomic_load_explicit(&part->arrived, memory_order_relaxed) | part->carried;
    atomic_store_explicit(&part->arrived, arrived, memory_order_release); /* for partition_has_arrived */
    if (arrived != part->all)
        part_start_tending(part, receive_again);
}

Buffer part_buffer(Part *part)
{
    const Partitioned *self = part->whole;
    const Buffer *buffer = &self->buffer;
    if (self->plan.per_part > 1) {
        part->layout = (Layout){pack_masked, unpack_masked};
        return (Buffer){buffer->base,
                        PART_MASK_BYTES + bytes_of(part, self->sending ? part->carried : part->all),
                        &part->layout};
    }
    const size_t offset = size_min((size_t)first_partition(part) * bytes_of(part, 1), buffer->size);
    const size_t size = size_min(bytes_of(part, 1), buffer->size - offset);
    if (!buffer->layout)
        return buffer_of_bytes((const void *)((uintptr_t)buffer->base + offset), size);
    part->carried = 1;
    part->layout = (Layout){pack_bare, unpack_bare};
    return (Buffer){buffer->base, size, &part->layout};
}

Result part_receive(Part *part)
{
    Partitioned *self = part->whole;
    return transfer_receive_for(partitioned_operation(self), &part->transfer, &self->context, 0,
                                (int)(part - self->parts), part_buffer(part));
}

bool partition_has_arrived(const Partitioned *self, int64_t partition)
{
    const int64_t per_part = self->plan.per_part;
    const Part *part = &self->parts[partition / per_part];
    if (per_part > 1)
        return atomic_load_explicit(&part->arrived, memory_order_acquire) >> partition % per_part & 1;
    return atomic_load_explicit(&part->posted, memory_order_acquire) &&
           operation_done(&part->transfer.operation);
}
