/* A thread that sleeps in MPI_Probe or MPI_Mprobe is woken when another thread reads its message, also if the
 * bins have been regrouped under it. An idle thread falls asleep first, so that the prober is not the
 * fallback waiter, which wakes on a timer. */
#include "tests/endpoints/inside.h"

enum { TAG_PROBED = 1, TAG_GO, TAG_BEHIND, TAG_END, TAG_UNUSED, REGROUPING_POSTS = 200 };
enum { BY_ANY_SOURCE = 1, BY_ANY_TAG = 2, BY_MPROBE = 4, WITH_REGROUPING = 8, VARIANTS = 16 };

typedef struct {
    pthread_t thread;
    _Atomic unsigned endpoint;
    _Atomic uint64_t sleeps_before;
} Sleeper;

static MPI_Comm probed;
static int variant;

static void announce(Sleeper *self)
{
    self->sleeps_before = endpoint_counter(endpoint_of_thread(), COUNTER_SLEEPS);
    self->endpoint = thread_endpoint;
}

static void start_sleeper(Sleeper *sleeper, void *(*body)(void *))
{
    sleeper->endpoint = ENDPOINT_NONE;
    CHECK_EQUAL(pthread_create(&sleeper->thread, NULL, body, sleeper), 0);
    while (sleeper->endpoint == ENDPOINT_NONE ||
           endpoint_counter(sleeper->endpoint, COUNTER_SLEEPS) == sleeper->sleeps_before)
        usleep(1000);
}

static void *idle(void *self)
{
    announce(self);
    MPI_Recv(NULL, 0, MPI_BYTE, 0, TAG_END, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    return NULL;
}

static void *probe(void *self)
{
    const int source = variant & BY_ANY_SOURCE ? MPI_ANY_SOURCE : 1;
    const int tag = variant & BY_ANY_TAG ? MPI_ANY_TAG : TAG_PROBED;
    int value = -1;
    MPI_Status status;
    MPI_Message message;
    announce(self);
    if (variant & BY_MPROBE) {
        MPI_Mprobe(source, tag, probed, &message, &status);
        MPI_Mrecv(&value, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    } else {
        MPI_Probe(source, tag, probed, &status);
        MPI_Recv(&value, 1, MPI_INT, 1, TAG_PROBED, probed, MPI_STATUS_IGNORE);
    }
    CHECK(status.MPI_SOURCE == 1 && status.MPI_TAG == TAG_PROBED && value == variant);
    return NULL;
}

/* Posts of a second endpoint divide the context, or draw a wildcard's unit away from the prober. */
static void regroup(void)
{
    for (int i = 0; i < REGROUPING_POSTS; i++) {
        MPI_Request request;
        MPI_Irecv(NULL, 0, MPI_BYTE, 1, TAG_UNUSED + i, probed, &request);
        MPI_Cancel(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

/* The main thread's endpoint serves the channel, and reads the probed message on the way to its own. */
static void read_for_prober(void)
{
    Sleeper prober;
    start_sleeper(&prober, probe);
    if (variant & WITH_REGROUPING)
        regroup();
    usleep(40000); /* a first sleep is timed, until a heavy fence */
    MPI_Sendrecv(NULL, 0, MPI_BYTE, 1, TAG_GO, NULL, 0, MPI_BYTE, 1, TAG_BEHIND, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    pthread_join(prober.thread, NULL);
    CHECK_EQUAL(server_of_channel(1, 0), thread_endpoint);
}

static void send_to_prober(void)
{
    MPI_Recv(NULL, 0, MPI_BYTE, 0, TAG_GO, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(&variant, 1, MPI_INT, 0, TAG_PROBED, probed);
    MPI_Send(NULL, 0, MPI_BYTE, 0, TAG_BEHIND, MPI_COMM_WORLD);
}

int main(void)
{
    Sleeper idler;
    test_start(MPI_THREAD_MULTIPLE);
    MPI_Sendrecv(NULL, 0, MPI_BYTE, 1 - world_rank, TAG_GO, NULL, 0, MPI_BYTE, 1 - world_rank, TAG_GO,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    start_sleeper(&idler, idle);
    for (variant = 0; variant < VARIANTS; variant++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &probed);
        (world_rank == 0 ? read_for_prober : send_to_prober)();
        MPI_Comm_free(&probed);
    }
    MPI_Send(NULL, 0, MPI_BYTE, 0, TAG_END, MPI_COMM_SELF);
    pthread_join(idler.thread, NULL);
    return test_finish();
}
