/* Threads that never use a tag twice fill the tables of bindings, of owners and of bins again and again. None
 * grows past its bound. That of owners does grow for tags that come back. Tidying makes the first two small
 * again, with messages and receives waiting, and while threads use them. */
#include "endpoints/base/clock.h"
#include "endpoints/progress/tidy.h"
#include "endpoints/protocol/route.h"
#include "tests/endpoints/inside.h"

enum { THREADS = 2, BATCH = 64, BATCHES = DIRECTORY_MOST / BATCH, BINS_MOST = 32 * BATCH };
enum { CYCLE_BATCHES = DIRECTORY_FOR_ANY_USE * 3 / 4 / BATCH };

static pthread_barrier_t in_step;

static uint32_t capacity_of_bindings(void)
{
    Channel *channel = channel_of(peer_get(world_rank), thread_endpoint);
    const uint64_t context = context_id_of(MPI_COMM_WORLD);
    lock_acquire(&channel->lock, LOCK_CHANNEL);
    const Sender *sender = map_find(&channel->routes, context);
    const uint32_t capacity = sender && sender->directory ? sender->directory->capacity : 0;
    lock_release(&channel->lock);
    return capacity;
}

static uint32_t capacity_of_owners(void)
{
    const Member *owner = owner_lock(MPI_COMM_WORLD, world_rank, 0);
    const uint32_t capacity = owner->mailbox->directory ? owner->mailbox->directory->capacity : 0;
    lock_release(&owner->matcher->lock);
    return capacity;
}

static void tidy(int times)
{
    for (int i = 0; i < times; i++) {
        progress_tidy_soon();
        tidy_if_due(clock_nanoseconds());
    }
}

static void exchange_batch(int first_tag)
{
    MPI_Request requests[BATCH];
    int values[BATCH];
    for (int i = 0, tag = first_tag; i < BATCH; i++, tag++) {
        if (i % 2)
            MPI_Send(&tag, 1, MPI_INT, world_rank, tag, MPI_COMM_WORLD);
        MPI_Irecv(&values[i], 1, MPI_INT, world_rank, tag, MPI_COMM_WORLD, &requests[i]);
        if (i % 2 == 0)
            MPI_Send(&tag, 1, MPI_INT, world_rank, tag, MPI_COMM_WORLD);
    }
    MPI_Waitall(BATCH, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < BATCH; i++)
        CHECK_EQUAL(values[i], first_tag + i);
}

static void use_new_tags(int thread)
{
    size_t bindings = 0, owners = 0, bins = 0;
    for (int batch = 0; batch < BATCHES; batch++) {
        const int first_tag = (batch * THREADS + thread) * BATCH;
        exchange_batch(first_tag);
        const Member *owner = owner_lock(MPI_COMM_WORLD, world_rank, first_tag);
        owners = size_max(owners, owner->mailbox->directory ? owner->mailbox->directory->capacity : 0);
        bins = size_max(bins, owner->matcher->capacity);
        lock_release(&owner->matcher->lock);
        bindings = size_max(bindings, capacity_of_bindings());
        pthread_barrier_wait(&in_step);
    }
    CHECK(bindings > 0 && bindings <= DIRECTORY_FOR_ANY_USE);
    CHECK(owners > 0 && owners <= DIRECTORY_FOR_ANY_USE);
    CHECK(bins <= BINS_MOST);
}

static void use_old_tags(int thread)
{
    for (int batch = 0; batch < 2 * BATCHES; batch++) {
        exchange_batch((batch % CYCLE_BATCHES * THREADS + thread) * BATCH);
        pthread_barrier_wait(&in_step);
    }
    const Member *owner = owner_lock(MPI_COMM_WORLD, world_rank, 0);
    CHECK(owner->mailbox->capacity > DIRECTORY_FOR_ANY_USE);
    lock_release(&owner->matcher->lock);
}

/* Enough for both tables to reach DIRECTORY_FOR_ANY_USE, and for a message to each entry. */
static void burst(int thread)
{
    for (int batch = 0; batch < DIRECTORY_FOR_ANY_USE / BATCH; batch++) {
        exchange_batch((batch % (CYCLE_BATCHES / 3) * THREADS + thread) * BATCH);
        pthread_barrier_wait(&in_step);
    }
}

static void tidy_alone(int thread, int times)
{
    pthread_barrier_wait(&in_step);
    if (thread == 0)
        tidy(times);
    pthread_barrier_wait(&in_step);
}

static void rest_after_a_burst(int thread)
{
    const int early = thread, late = THREADS + thread;
    MPI_Request request;
    int values[2];
    burst(thread);
    MPI_Send(&early, 1, MPI_INT, world_rank, early, MPI_COMM_WORLD);
    MPI_Irecv(&values[1], 1, MPI_INT, world_rank, late, MPI_COMM_WORLD, &request);
    tidy_alone(thread, 1);
    CHECK(capacity_of_bindings() > DIRECTORY_LEAST && capacity_of_owners() > MAILBOX_KEPT_UNITS);
    tidy_alone(thread, 1);
    CHECK_EQUAL(capacity_of_bindings(), DIRECTORY_LEAST);
    CHECK(capacity_of_owners() > 0 && capacity_of_owners() <= MAILBOX_KEPT_UNITS);
    MPI_Send(&late, 1, MPI_INT, world_rank, late, MPI_COMM_WORLD);
    MPI_Recv(&values[0], 1, MPI_INT, world_rank, early, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(values[0] == early && values[1] == late);
}

/* The threads take turns, so the messages have an order across tags and channels. */
static void keep_order_across_tidying(int thread)
{
    burst(thread);
    MPI_Iprobe(world_rank, MPI_ANY_TAG, MPI_COMM_WORLD, &(int){0}, MPI_STATUS_IGNORE);
    for (int tag = 0; tag < BATCH; tag++) {
        pthread_barrier_wait(&in_step);
        if (tag % THREADS == thread)
            MPI_Send(&tag, 1, MPI_INT, world_rank, tag, MPI_COMM_WORLD);
        if (tag == BATCH / 2)
            tidy_alone(thread, 2);
    }
    pthread_barrier_wait(&in_step);
    CHECK(capacity_of_owners() <= MAILBOX_KEPT_UNITS);
    for (int tag = 0, value; tag < BATCH && thread == 0; tag++) {
        MPI_Recv(&value, 1, MPI_INT, world_rank, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(value, tag);
    }
}

static void tidy_during_use(int thread)
{
    enum { BATCHES_APART = 50 };
    for (int batch = 0; batch < BATCHES; batch++) {
        if (batch % BATCHES_APART == 0 && batch / BATCHES_APART % THREADS == thread)
            tidy(2);
        exchange_batch((batch * THREADS + thread) * BATCH);
        pthread_barrier_wait(&in_step);
    }
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    pthread_barrier_init(&in_step, NULL, THREADS);
    test_threads(THREADS, use_new_tags);
    test_threads(THREADS, use_old_tags);
    tidy(2);
    test_threads(THREADS, rest_after_a_burst);
    test_threads(THREADS, tidy_during_use);
    tidy(2);
    test_threads(THREADS, keep_order_across_tidying);
    return test_finish();
}
