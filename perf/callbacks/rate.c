/* Messages a second into many posted receives, as in a task runtime. Each thread has a communicator, and
 * keeps a receive posted for each tag. It sends a burst to its like on the other rank, or to itself, and
 * collects as many messages. Each is checked and its receive is posted again. The methods differ only in how
 * they learn which receives have completed. */
#include "callbacks.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>

/* SCATTER is a prime above the number of tags, so its multiples reach every tag, in no simple order. */
enum { WORDS = 8, SCATTER = 40507, MESSAGES_PER_CHECK = 2048, WARM_UP_PARTS = 5 };

typedef struct Lane Lane;

typedef struct {
    Lane *lane;
    int tag;
    uint64_t serial; /* of the next message with this tag */
    uint64_t words[WORDS];
} Slot;

struct Lane {
    _Alignas(LINE_PAIR) pthread_t thread;
    MPI_Comm comm;
    MPI_Request continuations, *requests;
    Slot *slots;
    int *completed;
    int next_tag;
    uint64_t sent;
    _Atomic uint64_t arrived;
    bool closing; /* receives are not posted again */
    double rate;
};

typedef struct {
    void (*post)(Slot *slot);
    void (*collect)(Lane *lane);
    void (*open)(Lane *lane), (*close)(Lane *lane); /* may be null */
} Method;

static Method method;
static pthread_barrier_t together;

static int tag_after(int tag)
{
    return (tag + (job.in_order ? 1 : SCATTER)) % job.posted;
}

static void post_receive(Slot *slot)
{
    const Lane *lane = slot->lane;
    MPI_Irecv(slot->words, WORDS, MPI_UINT64_T, job.peer, slot->tag, lane->comm, &lane->requests[slot->tag]);
}

static void consume(Slot *slot)
{
    uint64_t wrong = 0;
    for (int i = 0; i < WORDS; i++)
        wrong |= slot->words[i] ^ (slot->serial + i);
    if (wrong)
        require(false, "a wrong message arrived");
    slot->serial += job.posted;
    if (!slot->lane->closing)
        method.post(slot);
}

static void exchange(Lane *lane, int messages)
{
    for (int message = 0; message < messages; message++) {
        uint64_t words[WORDS];
        for (int i = 0; i < WORDS; i++)
            words[i] = lane->sent + i;
        MPI_Send(words, WORDS, MPI_UINT64_T, job.peer, lane->next_tag, lane->comm);
        lane->next_tag = tag_after(lane->next_tag);
        lane->sent++;
    }
    while (atomic_load_explicit(&lane->arrived, memory_order_acquire) < lane->sent)
        method.collect(lane);
}

/* Returns the messages a second that this thread received. */
static double exchange_for(Lane *lane, double seconds)
{
    const uint64_t first = lane->sent;
    const double start = now();
    for (int more = 1; more;) {
        for (const uint64_t goal = lane->sent + MESSAGES_PER_CHECK; lane->sent < goal;)
            exchange(lane, job.burst);
        more = now() - start < seconds;
        MPI_Allreduce(MPI_IN_PLACE, &more, 1, MPI_INT, MPI_MIN, lane->comm);
    }
    return (double)(lane->sent - first) / (now() - start);
}

static void *run_lane(void *argument)
{
    Lane *lane = argument;
    lane->slots = allocate(job.posted, sizeof *lane->slots);
    lane->requests = allocate(job.posted, sizeof *lane->requests);
    lane->completed = allocate(job.posted, sizeof *lane->completed);
    for (int serial = 0, tag = 0; serial < job.posted; serial++, tag = tag_after(tag))
        lane->slots[tag] = (Slot){.lane = lane, .tag = tag, .serial = serial};
    if (method.open)
        method.open(lane);
    for (int tag = 0; tag < job.posted; tag++)
        method.post(&lane->slots[tag]);
    MPI_Barrier(lane->comm);

    exchange_for(lane, 1e-3 * job.milliseconds / WARM_UP_PARTS);
    pthread_barrier_wait(&together);
    lane->rate = exchange_for(lane, 1e-3 * job.milliseconds);

    lane->closing = true;
    MPI_Barrier(lane->comm);
    exchange(lane, job.posted);
    if (method.close)
        method.close(lane);
    free(lane->slots);
    free(lane->requests);
    free(lane->completed);
    return NULL;
}

static void measure(Method chosen)
{
    require(2 * job.burst <= job.posted,
            "a rank may be a burst ahead, so --posted has to be twice --burst or more");
    method = chosen;
    pthread_barrier_init(&together, NULL, job.threads);
    Lane *lanes = allocate(job.threads, sizeof *lanes);
    for (int i = 0; i < job.threads; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &lanes[i].comm);
    for (int i = 1; i < job.threads; i++)
        require(pthread_create(&lanes[i].thread, NULL, run_lane, &lanes[i]) == 0, "cannot start a thread");
    run_lane(&lanes[0]);
    double rate = 0;
    for (int i = 0; i < job.threads; i++) {
        if (i > 0)
            pthread_join(lanes[i].thread, NULL);
        rate += lanes[i].rate;
        MPI_Comm_free(&lanes[i].comm);
    }
    free(lanes);
    MPI_Allreduce(MPI_IN_PLACE, &rate, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    report("messages", 1e-6 * rate, "million a second");
}

/* For a count that only the lane's own thread writes. */
static void count_own(Lane *lane, int messages)
{
    const uint64_t before = atomic_load_explicit(&lane->arrived, memory_order_relaxed);
    atomic_store_explicit(&lane->arrived, before + messages, memory_order_relaxed);
}

static void test_some(Lane *lane)
{
    int count;
    MPI_Testsome(job.posted, lane->requests, &count, lane->completed, MPI_STATUSES_IGNORE);
    for (int i = 0; i < count; i++)
        consume(&lane->slots[lane->completed[i]]);
    count_own(lane, count);
}

void measure_testsome(void)
{
    measure((Method){.post = post_receive, .collect = test_some});
}

#if HAS_CALLBACKS
static int init_flags;
static MPI_Request shared;

static int on_message(int error, void *argument)
{
    Slot *slot = argument;
    Lane *lane = slot->lane;
    consume(slot);
    if (init_flags & MPIX_CONT_POLL_ONLY)
        count_own(lane, 1);
    else
        atomic_fetch_add_explicit(&lane->arrived, 1, memory_order_release);
    return error;
}

/* The callback is deferred, so that it does not run inside the one that posts it. */
static void post_with_callback(Slot *slot)
{
    post_receive(slot);
    MPIX_Continue(&slot->lane->requests[slot->tag], on_message, slot, MPIX_CONT_DEFER_COMPLETE,
                  MPI_STATUS_IGNORE, slot->lane->continuations);
}

static void test_continuations(Lane *lane)
{
    int done;
    MPI_Test(&lane->continuations, &done, MPI_STATUS_IGNORE);
}

static void open_own(Lane *lane)
{
    lane->continuations = continuations_start(init_flags);
}

static void close_own(Lane *lane)
{
    continuations_finish(&lane->continuations);
}

void measure_own_callbacks(void)
{
    measure((Method){post_with_callback, test_continuations, open_own, close_own});
}

void measure_polled_callbacks(void)
{
    init_flags = MPIX_CONT_POLL_ONLY;
    measure_own_callbacks();
}

static void open_shared(Lane *lane)
{
    lane->continuations = shared;
}

/* Only one thread at a time may test a request. Any call that finds nothing runs callbacks too. */
static void probe_in_vain(Lane *lane)
{
    int found;
    MPI_Iprobe(job.peer, job.posted, lane->comm, &found, MPI_STATUS_IGNORE);
}

void measure_shared_callbacks(void)
{
    shared = continuations_start(0);
    measure((Method){.post = post_with_callback, .collect = probe_in_vain, .open = open_shared});
    continuations_finish(&shared);
}
#endif
