/* What MPI_ANY_TAG costs. Messages go through ordered matching only while several threads send at once, and a
 * deep queue of unexpected messages is moved between matchers so seldom that the cost stays linear. */
#include "tests/endpoints/inside.h"

enum { THREADS = 2, MESSAGES = 4000, TAGS = 7, TURN = 25, DEPTH = 20000, STEPS_A_MESSAGE = 64 };
enum { BACKLOG = 68000, LOOKS = 4 }; /* more than the most pressure that a regrouping waits for otherwise */

static MPI_Comm comm;
static pthread_barrier_t turn;
static int serial;

static void send_some(int count, int first_tag)
{
    for (int i = 0; i < count; i++, serial++)
        MPI_Send(&serial, 1, MPI_INT, 1, first_tag + serial % TAGS, comm);
}

static void send_alone(UNUSED int thread)
{
    send_some(MESSAGES, 0);
}

static void take_turns(int thread, int messages)
{
    for (int i = 0; i < messages / TURN; i++) {
        if (i % THREADS == thread)
            send_some(TURN, thread * TAGS);
        pthread_barrier_wait(&turn);
    }
}

static void send_in_turns(int thread)
{
    take_turns(thread, MESSAGES);
}

/* Returns how many of the messages went through ordered matching at rank 1. */
static uint64_t count_ordered(int threads, void (*send)(int thread))
{
    const uint64_t before = counter_total(COUNTER_ORDERED);
    MPI_Request posted;
    int value = -1;
    if (world_rank == 1)
        MPI_Irecv(&value, 1, MPI_INT, 0, MPI_ANY_TAG, comm, &posted);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 0 && threads)
        test_threads(threads, send);
    else if (world_rank == 0)
        send(0);
    for (int i = 0; world_rank == 1 && i < MESSAGES; i++, serial++) {
        if (i == 0)
            MPI_Wait(&posted, MPI_STATUS_IGNORE);
        else
            MPI_Recv(&value, 1, MPI_INT, i % 2 ? 0 : MPI_ANY_SOURCE, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
        CHECK_EQUAL(value, serial);
    }
    uint64_t ordered = counter_total(COUNTER_ORDERED) - before;
    MPI_Bcast(&ordered, 1, MPI_UINT64_T, 1, MPI_COMM_WORLD);
    return ordered;
}

static void test_ordered_only_for_several_senders(void)
{
    CHECK_EQUAL(count_ordered(0, send_alone), 0);
    CHECK_EQUAL(count_ordered(1, send_alone), 0); /* another thread takes over */
    CHECK(count_ordered(THREADS, send_in_turns) > 0);
    count_ordered(0, send_alone);
    CHECK_EQUAL(count_ordered(0, send_alone), 0);
}

/* A regrouping or a move shows in one of these, and goes through all that is queued. */
static struct {
    const Matcher *owner;
    unsigned pattern, pressure;
    bool ordered;
} last;
static uint64_t steps;

static void count_steps(int queued)
{
    const Member *owner = owner_lock(comm, 0, 0);
    const Mailbox *mailbox = owner->mailbox;
    if (owner->matcher != last.owner || mailbox->pattern != last.pattern ||
        mailbox->ordered != last.ordered || mailbox->pressure < last.pressure)
        steps += (uint64_t)queued;
    last.owner = owner->matcher;
    last.pattern = mailbox->pattern;
    last.pressure = mailbox->pressure;
    last.ordered = mailbox->ordered;
    lock_release(&owner->matcher->lock);
}

/* Each thread uses the wildcard now and then, so a finer grouping keeps seeming worth a try. */
static void receive_in_turns(int thread)
{
    for (int start = 0; start < DEPTH; start += TURN) {
        for (int i = start, value; start / TURN % THREADS == thread && i < start + TURN; i++) {
            MPI_Recv(&value, 1, MPI_INT, 0, i == start ? MPI_ANY_TAG : i, comm, MPI_STATUS_IGNORE);
            CHECK_EQUAL(value, i);
            count_steps(DEPTH - i);
        }
        pthread_barrier_wait(&turn);
    }
}

static void test_deep_queue(void)
{
    for (int i = 0; world_rank == 0 && i <= DEPTH; i++)
        MPI_Send(&i, 1, MPI_INT, 1, i, comm);
    if (world_rank == 0) {
        MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, comm,
                 MPI_STATUS_IGNORE); /* so that it sends nothing else meanwhile */
        return;
    }
    MPI_Recv(&(int){0}, 1, MPI_INT, 0, DEPTH, comm, MPI_STATUS_IGNORE);
    const uint64_t unexpected = counter_total(COUNTER_UNEXPECTED);
    test_threads(THREADS, receive_in_turns);
    printf("%.1f steps for each message\n", (double)steps / DEPTH);
    CHECK(steps <= (uint64_t)STEPS_A_MESSAGE * DEPTH);
    CHECK_EQUAL(counter_total(COUNTER_UNEXPECTED),
                unexpected); /* a message that is filed anew has not arrived anew */
    MPI_Send(NULL, 0, MPI_BYTE, 0, 0, comm);
}

static void send_backlog(int thread)
{
    take_turns(thread, BACKLOG);
}

static uint32_t count_regroupings(void)
{
    const Member *owner = owner_lock(comm, 0, 0);
    const uint32_t regroupings = owner->mailbox->regroupings;
    lock_release(&owner->matcher->lock);
    return regroupings;
}

/* A regrouping has all waiting messages ordered anew, which must not bring on the next regrouping. */
static void test_backlog_of_several_senders(void)
{
    serial = 0;
    if (world_rank == 0) {
        test_threads(THREADS, send_backlog);
        MPI_Send(NULL, 0, MPI_BYTE, 1, THREADS * TAGS, comm);
        return;
    }
    MPI_Recv(NULL, 0, MPI_BYTE, 0, THREADS * TAGS, comm, MPI_STATUS_IGNORE);
    const uint32_t before = count_regroupings();
    for (int i = 0, value; i < BACKLOG; i++) {
        if (i >= LOOKS && i < 2 * LOOKS)
            MPI_Probe(0, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
        MPI_Recv(&value, 1, MPI_INT, 0, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
        CHECK_EQUAL(value, i);
        CHECK(count_regroupings() - before <= 2);
    }
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    pthread_barrier_init(&turn, NULL, THREADS);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    test_ordered_only_for_several_senders();
    MPI_Comm_free(&comm);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    test_deep_queue();
    MPI_Comm_free(&comm);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    if (peer_get(1 - world_rank)->local)
        test_backlog_of_several_senders();
    MPI_Comm_free(&comm);
    return test_finish();
}
