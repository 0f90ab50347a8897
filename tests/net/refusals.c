/* Every Nth network operation is refused, and every Mth allocation fails. No message is lost or damaged. */
#include "endpoints/base/memory.h"
#include "endpoints/transport/net/worker.h"
#include "tests/support/test.h"

enum { THREADS = 2, PERIOD_MOST = 9, LARGEST = 70000 };

static const int sizes[] = {8, 0, 40, 5000, LARGEST, 1, 33000, 100, 8};
enum { MESSAGES = COUNT_OF(sizes) };

static int period;
static pthread_barrier_t together;

/* A call that fails for want of memory has started nothing, so it is simply made again. */
static bool must_repeat(int code)
{
    int error_class = MPI_SUCCESS;
    MPI_Error_class(code, &error_class);
    CHECK(error_class == MPI_SUCCESS || error_class == MPI_ERR_NO_MEM);
    return error_class == MPI_ERR_NO_MEM;
}

/* Each period has tags of its own, so that they are bound to channels while things fail. */
static void exchange(int thread)
{
    const int peer = 1 - world_rank, tag = period * THREADS + thread;
    unsigned char(*out)[LARGEST] = test_alloc(MESSAGES * sizeof *out), *in = test_alloc(LARGEST);
    MPI_Request sends[MESSAGES];
    for (int m = 0; m < MESSAGES; m++) {
        memset(out[m], tag + m, LARGEST);
        while (must_repeat(MPI_Isend(out[m], sizes[m], MPI_BYTE, peer, tag, MPI_COMM_WORLD, &sends[m])))
            continue;
    }
    for (int m = 0, count; m < MESSAGES; m++) {
        MPI_Status status;
        while (must_repeat(MPI_Recv(in, LARGEST, MPI_BYTE, peer, tag, MPI_COMM_WORLD, &status)))
            continue;
        MPI_Get_count(&status, MPI_BYTE, &count);
        CHECK_EQUAL(count, sizes[m]);
        CHECK(!memcmp(in, out[m], (size_t)count));
    }
    CHECK_EQUAL(MPI_Waitall(MESSAGES, sends, MPI_STATUSES_IGNORE), MPI_SUCCESS);
    free(out);
    free(in);
    pthread_barrier_wait(&together); /* or the second could inherit the first one's endpoint */
}

static bool bulk_receive_is_queued(void)
{
    bool queued = false;
    for (Worker *worker = workers; worker < workers + net_worker_limit; worker++) {
        lock_acquire(&worker->lock, LOCK_WORKER);
        for (const WorkRequest *at = worker->arrivals.backlog.first; at; at = at->next)
            queued |= at->kind == WORK_BULK_RECEIVE;
        lock_release(&worker->lock);
    }
    return queued;
}

/* The offer is there before the receive, so MPI_Irecv itself asks for the data. */
static void data_is_asked_for_only_once_its_receive_is_posted(void)
{
    static char data[LARGEST];
    net_refuse_every(2);
    for (int round = 0; round < 40; round++) {
        MPI_Request request;
        if (world_rank == 0) {
            MPI_Isend(data, LARGEST, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
        } else {
            MPI_Probe(0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            MPI_Irecv(data, LARGEST, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
            CHECK(!bulk_receive_is_queued());
        }
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    test_return_errors();
    pthread_barrier_init(&together, NULL, THREADS);
    data_is_asked_for_only_once_its_receive_is_posted();
    for (period = 2; period <= PERIOD_MOST; period++) {
        net_refuse_every((uint64_t)period);
        memory_fail_every((uint64_t)(PERIOD_MOST + 4 - period));
        test_threads(THREADS, exchange);
    }
    memory_fail_every(0);
    return test_finish();
}
