/* Threads that never use a tag twice fill the tables of bindings, of owners and of bins again and again. None
 * grows past its bound. That of owners does grow for tags that come back. */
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

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    pthread_barrier_init(&in_step, NULL, THREADS);
    test_threads(THREADS, use_new_tags);
    test_threads(THREADS, use_old_tags);
    return test_finish();
}
