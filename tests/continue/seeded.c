/* Threads start random operations, and end them by callbacks, waits, tests and cancels. Some then leave MPI
 * or exit while callbacks are pending. Each operation has to end once, with the right status and data.
 *
 * What an operation is follows from the seed alone, so ranks agree on it. How it ends differs between ranks.
 * Little but the library orders the threads, so ThreadSanitizer sees whether it does.
 *
 * usage: seeded [ROUNDS] */
#include "tests/support/test.h"

#include <mpi-ext.h>
#include <poll.h>
#include <semaphore.h>
#include <stdatomic.h>

enum { THREADS = 4, OPERATIONS = 40, WORDS_MAX = 20000, LINKS_MAX = 4, PARTITIONS = 2 };

typedef enum {
    MESSAGE,
    SYNCHRONOUS,
    STRIDED,
    PERSISTENT,
    PARTITIONED,
    TRUNCATED,
    RACED,       /* a message to oneself, whose receive is cancelled in time or too late */
    UNSENT,      /* a receive that some thread cancels */
    GENERALIZED, /* some thread completes it */
    ALLREDUCE,
    GET,
    KINDS
} Kind;

/* The first three are continuation requests of the thread. */
typedef enum { OWN, APPLICATION, POLLED, SHARED, FREED, WAIT, TEST, WAYS } Way;

typedef struct Lane Lane;

typedef struct {
    Lane *lane;
    Kind kind;
    Way way;
    MPI_Comm comm;
    int to, from, tag, words, flags;
    int links, ended; /* each callback but the last starts the operation again */
    int *out, *in;
    MPI_Request requests[2]; /* what fills `in`, and a send or null */
    MPI_Status statuses[2];
} Operation;

struct Lane {
    uint64_t common, own; /* random states: one that all ranks have, and this rank's */
    MPI_Comm comm;
    MPI_Request continuations[POLLED + 1];
    int unattended; /* operations whose callbacks need no MPI call; each posts `ended` */
    int polled;     /* operations whose callbacks the POLLED request has yet to run */
    sem_t ended;
    Operation operations[OPERATIONS];
};

static Lane lanes[THREADS];
static MPI_Request shared;
static MPI_Win window;
static _Atomic(Operation *) stuck; /* waits for its cancel or its MPI_Grequest_complete */
static _Thread_local bool is_programs;
static _Thread_local const Lane *polling;

static int word_from(const Operation *operation, int rank, int index)
{
    return rank * 1000003 + (operation->kind == GET ? 0 : operation->tag * 1009 + operation->ended * 101) +
           index;
}

static bool is_persistent(const Operation *operation)
{
    return operation->kind == PERSISTENT || operation->kind == PARTITIONED;
}

/* Starting */

static int query(void *operation, MPI_Status *status)
{
    status->MPI_TAG = ((const Operation *)operation)->tag;
    MPI_Status_set_cancelled(status, 0);
    return MPI_Status_set_elements(status, MPI_INT, 0);
}

static int release(void *operation)
{
    (void)operation;
    return MPI_SUCCESS;
}

static int cancel(void *operation, int complete)
{
    (void)complete;
    return release(operation);
}

static void start_persistent(Operation *op)
{
    const int part = op->words / PARTITIONS;
    if (op->ended == 0 && op->kind == PERSISTENT) {
        MPI_Recv_init(op->in, op->words, MPI_INT, op->from, op->tag, op->comm, &op->requests[0]);
        MPI_Send_init(op->out, op->words, MPI_INT, op->to, op->tag, op->comm, &op->requests[1]);
    } else if (op->ended == 0) {
        MPI_Precv_init(op->in, PARTITIONS, part, MPI_INT, op->from, op->tag, op->comm, MPI_INFO_NULL,
                       &op->requests[0]);
        MPI_Psend_init(op->out, PARTITIONS, part, MPI_INT, op->to, op->tag, op->comm, MPI_INFO_NULL,
                       &op->requests[1]);
    }
    CHECK_EQUAL(MPI_Startall(2, op->requests), MPI_SUCCESS);
    for (int i = 0; op->kind == PARTITIONED && i < PARTITIONS; i++)
        MPI_Pready(i, op->requests[1]);
}

static void start_message(Operation *op)
{
    MPI_Irecv(op->in, op->words, MPI_INT, op->from, op->tag, op->comm, &op->requests[0]);
    if (op->kind == STRIDED) {
        MPI_Datatype type;
        MPI_Type_vector(op->words, 1, 2, MPI_INT, &type);
        MPI_Type_commit(&type);
        MPI_Isend(op->out, 1, type, op->to, op->tag, op->comm, &op->requests[1]);
        MPI_Type_free(&type);
    } else if (op->kind == SYNCHRONOUS) {
        MPI_Issend(op->out, op->words, MPI_INT, op->to, op->tag, op->comm, &op->requests[1]);
    } else if (op->kind != UNSENT) {
        MPI_Isend(op->out, op->words + (op->kind == TRUNCATED), MPI_INT, op->to, op->tag, op->comm,
                  &op->requests[1]);
    }
}

static void start(Operation *op)
{
    for (int i = 0; i < op->words; i++)
        op->out[op->kind == STRIDED ? 2 * i : i] = word_from(op, world_rank, i);
    memset(op->statuses, -1, sizeof op->statuses);
    if (is_persistent(op))
        start_persistent(op);
    else if (op->kind == GENERALIZED)
        MPI_Grequest_start(query, release, cancel, op, &op->requests[0]);
    else if (op->kind == ALLREDUCE)
        MPI_Iallreduce(op->out, op->in, op->words, MPI_INT, MPI_MAX, op->lane->comm, &op->requests[0]);
    else if (op->kind == GET)
        MPI_Rget(op->in, op->words, MPI_INT, op->from, 0, op->words, MPI_INT, window, &op->requests[0]);
    else
        start_message(op);
}

static void unstick(Operation *op)
{
    if (op && op->kind == GENERALIZED)
        CHECK_EQUAL(MPI_Grequest_complete(op->requests[0]), MPI_SUCCESS);
    else if (op)
        CHECK_EQUAL(MPI_Cancel(&op->requests[0]), MPI_SUCCESS);
}

/* Ending */

static void check_data(const Operation *op)
{
    const int source = op->kind == ALLREDUCE ? world_size - 1 : op->from;
    for (int i = 0; i < op->words; i++)
        CHECK_EQUAL(op->in[i], word_from(op, source, i));
}

static void check_receive(Operation *op)
{
    int cancelled, count;
    MPI_Test_cancelled(&op->statuses[0], &cancelled);
    if (op->kind != RACED)
        CHECK_EQUAL(cancelled, op->kind == UNSENT);
    if (op->kind == UNSENT)
        return;
    if (cancelled)
        MPI_Recv(op->in, op->words, MPI_INT, op->from, op->tag, op->comm, &op->statuses[0]);
    MPI_Get_count(&op->statuses[0], MPI_INT, &count);
    CHECK_EQUAL(count, op->words);
    CHECK_EQUAL(op->statuses[0].MPI_SOURCE, op->from);
    CHECK_EQUAL(op->statuses[0].MPI_TAG, op->tag);
    check_data(op);
}

static void end(Operation *op, int error)
{
    int class;
    MPI_Error_class(error, &class);
    CHECK_EQUAL(class, op->kind == TRUNCATED ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    CHECK(op->ended < op->links);
    if (op->kind == GENERALIZED || op->kind == TRUNCATED)
        CHECK_EQUAL(op->statuses[0].MPI_TAG, op->tag);
    else if (op->kind == ALLREDUCE || op->kind == GET)
        check_data(op);
    else
        check_receive(op);
    op->ended++;
    for (int i = 0; i < 2; i++) {
        CHECK_EQUAL(op->requests[i] != MPI_REQUEST_NULL, is_persistent(op));
        if (is_persistent(op) && op->ended == op->links)
            CHECK_EQUAL(MPI_Request_free(&op->requests[i]), MPI_SUCCESS);
    }
}

static bool is_unattended(Way way)
{
    return way == OWN || way == SHARED || way == FREED;
}

static void attach(Operation *op);

static int on_end(int error, void *operation)
{
    Operation *op = operation;
    CHECK(op->way != APPLICATION || is_programs);
    CHECK(op->way != POLLED || polling == op->lane);
    end(op, error);
    if (op->ended < op->links) {
        start(op);
        attach(op);
    } else if (is_unattended(op->way)) {
        sem_post(&op->lane->ended);
    } else if (op->way == POLLED) {
        op->lane->polled--;
    }
    return MPI_SUCCESS;
}

static MPI_Request continuations_new(int flags, int max_poll, const char *threads)
{
    MPI_Request request;
    MPI_Info info;
    MPI_Info_create(&info);
    if (threads)
        MPI_Info_set(info, "mpi_continue_thread", threads);
    CHECK_EQUAL(MPIX_Continue_init(flags, max_poll, info, &request), MPI_SUCCESS);
    MPI_Info_free(&info);
    MPI_Start(&request);
    return request;
}

static void attach(Operation *op)
{
    const Way way = op->way;
    MPI_Request owner = way == FREED    ? continuations_new(0, 0, NULL)
                        : way == SHARED ? shared
                                        : op->lane->continuations[way];
    if (op->requests[1] == MPI_REQUEST_NULL)
        CHECK_EQUAL(MPIX_Continue(op->requests, on_end, op, op->flags, op->statuses, owner), MPI_SUCCESS);
    else
        CHECK_EQUAL(MPIX_Continueall(2, op->requests, on_end, op, op->flags, op->statuses, owner),
                    MPI_SUCCESS);
    if (way == FREED)
        CHECK_EQUAL(MPI_Request_free(&owner), MPI_SUCCESS);
}

static void end_by_hand(Operation *op)
{
    int error = MPI_SUCCESS;
    if (op->way == WAIT)
        error = MPI_Wait(&op->requests[0], &op->statuses[0]);
    for (int done = op->way == WAIT; !done;)
        error = MPI_Test(&op->requests[0], &done, &op->statuses[0]);
    CHECK_EQUAL(MPI_Wait(&op->requests[1], MPI_STATUS_IGNORE), MPI_SUCCESS);
    end(op, error);
}

/* The threads */

static void choose_what(Operation *op, uint64_t *common)
{
    static const int sizes[] = {0, 2, 2, 16, 16, 200, 3000, WORDS_MAX};
    op->kind = test_random(common, KINDS);
    op->comm = test_random(common, 2) ? op->lane->comm : MPI_COMM_WORLD;
    /* The send of a cancelled receive has to complete without it. */
    op->words = op->kind == RACED ? 2 : sizes[test_random(common, sizeof sizes / sizeof *sizes)];
    op->links = op->kind <= TRUNCATED && test_random(common, 3) == 0 ? 1 + test_random(common, LINKS_MAX) : 1;
    const int distance = op->kind == RACED ? 0 : test_random(common, world_size);
    op->to = (world_rank + distance) % world_size;
    op->from = (world_rank + world_size - distance) % world_size;
    op->out = test_alloc((2 * op->words + 1) * sizeof(int));
    op->in = test_alloc(op->words * sizeof(int));
}

static void choose_how(Operation *op, uint64_t *own)
{
    op->way = test_random(own, WAYS);
    if (op->links > 1) /* the peer needs the next link whatever this thread does */
        op->way = test_random(own, 2) ? OWN : SHARED;
    op->flags = test_random(own, 2) ? MPIX_CONT_DEFER_COMPLETE : 0;
    if (op->kind <= STRIDED && test_random(own, 2))
        op->flags |= MPIX_CONT_REQUESTS_FREE;
}

static void run_operation(Lane *lane, Operation *op, int tag)
{
    *op = (Operation){.lane = lane, .tag = tag, .requests = {MPI_REQUEST_NULL, MPI_REQUEST_NULL}};
    choose_what(op, &lane->common);
    choose_how(op, &lane->own);
    const bool sticks = op->kind == UNSENT || op->kind == GENERALIZED;
    lane->unattended += is_unattended(op->way);
    lane->polled += op->way == POLLED;
    start(op);
    if (op->way < WAIT)
        attach(op);
    if (op->kind == RACED || (sticks && op->way >= WAIT))
        unstick(op);
    else if (sticks)
        unstick(atomic_exchange(&stuck, op));
    if (op->way >= WAIT)
        end_by_hand(op);
}

/* The request is active again afterwards. */
static void test_continuations(Lane *lane, Way way)
{
    int done;
    MPI_Request request = lane->continuations[way];
    polling = way == POLLED ? lane : NULL;
    CHECK_EQUAL(MPI_Test(&request, &done, MPI_STATUS_IGNORE), MPI_SUCCESS);
    polling = NULL;
    if (done)
        MPI_Start(&request);
}

static void sleep_outside_mpi(Lane *lane)
{
    while (lane->unattended > 0)
        lane->unattended -= sem_wait(&lane->ended) == 0;
}

static int descriptor_of(const Lane *lane)
{
    int descriptor;
    CHECK_EQUAL(MPIX_Continue_get_fd(lane->continuations[POLLED], &descriptor), MPI_SUCCESS);
    return descriptor;
}

static void run_event_loop(Lane *lane)
{
    struct pollfd ready = {descriptor_of(lane), POLLIN, 0};
    while (lane->polled > 0)
        if (poll(&ready, 1, -1) == 1)
            test_continuations(lane, POLLED);
}

static void wait_for_continuations(Lane *lane)
{
    MPI_Request requests[POLLED + 1];
    memcpy(requests, lane->continuations, sizeof requests);
    polling = lane;
    CHECK_EQUAL(MPI_Waitall(POLLED + 1, requests, MPI_STATUSES_IGNORE), MPI_SUCCESS);
    polling = NULL;
    for (int i = 0; i < OPERATIONS; i++)
        if (lane->operations[i].way <= POLLED)
            CHECK_EQUAL(lane->operations[i].ended, lane->operations[i].links);
}

static void run_thread(int thread)
{
    static void (*const endings[])(Lane *) = {sleep_outside_mpi, run_event_loop, wait_for_continuations,
                                              NULL};
    Lane *lane = &lanes[thread];
    is_programs = true;
    lane->continuations[OWN] = continuations_new(0, test_random(&lane->own, 3), NULL);
    lane->continuations[APPLICATION] = continuations_new(0, 0, "application");
    lane->continuations[POLLED] = continuations_new(MPIX_CONT_POLL_ONLY, test_random(&lane->own, 3), NULL);
    if (test_random(&lane->own, 2))
        descriptor_of(lane);
    for (int i = 0; i < OPERATIONS; i++) {
        run_operation(lane, &lane->operations[i], thread * OPERATIONS + i);
        if (test_random(&lane->own, 4) == 0)
            test_continuations(lane, test_random(&lane->own, POLLED + 1));
        if (test_random(&lane->own, 16) == 0)
            usleep(test_random(&lane->own, 2000));
    }
    unstick(atomic_exchange(&stuck, NULL));
    void (*const ending)(Lane *) = endings[test_random(&lane->own, sizeof endings / sizeof *endings)];
    if (ending)
        ending(lane);
}

/* The main thread sees to what the threads have left behind. */
static void run_round(void)
{
    shared = continuations_new(0, 0, NULL);
    test_threads(THREADS, run_thread);
    for (Lane *lane = lanes; lane < lanes + THREADS; lane++) {
        if (test_random(&lane->own, 2))
            sleep_outside_mpi(lane);
        wait_for_continuations(lane);
        for (int way = 0; way <= POLLED; way++)
            MPI_Request_free(&lane->continuations[way]);
    }
    MPI_Request request = shared;
    CHECK_EQUAL(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
    MPI_Request_free(&shared);
    for (Lane *lane = lanes; lane < lanes + THREADS; lane++) {
        sleep_outside_mpi(lane);
        for (Operation *op = lane->operations; op < lane->operations + OPERATIONS; op++) {
            CHECK_EQUAL(op->ended, op->links);
            free(op->out);
            free(op->in);
        }
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    static int exposed[WORDS_MAX];
    const uint64_t seed = test_seed();
    is_programs = true;
    test_start(MPI_THREAD_MULTIPLE);
    test_return_errors();
    for (int i = 0; i < WORDS_MAX; i++)
        exposed[i] = word_from(&(Operation){.kind = GET}, world_rank, i);
    MPI_Win_create(exposed, sizeof exposed, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_lock_all(0, window);
    for (int i = 0; i < THREADS; i++) {
        lanes[i].common = seed * THREADS + i;
        lanes[i].own = ~(lanes[i].common * world_size + world_rank);
        MPI_Comm_dup(MPI_COMM_WORLD, &lanes[i].comm);
        sem_init(&lanes[i].ended, 0, 0);
    }
    for (long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 6; rounds > 0; rounds--)
        run_round();
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_free(&lanes[i].comm);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    return test_finish();
}
