/* Threads that only MPI orders share plain memory, and ThreadSanitizer has nothing to report. */
#include "tests/checkers/transfers.h"

#include <mpi-ext.h>
#include <sched.h>
#include <stdatomic.h>

enum { THREADS = 4, ROUNDS = 5 };

static MPI_Comm comms[THREADS];
static MPI_Request request;
static MPI_Win win;
static int key;

/* Thread 0 writes it, and thread 1 then does so too. */
static int baton;

static void move_own_buffers(int thread)
{
    for (int way = 0; way < WAYS; way++) {
        for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
            int64_t *data = test_alloc((size_t)counts[i] * sizeof *data);
            data[1] = world_rank ? -1 : thread;
            ways[way].move((Payload){data, counts[i], MPI_INT64_T, comms[thread]});
            CHECK_EQUAL(data[1], thread);
            free(data);
        }
    }
}

static void by_own_message(int thread)
{
    if (thread == 0) {
        baton++;
        MPI_Send(NULL, 0, MPI_INT, 0, 7, MPI_COMM_SELF);
    } else {
        MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_SELF, MPI_STATUS_IGNORE);
        baton++;
    }
}

static void by_probe(int thread)
{
    if (thread == 0) {
        by_own_message(thread);
        return;
    }
    MPI_Message message;
    for (int found = 0; !found;)
        MPI_Improbe(0, 7, MPI_COMM_SELF, &found, &message, MPI_STATUS_IGNORE);
    baton++;
    MPI_Mrecv(NULL, 0, MPI_INT, &message, MPI_STATUS_IGNORE);
}

static void by_synchronous_send(int thread)
{
    if (thread == 0) {
        baton++;
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    } else {
        MPI_Ssend(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF);
        baton++;
    }
}

static void by_other_rank(int thread)
{
    const Payload nothing = {NULL, 0, MPI_INT64_T, MPI_COMM_WORLD};
    if (thread == 0) {
        baton++;
        by_blocking_calls(nothing);
        if (world_rank == 1)
            MPI_Send(NULL, 0, MPI_INT, 0, 1, MPI_COMM_WORLD);
    } else if (world_rank == 0) {
        MPI_Request own;
        MPI_Irecv(NULL, 0, MPI_INT, 1, 1, MPI_COMM_WORLD, &own);
        MPI_Waitany(1, &own, &(int){0}, MPI_STATUS_IGNORE);
        baton++;
    }
}

static void by_barriers(int thread)
{
    if (world_rank == 1) {
        for (int i = 0; thread == 0 && i < 2; i++)
            MPI_Barrier(comms[i]);
        return;
    }
    if (thread == 0)
        baton++;
    MPI_Barrier(comms[thread]);
    if (thread == 1)
        baton++;
}

static void by_window(int thread)
{
    int flag = 1;
    if (thread == 0) {
        baton++;
        MPI_Accumulate(&flag, 1, MPI_INT, world_rank, 0, 1, MPI_INT, MPI_REPLACE, win);
        MPI_Win_flush(world_rank, win);
        return;
    }
    do {
        MPI_Fetch_and_op(NULL, &flag, MPI_INT, world_rank, 0, MPI_NO_OP, win);
        MPI_Win_flush(world_rank, win);
    } while (!flag);
    baton++;
}

static int query_baton(void *state, MPI_Status *status)
{
    (void)state, (void)status;
    baton++;
    return MPI_SUCCESS;
}

static void by_generalized_request(int thread)
{
    if (thread == 0) {
        baton++;
        MPI_Grequest_complete(request);
    } else {
        MPI_Wait(&(MPI_Request){request}, MPI_STATUS_IGNORE);
    }
}

static void by_cancelling(int thread)
{
    if (thread == 0) {
        baton++;
        MPI_Cancel(&request);
    } else {
        MPI_Wait(&(MPI_Request){request}, MPI_STATUS_IGNORE);
        baton++;
    }
}

static void by_attribute(int thread)
{
    int *value, found = 0;
    if (thread == 0) {
        baton++;
        MPI_Comm_set_attr(MPI_COMM_SELF, key, &baton);
        return;
    }
    while (!found)
        MPI_Comm_get_attr(MPI_COMM_SELF, key, &value, &found);
    ++*value;
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static bool passed;

static void await_baton(MPI_Comm *comm, int *code, ...)
{
    (void)comm, (void)code;
    for (bool seen = false; !seen; sched_yield()) {
        pthread_mutex_lock(&mutex);
        seen = passed;
        pthread_mutex_unlock(&mutex);
    }
}

static void pass_baton(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)in, (void)inout, (void)count, (void)type;
    pthread_mutex_lock(&mutex);
    passed = true;
    pthread_mutex_unlock(&mutex);
}

static void by_lock_in_callback(int thread)
{
    if (thread == 0) {
        baton++;
        pass_baton(NULL, NULL, NULL, NULL);
    } else {
        MPI_Comm_call_errhandler(comms[0], MPI_ERR_OTHER);
        baton++;
    }
}

static void by_lock_in_reduction(int thread)
{
    if (thread == 1) {
        await_baton(NULL, NULL);
        baton++;
        return;
    }
    MPI_Op op;
    MPI_Op_create(pass_baton, true, &op);
    baton++;
    MPI_Reduce_local(&(int){0}, &(int){0}, 1, MPI_INT, op);
    MPI_Op_free(&op);
}

static int partitions[THREADS];

/* The last thread waits for the request, and takes no partition. */
static void share_partitions(int thread)
{
    if (thread == THREADS) {
        MPI_Wait(&(MPI_Request){request}, MPI_STATUS_IGNORE);
        if (world_rank == 0)
            memset(partitions, 0, sizeof partitions);
    } else if (world_rank == 0) {
        partitions[thread] = thread;
        MPI_Pready(thread, request);
    } else {
        for (int arrived = 0; !arrived;)
            MPI_Parrived(request, thread, &arrived);
        CHECK_EQUAL(partitions[thread]++, thread);
    }
}

static void check_partitions(void)
{
    if (world_rank == 0)
        MPI_Psend_init(partitions, THREADS, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    else
        MPI_Precv_init(partitions, THREADS, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Start(&request);
        test_threads(THREADS + 1, share_partitions);
    }
    MPI_Request_free(&request);
}

static int64_t halves[2];

static void use_room_past_message(int thread)
{
    if (thread == 0)
        by_blocking_calls((Payload){halves, 1 + world_rank, MPI_INT64_T, MPI_COMM_WORLD});
    else
        halves[1]++;
}

static void check_window(void)
{
    int flag = 0;
    MPI_Win_create(&flag, sizeof flag, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_lock_all(0, win);
    test_threads(2, by_window);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
}

static void check_objects(void)
{
    MPI_Grequest_start(query_baton, NULL, NULL, NULL, &request);
    test_threads(2, by_generalized_request);
    MPI_Irecv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
    test_threads(2, by_cancelling);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    test_threads(2, by_attribute);
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(await_baton, &handler);
    MPI_Comm_set_errhandler(comms[0], handler);
    MPI_Errhandler_free(&handler);
    test_threads(2, by_lock_in_callback);
    passed = false;
    test_threads(2, by_lock_in_reduction);
}

typedef struct {
    int sent, received, sum;
    _Atomic bool ran;
} Exchange;

static int reuse_buffers(int error, void *data)
{
    Exchange *exchange = data;
    exchange->sum += exchange->sent++ + exchange->received++;
    atomic_store_explicit(&exchange->ran, true, memory_order_relaxed);
    return error ? error : MPI_ERR_IO;
}

/* The callback runs in another thread, and only the wait orders it before what follows. */
static void check_continuations(void)
{
    Exchange exchange = {.sent = 1};
    MPI_Request continuations, requests[2];
    void *failed;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPIX_Continue_init(0, 0, MPI_INFO_NULL, &continuations);
    MPI_Start(&continuations);
    MPI_Irecv(&exchange.received, 1, MPI_INT, 1 - world_rank, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Issend(&exchange.sent, 1, MPI_INT, 1 - world_rank, 0, MPI_COMM_WORLD, &requests[1]);
    exchange.sum = 1;
    MPIX_Continueall(2, requests, reuse_buffers, &exchange, MPIX_CONT_DEFER_COMPLETE, MPI_STATUSES_IGNORE,
                     continuations);
    while (!atomic_load_explicit(&exchange.ran, memory_order_relaxed))
        sched_yield();
    MPI_Wait(&continuations, MPI_STATUS_IGNORE);
    CHECK(exchange.sum++ == 3 && exchange.sent++ == 2 && exchange.received++ == 2);
    MPIX_Continue_get_failed(continuations, &(int){1}, (void *)&failed);
    CHECK(failed == &exchange);
    MPI_Request_free(&continuations);
}

int main(int argc, char **argv)
{
    test_start(MPI_THREAD_MULTIPLE);
    if (argc > 1 && strcmp(argv[1], "abort") == 0)
        MPI_Abort(MPI_COMM_WORLD, 0);
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    test_threads(THREADS, move_own_buffers);
    void (*const pairs[])(int) = {by_own_message, by_probe,    by_synchronous_send,
                                  by_other_rank,  by_barriers, use_room_past_message};
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++)
        test_threads(2, pairs[i]);
    check_partitions();
    check_window();
    check_objects();
    check_continuations();
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_free(&comms[i]);
    return test_finish();
}
