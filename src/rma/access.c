/* Checks the arguments of an access and picks its way. Any thread may enter. */
#include "src/rma/access.h"

#include "endpoints/transport/shm/cross_copy.h"
#include "src/core/request.h"
#include "src/rma/batching.h"
#include "src/rma/native.h"
#include "src/rma/ordering.h"
#include "src/rma/range.h"
#include "src/rma/registry.h"

static int query_request(Request *request, UNUSED MPI_Status *status)
{
    if (request->transfer.operation.result != RESULT_FAILED)
        return error_from(request->transfer.operation.result);
    return error_new(MPI_ERR_RMA_RANGE, "the access is outside the memory that its target has in the window");
}

static int release_request(Request *request)
{
    if (request->state)
        object_release(request->state);
    return MPI_SUCCESS;
}

static int raise_on_window(Request *request, int code, const char *function)
{
    return window_raise(request->state, code, function);
}

static const RequestType access_request = {.name = "a one-sided operation",
                                           .query = query_request,
                                           .release = release_request,
                                           .raise = raise_on_window};

Request *access_request_new(const Access *access)
{
    Request *request = request_new(&access_request, NULL, access->result_type);
    if (request)
        operation_start(&request->transfer.operation);
    return request;
}

void access_request_finish(Request *request, Win *win, bool refused)
{
    if (UNLIKELY(refused)) {
        object_retain(&win->object);
        request->state = win;
    }
    operation_finish(&request->transfer.operation, refused ? RESULT_FAILED : RESULT_OK);
}

static int check_single(const Arguments *arguments, const Datatype *type)
{
    const unsigned comparable =
        1 << FAMILY_C_INTEGER | 1 << FAMILY_INTEGER | 1 << FAMILY_LOGICAL | 1 << FAMILY_BYTE;
    if (!type->predefined)
        return error_new(MPI_ERR_TYPE, "datatype is derived, but this call takes only predefined ones");
    if (arguments->kind != STEP_SWAP)
        return MPI_SUCCESS;
    if (!(comparable >> type->family & 1))
        return error_new(MPI_ERR_TYPE, "datatype is %s, which is not an integer, a logical or MPI_BYTE",
                         datatype_label(type));
    return arguments->compare || arguments->target.rank == MPI_PROC_NULL ? MPI_SUCCESS
                                                                         : error_null("compare_addr");
}

static int check_same_elements(const Access *access, const Op *op, const Datatype *type, const Buffer *buffer,
                               const char *argument)
{
    if (!buffer->size || !access->count || !access->type->size || type->basic == access->type->basic ||
        (type->basic && op_kernel(op, type) == access->kernel))
        return MPI_SUCCESS;
    return error_new(MPI_ERR_TYPE, "%s is made of %s, but target_datatype of %s", argument,
                     type->basic ? datatype_label(type->basic) : "several types",
                     datatype_label(access->type->basic));
}

static int check_operation(const Arguments *arguments, Access *access, Op **op)
{
    int error = arguments->single ? check_single(arguments, access->type) : MPI_SUCCESS;
    if (!error) /* any operation takes no elements at all */
        error = access->count ? op_check_accumulate(arguments->op, access->type, op)
                              : op_check(arguments->op, op);
    if (error)
        return error;
    if (access->kind == STEP_ACCUMULATE && (*op)->code == OP_NO_OP)
        return error_new(MPI_ERR_OP, "op is MPI_NO_OP, which is only for the calls that fetch");
    access->kernel = op_kernel(*op, access->type);
    return MPI_SUCCESS;
}

static int check_fits(size_t size, const char *source, size_t room, const char *destination)
{
    if (LIKELY(size <= room))
        return MPI_SUCCESS;
    return error_new(MPI_ERR_TRUNCATE, "the %s has %zu bytes of data, but the %s has room for %zu", source,
                     size, destination, room);
}

static ALWAYS_INLINE int check_local(const LocalArguments *local, int rank, Datatype **type, Buffer *buffer)
{
    return datatype_check_buffer(local->base, datatype_count_with_peer(local->base, local->count, rank),
                                 local->type, type, buffer);
}

/* Everything but the target's rank and displacement. */
static ALWAYS_INLINE int check_data(const Arguments *arguments, Access *access)
{
    Op *op = NULL;
    const bool untyped = !access->count && arguments->target.type == MPI_DATATYPE_NULL; /* as in a send */
    int error = datatype_check_committed(untyped ? MPI_BYTE : arguments->target.type, "target_datatype",
                                         &access->type);
    if (!error)
        error = datatype_check_count(access->type, access->count);
    if (!error && access->kind >= STEP_ACCUMULATE)
        error = check_operation(arguments, access, &op);
    if (error)
        return error;
    const size_t target_size = access->size = (size_t)(access->count * access->type->size);
    if (access_fetches(access)) {
        error =
            check_local(&arguments->result, arguments->target.rank, &access->result_type, &access->result);
        if (!error && op)
            error = check_same_elements(access, op, access->result_type, &access->result, "result_datatype");
        if (!error && arguments->target.rank != MPI_PROC_NULL)
            error = check_fits(target_size, "target", access->result.size, op ? "result" : "origin");
    }
    if (!error && access->kind != STEP_GET && !(op && op->code == OP_NO_OP)) {
        Datatype *type;
        error = check_local(&arguments->origin, arguments->target.rank, &type, &access->origin);
        if (!error && op)
            error = check_same_elements(access, op, type, &access->origin, "origin_datatype");
        if (!error && arguments->target.rank != MPI_PROC_NULL)
            error = check_fits(access->origin.size, "origin", target_size, "target");
        access->size = access->origin.size;
    }
    return error;
}

static COLD int error_outside(const Access *access, MPI_Aint disp)
{
    const Target *target = access->target;
    const Span span = datatype_span(access->type, access->count);
    if (target->win->flavor == MPI_WIN_FLAVOR_DYNAMIC)
        return error_new(MPI_ERR_RMA_RANGE, "%lld bytes at target_disp %#llx are not all attached at rank %d",
                         (long long)span.size, (unsigned long long)disp, target->rank);
    return error_new(
        MPI_ERR_RMA_RANGE,
        "target_disp is %lld in units of %lld bytes, and the access covers %lld bytes from %lld past "
        "that, but the window of rank %d has %lld bytes",
        (long long)disp, (long long)target->disp_unit, (long long)span.size, (long long)span.low,
        target->rank, (long long)target->size);
}

static bool is_attached_here(const Access *access)
{
    Lock *entered = registry_enter();
    const bool attached =
        range_is_in_window(access->target->win, access->offset, access->count, access->type);
    registry_leave(entered);
    return attached;
}

static int check_range(Access *access, MPI_Aint disp)
{
    const Target *target = access->target;
    Win *win = target->win;
    bool inside = !__builtin_mul_overflow(disp, target->disp_unit, &access->offset);
    if (inside && win->flavor != MPI_WIN_FLAVOR_DYNAMIC)
        inside = range_fits(access->offset, access->count, access->type, target->size);
    else if (inside && target->rank == win->rank)
        inside = is_attached_here(access);
    return inside ? MPI_SUCCESS : error_outside(access, disp);
}

/* The kernel pins pages for each run of a cross-memory copy, so the target itself scatters many short ones
 * faster. */
static bool is_scattered(const Access *access)
{
    enum { MANY_RUNS = 64, SHORT_RUN = 1024 };
    const Datatype *type = access->type;
    const int64_t runs = type->dense ? 0 : datatype_run_count(type);
    return runs && type->size / runs < SHORT_RUN &&
           access->size / (size_t)(type->size / runs + 1) >= MANY_RUNS;
}

/* Like a direct access, it is over on return. */
static int hand_to_target(Access access)
{
    access.request = NULL;
    const int error = access_by_packets(&access);
    return error ? error : target_flush(access.target, FLUSH_REMOTE);
}

/* A shared lock may have to be urged (stream.c), which a thread that waits for a request would not do. */
static bool may_precede_its_turn(const Access *access)
{
    const Claim claim = access->target->claim;
    return access->target->way == WAY_PACKETS && claim != CLAIM_POST &&
           !(claim == CLAIM_SHARED && access->request && access_fetches(access));
}

/* An accumulate may not pass those that are in batches. */
static int reach_by_copies(const Access *access)
{
    Target *target = access->target;
    if (UNLIKELY(!peer_can_copy(target->peer)))
        return access_by_packets(access);
    if (is_scattered(access))
        return hand_to_target(*access);
    const bool batched =
        !access->request && access->type->dense && batching_would_admit(target, access->kind, access->size);
    batching_note_access();
    if (batched)
        return access_by_packets(access);
    if (access->kind >= STEP_ACCUMULATE && target->win->hints.ordering) {
        const Span span = range_span(access->offset, access->count, access->type);
        ordering_flush_before(target, (uint64_t)span.low, (uint64_t)span.low + (uint64_t)span.size);
    }
    return access_directly(access);
}

static int carry_out(const Access *access)
{
    Target *target = access->target;
    const bool native = native_suits(access);
    if (UNLIKELY(!target_try_ready(target)) && (native || !may_precede_its_turn(access)))
        target_await(target);
    if (native && native_open(target))
        return native_access(access);
    if (target->way == WAY_COPY)
        return reach_by_copies(access);
    return target->way == WAY_PACKETS ? access_by_packets(access) : access_directly(access);
}

/* An origin with less data than the target still fetches all of it. */
static COLD int fetch_all_first(Access access)
{
    const size_t updated = access.size;
    const Access update = access;
    access.size = (size_t)(access.count * access.type->size);
    access.kernel = op_kernel(op_predefined(MPI_NO_OP), access.type);
    access.request = NULL;
    int error = carry_out(&access);
    if (!error)
        error = target_flush(access.target, FLUSH_LOCAL);
    return error || !updated ? error : carry_out(&update);
}

static int start(const Arguments *arguments, Win *win)
{
    const int rank = arguments->target.rank;
    Access access = {.kind = arguments->kind,
                     .count = arguments->target.count,
                     .compare = arguments->compare,
                     .request = arguments->request};
    int error =
        arguments->has_request && !access.request ? error_null("request") : window_check_rank(win, rank);
    if (!error)
        error = check_data(arguments, &access);
    if (error)
        return error;
    if (access.request)
        *access.request = request_completed();
    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;

    access.target = target_get(win, rank);
    if (UNLIKELY(access.target->stage == STAGE_CLOSED) && (error = target_admit(access.target)))
        return error;
    const size_t target_size = (size_t)(access.count * access.type->size);
    if (!target_size || (!access.size && access.kind != STEP_FETCH))
        return MPI_SUCCESS;
    if ((error = check_range(&access, arguments->target.disp)))
        return error;
    return UNLIKELY(access.kind == STEP_FETCH && access.size < target_size) ? fetch_all_first(access)
                                                                            : carry_out(&access);
}

int access_call_checked(const Access *access, const char *function)
{
    Win *win = access->target->win;
    window_note_call(win, function);
    const bool direct = access->target->way == WAY_MAPPED && win->atomics != ATOMICS_NETWORK;
    const int error = direct ? access_directly(access) : carry_out(access);
    return access_fetches(access) ? window_return_polling(win, error, function)
                                  : window_raise(win, error, function);
}

int access_call(const Arguments *arguments, MPI_Win handle, const char *function)
{
    PIN_UNTIL_RETURN(arguments->origin.type, arguments->result.type, arguments->target.type);
    Win *win;
    int error = window_enter(handle, &win, function);
    if (!error)
        error = start(arguments, win);
    if (error && arguments->request)
        *arguments->request = MPI_REQUEST_NULL;
    const bool observes = step_kind_fetches(arguments->kind) || arguments->has_request;
    return observes ? window_return_polling(win, error, function) : window_raise(win, error, function);
}
