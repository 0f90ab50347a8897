/* Receivers that do not know what comes next, as in task runtimes and language bindings. A message's words
 * follow from its tag. An operation is a message that one end sends, or either end in the probed ping-pong.
 */
#include "worker.h"

/* SCATTER is a prime above both counts, so its multiples reach every tag, in no simple order. */
enum { TASK_TAGS = 32000, WAITING_RECEIVES = 1024, SCATTER = 40507, FEW = 4, OBJECT_TAGS = 7 };

static void send_scattered(const Lane *lane, int count, int tags, MPI_Request *requests)
{
    for (int i = 0; i < count; i++) {
        const int tag = (int)((lane->serial + i) * SCATTER % tags);
        MPI_Isend(fill(lane, sent(lane, i), tag), job.words, MPI_UINT64_T, lane->peer, tag, lane->comm,
                  &requests[i]);
    }
}

static void receive_probed(const Lane *lane, MPI_Message *message, const MPI_Status *status)
{
    int words;
    MPI_Get_count(status, MPI_UINT64_T, &words);
    require(words == job.words, "a message of the wrong length arrived");
    MPI_Mrecv(lane->in, words, MPI_UINT64_T, message, MPI_STATUS_IGNORE);
    consume(lane, lane->in, status->MPI_TAG);
}

/* A thread takes as many messages as it sends, whichever thread they come from. */
static bool improbe(Lane *lane)
{
    for (int step = 0; step < job.steps; step++) {
        send_scattered(lane, job.batch, TASK_TAGS, lane->requests);
        lane->serial += job.batch;
        while (lane->arrived < lane->serial) {
            MPI_Message message;
            MPI_Status status;
            int there;
            MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, lane->comm, &there, &message, &status);
            if (there) {
                receive_probed(lane, &message, &status);
                lane->arrived++;
            }
        }
        MPI_Waitall(job.batch, lane->requests, MPI_STATUSES_IGNORE);
    }
    return agree_to_go_on(lane);
}

static bool mprobe(Lane *lane)
{
    for (int i = 0; i < job.batch; i++, lane->serial++) {
        if (lane->end == i % 2) {
            const int tag = (int)(lane->serial % OBJECT_TAGS);
            MPI_Send(fill(lane, lane->out, tag), job.words, MPI_UINT64_T, lane->peer, tag, lane->comm);
        } else {
            MPI_Message message;
            MPI_Status status;
            MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, lane->comm, &message, &status);
            receive_probed(lane, &message, &status);
        }
    }
    return agree_to_go_on(lane);
}

static void await_tag(const Lane *lane, int tag)
{
    MPI_Irecv(received(lane, tag), job.words, MPI_UINT64_T, lane->peer, tag, lane->comm,
              &lane->requests[tag]);
}

static void testsome_open(Lane *lane)
{
    for (int tag = 0; tag < job.batch; tag++)
        await_tag(lane, tag);
}

static void harvest(Lane *lane)
{
    int count, tags[WAITING_RECEIVES];
    MPI_Testsome(job.batch, lane->requests, &count, tags, MPI_STATUSES_IGNORE);
    for (int i = 0; i < count; i++, lane->arrived++) {
        consume(lane, received(lane, tags[i]), tags[i]);
        await_tag(lane, tags[i]);
    }
}

/* Harvesting goes on until the sends are done, since the peer's may wait for a receive to be posted again. */
static bool testsome(Lane *lane)
{
    for (int step = 0; step < job.steps; step++) {
        MPI_Request sends[FEW];
        send_scattered(lane, FEW, job.batch, sends);
        lane->serial += FEW;
        for (int done = 0; !done;) {
            harvest(lane);
            if (lane->arrived >= lane->serial)
                MPI_Testall(FEW, sends, &done, MPI_STATUSES_IGNORE);
        }
    }
    return agree_to_go_on(lane);
}

static void testsome_close(Lane *lane)
{
    for (int tag = 0; tag < job.batch; tag++) {
        MPI_Cancel(&lane->requests[tag]);
        MPI_Wait(&lane->requests[tag], MPI_STATUS_IGNORE);
    }
}

const Pattern polling_patterns[] = {
    {.name = "improbe", .round = improbe, .touch = EVERY_LINE},
    {.name = "mprobe", .round = mprobe, .touch = EVERY_LINE},
    {.name = "testsome",
     .round = testsome,
     .touch = EVERY_LINE,
     .depth = WAITING_RECEIVES,
     .open = testsome_open,
     .close = testsome_close},
    {0},
};
