/* Accesses that the origin carries out alone: on mapped memory, or by cross-memory copies. Any thread may
 * enter. */
#include "src/rma/access.h"

#include "endpoints/base/memory.h"
#include "endpoints/transport/shm/cross_copy.h"
#include "src/rma/range.h"
#include "src/rma/update.h"

enum { SMALL_PIECE = 1024, LARGE_PIECE = 64 * 1024, VECTORS = 256 };

/* Room for a piece of the operand, of the old values and of the new ones. */
typedef struct {
    char *operand, *old, *updated;
} Scratch;

static Buffer place_of(const Access *access)
{
    return range_buffer(access->target->base, access->offset, access->count, access->type);
}

static Guards guards_of_piece(const Access *access, size_t offset, size_t size)
{
    const Buffer place = place_of(access);
    const Span span =
        range_piece(range_span(access->offset, access->count, access->type), &place, offset, size);
    return guards_of(access->target->control, access->target->size, (uint64_t)span.low, (uint64_t)span.size);
}

/* Moves packed bytes [offset, offset + size) of a target that is not mapped. */
static Result copy_across(const Access *access, size_t offset, size_t size, void *packed, bool writing)
{
    const Target *target = access->target;
    const Buffer place = place_of(access);
    if (!place.layout)
        return peer_copy(target->peer, packed, (uintptr_t)place.base + offset, size, writing);
    struct iovec remote[VECTORS], local = {packed, 0};
    size_t count = 0;
    RunCursor cursor;
    datatype_runs_start(&cursor, access->type, (int64_t)offset, (int64_t)size);
    for (Run run; datatype_runs_next(&cursor, &run);) {
        remote[count++] =
            (struct iovec){(void *)((uintptr_t)place.base + (uintptr_t)run.displacement), (size_t)run.size};
        local.iov_len += (size_t)run.size;
        if (count < VECTORS && local.iov_len < size)
            continue;
        const Result result = peer_copy_runs(target->peer, local, remote, count, writing);
        if (result != RESULT_OK)
            return result;
        size -= local.iov_len;
        local = (struct iovec){(char *)local.iov_base + local.iov_len, 0};
        count = 0;
    }
    return RESULT_OK;
}

static Result update_across(const Access *access, Update update, size_t offset, size_t size,
                            const Scratch *scratch)
{
    const OpCode code = op_kernel_code(update.kernel);
    const void *updated = update.operand;
    Result result = RESULT_OK;
    const Guards guards = guards_of_piece(access, offset, size);
    guards_acquire(guards);
    if (update.old || code != OP_REPLACE) {
        void *old = update.old ? update.old : scratch->old;
        result = copy_across(access, offset, size, old, false);
        if (result != RESULT_OK || code == OP_NO_OP ||
            (update.compare && memcmp(old, update.compare, size) != 0))
            updated = NULL;
        else
            op_kernel_combine(update.kernel, update.operand, old, (void *)(updated = scratch->updated), size);
    }
    if (updated)
        result = copy_across(access, offset, size, (void *)updated, true);
    guards_release(guards);
    return result;
}

static void update_run(const Access *access, Update update, size_t at, char *place, size_t size, bool guarded)
{
    const size_t element = (size_t)access->type->basic->size;
    const Target *target = access->target;
    const Buffer run = buffer_of_bytes(place, size);
    update.operand = update.operand ? (const char *)update.operand + at : NULL;
    update.old = update.old ? (char *)update.old + at : NULL;
    if (update_suits_cpu(place, element))
        update_atomically(&update, place, size, element);
    else if (guarded)
        update_plainly(&update, &run, 0, size);
    else
        update_guarded(
            guards_of(target->control, target->size, (uintptr_t)place - (uintptr_t)target->base, size),
            &update, &run, 0, size);
}

/* Whether an element takes atomic instructions depends only on its type and address, so all origins agree. */
static void update_runs(const Access *access, Update update, size_t offset, size_t size, bool guarded)
{
    const Buffer place = place_of(access);
    if (!place.layout) {
        update_run(access, update, 0, (char *)place.base + offset, size, guarded);
        return;
    }
    RunCursor cursor;
    datatype_runs_start(&cursor, access->type, (int64_t)offset, (int64_t)size);
    size_t at = 0;
    for (Run run; datatype_runs_next(&cursor, &run); at += (size_t)run.size)
        update_run(access, update, at, (char *)((uintptr_t)place.base + (uintptr_t)run.displacement),
                   (size_t)run.size, guarded);
}

/* Single elements take no lock. Longer updates take guards, under which vector instructions will often do.
 */
static void update_mapped(const Access *access, Update update, size_t offset, size_t size)
{
    Target *target = access->target;
    const Datatype *basic = access->type->basic;
    const bool suits =
        target->win->atomics == ATOMICS_CPU && basic->dense && update_suits_cpu(NULL, (size_t)basic->size);
    if (suits && !target->atomic_limit && access->size == (size_t)basic->size)
        target_go_unguarded(target);
    if (suits && target->atomic_limit) {
        update_runs(access, update, offset, size, false);
        return;
    }
    const Buffer place = place_of(access);
    const Guards guards = guards_of_piece(access, offset, size);
    guards_acquire(guards);
    if (suits && target->control->unguarded)
        update_runs(access, update, offset, size, true);
    else
        update_plainly(&update, &place, offset, size);
    guards_release(guards);
}

static Result move_piece(const Access *access, size_t offset, size_t size, const Scratch *scratch)
{
    Update update = {.kernel = access->kernel, .compare = access->compare};
    if (access_has_operand(access) && access->origin.layout)
        buffer_read(&access->origin, offset, size, (void *)(update.operand = scratch->operand));
    else if (access_has_operand(access))
        update.operand = (const char *)access->origin.base + offset;
    /* A swap's result may be where its other arguments are. */
    const bool staged = access_fetches(access) && (access->result.layout || size <= SMALL_PIECE);
    if (access_fetches(access))
        update.old = staged ? scratch->old : (char *)access->result.base + offset;

    Result result = RESULT_OK;
    if (access->kind == STEP_PUT)
        result = copy_across(access, offset, size, (void *)update.operand, true);
    else if (access->kind == STEP_GET)
        result = copy_across(access, offset, size, update.old, false);
    else if (access->target->way == WAY_COPY)
        result = update_across(access, update, offset, size, scratch);
    else
        update_mapped(access, update, offset, size);
    if (staged && result == RESULT_OK)
        buffer_write(&access->result, offset, size, scratch->old);
    return result;
}

/* The most that is done under one hold of guards. */
static size_t piece_size(const Access *access)
{
    if (access->kind < STEP_ACCUMULATE)
        return size_min(access->size, LARGE_PIECE);
    const size_t element = (size_t)access->type->basic->size,
                 hint = (size_t)access->target->win->hints.granularity;
    const size_t most = hint > sizeof(uint64_t) ? size_min(hint, LARGE_PIECE) : LARGE_PIECE;
    return access->size <= most ? access->size : size_min(access->size, size_round_up(most, element));
}

/* The whole elements at the start of a piece that one call of the kernel writes. An accumulate cannot be done
 * again, so a denial must not fall within a piece. */
static size_t fit_one_call(const Access *access, size_t offset, size_t size)
{
    if (access->kind < STEP_ACCUMULATE || access->target->way != WAY_COPY || !place_of(access).layout)
        return size;
    RunCursor cursor;
    datatype_runs_start(&cursor, access->type, (int64_t)offset, (int64_t)size);
    size_t covered = 0, count = 0;
    for (Run run; count < VECTORS && datatype_runs_next(&cursor, &run); count++)
        covered += (size_t)run.size;
    return covered - covered % (size_t)access->type->basic->size;
}

/* The first `done` bytes have been moved. */
static COLD int recover(const Access *access, Result result, size_t done)
{
    if (result != RESULT_FAILED)
        return error_from(result);
    Access rest = *access;
    rest.done = done;
    return access_by_packets(&rest);
}

static int move_in_pieces(const Access *access)
{
    char small[3 * SMALL_PIECE];
    const size_t piece = piece_size(access);
    char *room = piece <= SMALL_PIECE ? small : memory_alloc(3 * piece);
    if (!room)
        return error_no_memory();
    const Scratch scratch = {room, room + piece, room + 2 * piece};
    Result result = RESULT_OK;
    size_t done = 0;
    while (done < access->size && result == RESULT_OK) {
        const size_t size = fit_one_call(access, done, size_min(piece, access->size - done));
        result = move_piece(access, done, size, &scratch);
        done += result == RESULT_OK ? size : 0;
    }
    if (room != small)
        free(room);
    return result == RESULT_OK ? MPI_SUCCESS : recover(access, result, done);
}

int access_directly(const Access *access)
{
    if (access->kind == STEP_ACCUMULATE && access->target->way == WAY_MAPPED && !access->origin.layout) {
        for (size_t done = 0, piece = piece_size(access); done < access->size; done += piece)
            update_mapped(access,
                          (Update){access->kernel, (const char *)access->origin.base + done, NULL, NULL},
                          done, size_min(piece, access->size - done));
        return MPI_SUCCESS;
    }
    if (access->kind >= STEP_ACCUMULATE)
        return move_in_pieces(access);
    const bool putting = access->kind == STEP_PUT;
    const Buffer *local = putting ? &access->origin : &access->result, place = place_of(access);
    if (access->target->way == WAY_MAPPED) {
        if (!local->layout && !place.layout) /* a rank's window may hold its own origin buffer */
            memmove(putting ? place.base : local->base, putting ? local->base : place.base, access->size);
        else
            datatype_copy(putting ? &place : local, putting ? local : &place, access->size);
        return MPI_SUCCESS;
    }
    /* One call of the kernel moves less than 2 GiB. */
    if (local->layout || (place.layout && access->size > INT32_MAX / 2))
        return move_in_pieces(access);
    const Result result = copy_across(access, 0, access->size, local->base, putting);
    return result == RESULT_OK ? MPI_SUCCESS : recover(access, result, 0);
}
