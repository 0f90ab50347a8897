/* Short scans through a shared buffer. They double the distance in each step as scan.c does, and so give the
 * same bits. Members with a long vector take the same steps with no data, which finds any that disagree. */
#include "src/coll/direct.h"
#include "src/coll/shared_pair.h"
#include "src/core/settings.h"

enum { SCAN_BYTES_MAX = 8192 };

typedef struct {
    OpKernel kernel;
    size_t size;   /* 0 for a long vector */
    uint64_t told; /* what this member's slot says */
    char *partial; /* over the members that end with this one */
    char *before;  /* the same without this one; NULL in an inclusive scan */
} Scan;

static void send_partial(SharedBuffer *shared, const Scan *scan, int reader, int error)
{
    const Buffer partial = buffer_of_bytes(scan->partial, error ? 0 : scan->size);
    Slot *own = shared_claim_slot(shared, reader);
    if (partial.size <= shared->slot_room) {
        shared_fill_slot(shared, own, 0, &partial);
    } else {
        memcpy(share_claim(shared, reader)->data, partial.base, partial.size);
        shared->partners[reader].uses = SHARE_USED;
    }
    shared_post(shared, own, error ? SLOT_FAILED : scan->told);
}

static int absorb(SharedBuffer *shared, const Scan *scan, int sender, int error)
{
    const Slot *slot = shared_await_post(shared, sender);
    const bool in_share = slot->size > shared->slot_room && slot->size <= SCAN_BYTES_MAX;
    shared->partners[sender].uses = in_share ? SHARE_USED : 0;
    if (error || slot->size != scan->told)
        return error ? error : shared_size_error(slot->size, scan->told);
    const char *arriving = in_share ? share_from(shared, sender)->data : slot->data;
    if (scan->before && sender == shared->me - 1)
        bytes_copy(scan->before, arriving, scan->size);
    else if (scan->before)
        op_kernel_combine(scan->kernel, arriving, scan->before, scan->before, scan->size);
    op_kernel_combine(scan->kernel, arriving, scan->partial, scan->partial, scan->size);
    return MPI_SUCCESS;
}

int direct_scan(SharedBuffer *shared, const Collective *call, bool *done)
{
    OWN_LINE char partial[SCAN_BYTES_MAX], before[SCAN_BYTES_MAX];
    const Reduction *reduction = &call->reduction;
    const Buffer in = datatype_buffer(collective_input(call), call->send.count, reduction->type);
    const size_t most = size_min(size_min(SCAN_BYTES_MAX, (size_t)setting_coll_short_bytes),
                                 size_max(shared->share_room, shared->slot_room));
    *done = in.size <= most;
    const Scan scan = {op_kernel(reduction->op, reduction->type), *done ? in.size : 0,
                       *done ? in.size : SLOT_ELSEWHERE, partial, call->kind == COLL_EXSCAN ? before : NULL};
    buffer_read(&in, 0, scan.size, partial);
    int error = MPI_SUCCESS;
    for (int distance = 1; distance < shared->size; distance *= 2) {
        const int reader = shared->me + distance, sender = shared->me - distance;
        if (reader < shared->size) {
            send_partial(shared, &scan, reader, error);
            share_trade(shared, reader);
        }
        if (sender >= 0) {
            error = absorb(shared, &scan, sender, error);
            share_trade(shared, sender);
        }
        shared_pass(shared);
    }
    shared_leave_slices(shared);
    *done |= error != MPI_SUCCESS;
    if (!error && (shared->me || !scan.before)) {
        const Buffer out = datatype_buffer(call->receive.base, call->send.count, reduction->type);
        buffer_write(&out, 0, scan.size, scan.before ? before : partial);
    }
    return error;
}
