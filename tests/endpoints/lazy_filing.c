/* Unexpected messages are filed in bins only once a search looks past the oldest, and keep MPI's order under
 * any mix of receives and probes, with and without wildcards. Ranks 1 and 2 send to rank 0 when it tells
 * them.
 */
#include "endpoints/progress/wait.h"
#include "tests/endpoints/inside.h"
#include "tests/p2p/pattern.h"

enum { SENDERS = 2, TAGS = 4, BATCH = 16, ROUNDS = 40, MESSAGES = BATCH * ROUNDS, LONG = 70000 };

typedef enum { BY_RECEIVE, BY_PROBE, BY_IPROBE, BY_MPROBE, WAYS } Way;

/* All ranks derive the same ones from the seed. */
static struct {
    int tag, size;
    bool taken;
} script[1 + SENDERS][MESSAGES];

static uint64_t seed;
static int arrived, waiting; /* from each sender, and from both */

static int pick(int bound)
{
    return (int)test_random(&seed, (uint32_t)bound);
}

/* The first round has only eager messages, since a request to send is always filed. */
static void write_script(void)
{
    for (int source = 1; source <= SENDERS; source++) {
        for (int i = 0; i < MESSAGES; i++) {
            script[source][i].tag = i < BATCH ? i % TAGS : pick(TAGS);
            script[source][i].size = i >= BATCH && !pick(32) ? LONG : 8 + pick(40);
        }
    }
}

static void send_all(void)
{
    static unsigned char *payloads[MESSAGES];
    static MPI_Request requests[MESSAGES];
    for (int i = 0; i < MESSAGES; i++) {
        if (i % BATCH == 0)
            MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        payloads[i] = pattern_new(SENDERS * i + world_rank, script[world_rank][i].size);
        MPI_Isend(payloads[i], script[world_rank][i].size, MPI_BYTE, 0, script[world_rank][i].tag,
                  MPI_COMM_WORLD, &requests[i]);
    }
    MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
    MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < MESSAGES; i++)
        free(payloads[i]);
}

/* Waits without a receive or a probe, which would file the messages. */
static void call_for_batch(int source)
{
    const uint64_t wanted = counter_total(COUNTER_MESSAGES_RECEIVED) + BATCH;
    MPI_Send(NULL, 0, MPI_BYTE, source, 0, MPI_COMM_WORLD);
    while (counter_total(COUNTER_MESSAGES_RECEIVED) < wanted)
        if (!progress_poll_once(TOPIC_NONE))
            usleep(50);
    waiting += BATCH;
}

static void call_for_batches(void)
{
    for (int source = 1; source <= SENDERS; source++)
        call_for_batch(source);
    arrived += BATCH;
}

/* The place in a sender's script of the message that a receive has to get, or -1. */
static int earliest(int source, int tag)
{
    for (int i = 0; i < arrived; i++)
        if (!script[source][i].taken && (tag == MPI_ANY_TAG || script[source][i].tag == tag))
            return i;
    return -1;
}

static int check_status(const MPI_Status *status, int source, int tag)
{
    const int sender = source == MPI_ANY_SOURCE ? status->MPI_SOURCE : source;
    CHECK(sender >= 1 && sender <= SENDERS);
    const int index = earliest(sender, tag);
    CHECK(index >= 0 && status_is(status, sender, script[sender][index].tag, script[sender][index].size));
    return index;
}

static void take(Way way, int source, int tag)
{
    static unsigned char data[LONG];
    MPI_Status status;
    MPI_Message message;
    int exists = false, found;
    for (int sender = 1; sender <= SENDERS; sender++)
        exists |= (source == MPI_ANY_SOURCE || source == sender) && earliest(sender, tag) >= 0;
    if (way == BY_IPROBE || !exists) {
        MPI_Iprobe(source, tag, MPI_COMM_WORLD, &found, &status);
        CHECK_EQUAL(found, exists);
        if (found)
            check_status(&status, source, tag);
        return;
    }
    if (way == BY_PROBE) {
        MPI_Probe(source, tag, MPI_COMM_WORLD, &status);
        check_status(&status, source, tag);
        source = status.MPI_SOURCE;
        tag = status.MPI_TAG;
    }
    if (way == BY_MPROBE) {
        MPI_Mprobe(source, tag, MPI_COMM_WORLD, &message, &status);
        check_status(&status, source, tag);
        MPI_Mrecv(data, LONG, MPI_BYTE, &message, &status);
    } else {
        MPI_Recv(data, LONG, MPI_BYTE, source, tag, MPI_COMM_WORLD, &status);
    }
    const int index = check_status(&status, source, tag), sender = status.MPI_SOURCE;
    CHECK(pattern_holds(data, SENDERS * index + sender, script[sender][index].size));
    script[sender][index].taken = true;
    waiting--;
}

static unsigned patterns_filed(void)
{
    Matcher *matcher = &matchers[endpoint_of_thread()];
    lock_acquire(&matcher->lock, LOCK_MATCHER);
    const unsigned filed = matcher->filed;
    lock_release(&matcher->lock);
    return filed;
}

static void check_laziness(void)
{
    call_for_batches();
    for (int i = 0; i < TAGS; i++)
        take(BY_RECEIVE, 1, i);
    CHECK_EQUAL(patterns_filed(), 0);
    take(BY_RECEIVE, 1, TAGS - 1);
    CHECK_EQUAL(patterns_filed(), 1U << PATTERN_EXACT);
    while (waiting)
        take(BY_RECEIVE, MPI_ANY_SOURCE, MPI_ANY_TAG);
    CHECK_EQUAL(patterns_filed(), 0);
}

/* Some rounds leave messages, so that new ones join those that are filed. */
static void take_at_random(void)
{
    for (int round = 1; round < ROUNDS; round++) {
        call_for_batches();
        for (const int left = round + 1 < ROUNDS && pick(2) ? pick(waiting) : 0; waiting > left;) {
            const int source = pick(3) ? 1 + pick(SENDERS) : MPI_ANY_SOURCE,
                      tag = pick(3) ? pick(TAGS) : MPI_ANY_TAG;
            take((Way)pick(WAYS), source, tag);
        }
    }
}

int main(void)
{
    seed = test_seed();
    test_start(MPI_THREAD_SINGLE);
    write_script();
    if (world_rank == 0) {
        check_laziness();
        take_at_random();
        for (int source = 1; source <= SENDERS; source++)
            MPI_Send(NULL, 0, MPI_BYTE, source, 0, MPI_COMM_WORLD);
    } else {
        send_all();
    }
    return test_finish();
}
