/* Making and freeing windows. Creation succeeds in all processes or in none: after the communicator has been
 * duplicated, each of its two rounds also tells everyone of anyone's error. */
#include "endpoints/base/memory.h"
#include "endpoints/helper.h"
#include "endpoints/transport/shm/cross_copy.h"
#include "src/coll/coll.h"
#include "src/core/call.h"
#include "src/core/runtime.h"
#include "src/dynamic/connection.h"
#include "src/rma/backing.h"
#include "src/rma/gate.h"
#include "src/rma/native.h"
#include "src/rma/outstanding.h"
#include "src/rma/plain.h"
#include "src/rma/registry.h"
#include "src/rma/serve.h"
#include "src/rma/target.h"

#include <limits.h>

typedef struct {
    int flavor;
    void *base;
    Shape shape;
    MPI_Info info;
    void *base_result;
    MPI_Win *result;
} Order;

/* Of each member every rank learns the greatest. */
typedef struct {
    int64_t error_class;
    int64_t size, negated_size, disp_unit, negated_disp_unit;
    int64_t granularity, negated_granularity, alignment;
    int64_t contiguous, private_memory, neighbours;
} Survey;

typedef struct {
    int64_t error_class, out_of_reach, no_network_atomics;
} Verdict;

/* The first member of `votes` is for the error. */
static int agree(Comm *comm, int error, void *votes, size_t size)
{
    int64_t *values = votes;
    values[0] = error ? error_class_of(error) : 0;
    const int failure = coll_allreduce_int64(comm, values, (int)(size / sizeof *values), MPI_MAX);
    if (error || failure)
        return error ? error : failure;
    return values[0] ? error_new((int)values[0], "another process could not make its part of the window")
                     : MPI_SUCCESS;
}

static int check_order(const Order *order, Info **info)
{
    const bool allocates = order->flavor == MPI_WIN_FLAVOR_ALLOCATE || order->flavor == MPI_WIN_FLAVOR_SHARED;
    if (!order->result || (allocates && !order->base_result))
        return error_null(order->result ? "baseptr" : "win");
    *order->result = MPI_WIN_NULL;
    if (order->shape.size < 0)
        return error_new(MPI_ERR_SIZE, "size is %lld, which is negative", (long long)order->shape.size);
    if (order->shape.disp_unit <= 0)
        return error_new(MPI_ERR_DISP, "disp_unit is %lld, which is not positive",
                         (long long)order->shape.disp_unit);
    if (!allocates && !order->base && order->shape.size)
        return error_new(MPI_ERR_BASE, "base is NULL, but size is %lld", (long long)order->shape.size);
    return info_check(order->info, info);
}

static void window_destroy(Object *object)
{
    Win *win = (Win *)object;
    errhandler_slot_clear(&win->errhandler);
    free(win);
    memory_note_freed(sizeof *win);
}

/* All but the error handler, which a request may still need. */
static void dismantle(Win *win)
{
    if (win->service) {
        registry_remove(win);
        service_free(win->service);
    }
    free(win->gate);
    targets_free(win);
    net_region_close(win->region);
    backing_close(win);
    free(win->targets);
    free(win->outstanding);
    free(win->shapes);
    regions_free(&win->regions);
    object_name_clear(&win->name);
    attributes_discard(&win->attributes);
    connection_close(win->comm);
    win->object.kind = OBJECT_NONE;
    object_release(&win->object);
}

/* Sessions are always at MPI_THREAD_MULTIPLE. */
static bool calls_never_overlap(const Comm *comm)
{
    int level = MPI_THREAD_MULTIPLE;
    if (!comm->session && runtime.world == WORLD_ACTIVE)
        PMPI_Query_thread(&level);
    return level != MPI_THREAD_MULTIPLE;
}

static int window_new(const Order *order, Comm *comm, Win **result)
{
    Info *info = NULL;
    const int error = check_order(order, &info);
    if (error)
        return error;
    Win *win = *result = memory_lines(sizeof *win);
    if (!win)
        return error_no_memory();
    object_init(&win->object, OBJECT_WIN, window_destroy);
    win->comm = comm;
    win->size = comm->size;
    win->rank = comm->rank;
    win->flavor = order->flavor;
    win->lazy = calls_never_overlap(comm);
    win->base = order->base;
    win->shape = order->shape;
    win->disp_unit_attribute = win->shape.disp_unit > INT_MAX ? MPI_UNDEFINED : (int)win->shape.disp_unit;
    win->exposed_to = -1;
    window_hints_read(&win->hints, info, true);
    win->targets = memory_zeroed((size_t)win->size, sizeof *win->targets);
    win->shapes = memory_alloc((size_t)win->size * sizeof *win->shapes); /* dropped if all are alike */
    win->outstanding = memory_lines(outstanding_words(win) * sizeof *win->outstanding);
    return win->targets && win->shapes && win->outstanding ? MPI_SUCCESS : error_no_memory();
}

/* How many ranks share this one's node, and the first of them. */
static int count_neighbours(const Comm *comm, int *first)
{
    const int node = runtime_node_of(peer_self);
    int count = 0;
    for (int rank = comm->size - 1; rank >= 0; rank--) {
        if (runtime_node_of(comm_peer(comm, rank)) == node) {
            *first = rank;
            count++;
        }
    }
    return count;
}

static Survey survey_of(const Win *win, int neighbours)
{
    return (Survey){.size = win->shape.size,
                    .negated_size = -win->shape.size,
                    .disp_unit = win->shape.disp_unit,
                    .negated_disp_unit = -win->shape.disp_unit,
                    .granularity = win->hints.granularity,
                    .negated_granularity = -win->hints.granularity,
                    .alignment = win->hints.alignment,
                    .contiguous = !win->hints.noncontiguous,
                    .private_memory = !win->hints.shared_memory && win->flavor != MPI_WIN_FLAVOR_SHARED,
                    .neighbours = win->flavor == MPI_WIN_FLAVOR_DYNAMIC ? 1 : neighbours};
}

static int adopt(Win *win, const Survey *survey)
{
    win->hints.noncontiguous = !survey->contiguous;
    win->hints.shared_memory = !survey->private_memory;
    if (window_is_contiguous(win))
        win->hints.alignment = survey->alignment;
    if (survey->granularity != -survey->negated_granularity)
        win->hints.granularity = 0;
    if (survey->size != -survey->negated_size || survey->disp_unit != -survey->negated_disp_unit)
        return coll_allgather_bytes(win->comm, &win->shape, win->shapes, sizeof(Shape));
    free(win->shapes);
    win->shapes = NULL;
    return MPI_SUCCESS;
}

static int back(Win *win, const Survey *survey, int neighbours, int first_neighbour, SegmentKey *made)
{
    if (win->flavor == MPI_WIN_FLAVOR_SHARED && neighbours < win->size)
        return error_new(MPI_ERR_RMA_SHARED, "only %d of the %d ranks of comm share memory with this one",
                         neighbours, win->size);
    if (survey->neighbours == 1)
        return backing_open(win, NULL, made);
    if (neighbours == win->size)
        return backing_open(win, win->comm, made);
    Comm *node;
    int error = comm_split(win->comm, neighbours > 1 ? first_neighbour : MPI_UNDEFINED, 0, &node);
    if (!error)
        error = backing_open(win, node, made);
    connection_close(node);
    return error;
}

static bool reaches_all(const Win *win)
{
    bool reaches = win->neighbours.size == win->size;
    for (int rank = 0; reaches && !win->mapped && rank < win->size; rank++)
        reaches = rank == win->rank || peer_can_copy(peer_get(comm_peer(win->comm, rank)));
    return reaches;
}

/* From here on packets may arrive. */
static int open_to_others(Win *win, const Survey *survey, Verdict *verdict)
{
    verdict->out_of_reach = !reaches_all(win);
    if (win->neighbours.size < win->size)
        native_register(win);
    verdict->no_network_atomics = !native_atomics_suit(win, survey->size, survey->neighbours);
    if (!(win->gate = gate_new(win)) || !(win->service = service_new(win)))
        return error_no_memory();
    return registry_add(win);
}

static Atomics choose_atomics(const Win *win, const Verdict *verdict)
{
    if (!verdict->no_network_atomics)
        return ATOMICS_NETWORK;
    const bool fine = win->hints.granularity <= (int64_t)sizeof(uint64_t);
    return win->on_node && win->mapped && fine ? ATOMICS_CPU : ATOMICS_GUARDED;
}

static int build(const Order *order, Comm *comm, Win **result)
{
    int first_neighbour = 0;
    const int neighbours = count_neighbours(comm, &first_neighbour);
    int error = window_new(order, comm, result);
    Survey survey = error ? (Survey){0} : survey_of(*result, neighbours);
    const int agreed = agree(comm, error, &survey, sizeof survey);
    if (error || agreed)
        return error ? error : agreed;

    Win *win = *result;
    SegmentKey made = {0};
    Verdict verdict = {0};
    error = adopt(win, &survey);
    if (!error)
        error = back(win, &survey, neighbours, first_neighbour, &made);
    if (!error)
        error = open_to_others(win, &survey, &verdict);
    if (!error)
        win->control->helped = helper_runs();
    error = agree(comm, error, &verdict, sizeof verdict);
    if (made.size)
        segment_close(&made);
    if (error)
        return error;
    win->on_node = !verdict.out_of_reach;
    win->atomics = choose_atomics(win, &verdict);
    return MPI_SUCCESS;
}

static int make(const Order *order, Comm *parent)
{
    Comm *comm;
    int error = comm_dup(parent, &comm);
    if (error)
        return error;
    plain_types_start();
    Win *win = NULL;
    error = build(order, comm, &win);
    if (!error) {
        if (order->base_result)
            *(void **)order->base_result = win->base;
        win->load_store = win->flavor == MPI_WIN_FLAVOR_SHARED;
        *order->result = (MPI_Win)win;
    } else if (win) {
        dismantle(win);
    } else {
        connection_close(comm);
    }
    return error;
}

int window_allocate(Comm *comm, Shape shape, MPI_Win *result)
{
    void *base;
    return make(&(Order){MPI_WIN_FLAVOR_ALLOCATE, NULL, shape, MPI_INFO_NULL, &base, result}, comm);
}

static int create(Order order, MPI_Comm handle, const char *function)
{
    PIN_UNTIL_RETURN(handle, order.info);
    Comm *parent;
    int error = comm_check_intra(handle, &parent);
    if (!error) {
        call_note(function, comm_describe_collective, parent);
        comm_mark_call(parent, function);
        error = make(&order, parent);
    }
    return comm_raise(parent, error, function);
}

int PMPI_Win_create(void *base, MPI_Aint size, int disp_unit, MPI_Info info, MPI_Comm comm, MPI_Win *win)
{
    return create((Order){MPI_WIN_FLAVOR_CREATE, base, {size, disp_unit}, info, NULL, win}, comm, __func__);
}
MPI_ALIAS(MPI_Win_create);

int PMPI_Win_create_c(void *base, MPI_Aint size, MPI_Aint disp_unit, MPI_Info info, MPI_Comm comm,
                      MPI_Win *win)
{
    return create((Order){MPI_WIN_FLAVOR_CREATE, base, {size, disp_unit}, info, NULL, win}, comm, __func__);
}
MPI_ALIAS(MPI_Win_create_c);

int PMPI_Win_allocate(MPI_Aint size, int disp_unit, MPI_Info info, MPI_Comm comm, void *baseptr, MPI_Win *win)
{
    return create((Order){MPI_WIN_FLAVOR_ALLOCATE, NULL, {size, disp_unit}, info, baseptr, win}, comm,
                  __func__);
}
MPI_ALIAS(MPI_Win_allocate);

int PMPI_Win_allocate_c(MPI_Aint size, MPI_Aint disp_unit, MPI_Info info, MPI_Comm comm, void *baseptr,
                        MPI_Win *win)
{
    return create((Order){MPI_WIN_FLAVOR_ALLOCATE, NULL, {size, disp_unit}, info, baseptr, win}, comm,
                  __func__);
}
MPI_ALIAS(MPI_Win_allocate_c);

int PMPI_Win_allocate_shared(MPI_Aint size, int disp_unit, MPI_Info info, MPI_Comm comm, void *baseptr,
                             MPI_Win *win)
{
    return create((Order){MPI_WIN_FLAVOR_SHARED, NULL, {size, disp_unit}, info, baseptr, win}, comm,
                  __func__);
}
MPI_ALIAS(MPI_Win_allocate_shared);

int PMPI_Win_allocate_shared_c(MPI_Aint size, MPI_Aint disp_unit, MPI_Info info, MPI_Comm comm, void *baseptr,
                               MPI_Win *win)
{
    return create((Order){MPI_WIN_FLAVOR_SHARED, NULL, {size, disp_unit}, info, baseptr, win}, comm,
                  __func__);
}
MPI_ALIAS(MPI_Win_allocate_shared_c);

int PMPI_Win_create_dynamic(MPI_Info info, MPI_Comm comm, MPI_Win *win)
{
    return create((Order){MPI_WIN_FLAVOR_DYNAMIC, MPI_BOTTOM, {0, 1}, info, NULL, win}, comm, __func__);
}
MPI_ALIAS(MPI_Win_create_dynamic);

static int check_quiet(Win *win)
{
    lock_acquire(&win->lock, LOCK_OUTER);
    int error = win->epoch == EPOCH_FENCE ? MPI_SUCCESS : window_check_no_epoch_locked(win);
    if (!error && win->exposed_to >= 0)
        error = error_new(MPI_ERR_RMA_SYNC, "the epoch of MPI_Win_post is still open");
    lock_release(&win->lock);
    return error;
}

int PMPI_Win_free(MPI_Win *win)
{
    Win *found = NULL;
    int error = win ? window_check(*win, &found) : error_null("win");
    if (!error) {
        call_note(__func__, window_describe_collective, found);
        error = check_quiet(found);
    }
    if (!error)
        error = attributes_delete_all(&found->attributes, found);
    if (error)
        return window_raise(found, error, __func__);

    /* Once everyone has flushed, no packet names the window any more. */
    error = targets_flush(found, FLUSH_REMOTE);
    comm_mark_call(found->comm, __func__);
    const int met = coll_barrier(found->comm);
    window_order_memory(found);
    error = window_raise(found, error ? error : met, __func__);
    dismantle(found);
    *win = MPI_WIN_NULL;
    return error;
}
MPI_ALIAS(MPI_Win_free);
