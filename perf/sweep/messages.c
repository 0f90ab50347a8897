/* Streams and ping-pongs. An operation is a message that the first end sends, or either end in a ping-pong.
 */
#include "worker.h"

enum { DEEP_QUEUE = 10000 };

static void post_sends(const Lane *lane, MPI_Request *requests)
{
    for (int i = 0; i < job.batch; i++)
        MPI_Isend(fill_slot(lane, i), job.words, MPI_UINT64_T, lane->peer, lane->tag, lane->comm,
                  &requests[i]);
}

static void post_receives(const Lane *lane, MPI_Request *requests)
{
    for (int i = 0; i < job.batch; i++)
        MPI_Irecv(received(lane, i), job.words, MPI_UINT64_T, lane->from, lane->from_tag, lane->comm,
                  &requests[i]);
}

static bool stream(Lane *lane)
{
    (lane->first ? post_sends : post_receives)(lane, lane->requests);
    MPI_Waitall(job.batch, lane->requests, MPI_STATUSES_IGNORE);
    if (!lane->first)
        check_batch(lane, lane->in);
    lane->serial += job.batch;
    return agree_to_go_on(lane);
}

static bool both_ways(Lane *lane)
{
    post_receives(lane, lane->requests);
    post_sends(lane, lane->requests + job.batch);
    MPI_Waitall(2 * job.batch, lane->requests, MPI_STATUSES_IGNORE);
    check_batch(lane, lane->in);
    lane->serial += job.batch;
    return agree_to_go_on(lane);
}

/* Any thread may get any thread's message, so all messages are alike. */
static bool one_tag(Lane *lane)
{
    const uint64_t alike = 1;
    for (int step = 0; step < job.steps; step++, lane->serial += job.batch) {
        post_receives(lane, lane->requests);
        for (int i = 0; i < job.batch; i++)
            MPI_Isend(fill(lane, sent(lane, i), alike), job.words, MPI_UINT64_T, lane->peer, lane->tag,
                      lane->comm, &lane->requests[job.batch + i]);
        MPI_Waitall(2 * job.batch, lane->requests, MPI_STATUSES_IGNORE);
        for (int i = 0; i < job.batch; i++)
            consume(lane, received(lane, i), alike);
    }
    return agree_to_go_on(lane);
}

/* The last answer of a round is the one that says whether to go on. That is a short message, so it counts
 * only among short ones. */
static bool pingpong(Lane *lane)
{
    const int full = job.words == 1 ? job.batch - 1 : job.batch;
    for (int i = 0; i < full; i++) {
        const uint64_t first = stamp(lane, lane->serial + i);
        if (lane->end == i % 2) {
            MPI_Send(fill(lane, lane->out, first), job.words, MPI_UINT64_T, lane->peer, lane->tag,
                     lane->comm);
        } else {
            MPI_Recv(lane->in, job.words, MPI_UINT64_T, lane->from, lane->from_tag, lane->comm,
                     MPI_STATUS_IGNORE);
            check(lane, lane->in, first);
        }
    }
    lane->serial += job.batch;
    return agree_to_go_on(lane);
}

/* Each message matches the newest receive that is left. The agreement tells the sender that all are posted.
 */
static bool deep_queue(Lane *lane)
{
    for (int tag = 0; !lane->first && tag < job.batch; tag++)
        MPI_Irecv(received(lane, tag), job.words, MPI_UINT64_T, lane->peer, tag, lane->comm,
                  &lane->requests[tag]);
    const bool more = agree_to_go_on(lane);
    if (lane->first) {
        for (int tag = job.batch; tag-- > 0;)
            MPI_Send(fill_slot(lane, tag), job.words, MPI_UINT64_T, lane->peer, tag, lane->comm);
    } else {
        MPI_Waitall(job.batch, lane->requests, MPI_STATUSES_IGNORE);
        check_batch(lane, lane->in);
    }
    lane->serial += job.batch;
    return more;
}

const Pattern message_patterns[] = {
    {.name = "stream", .round = stream},
    {.name = "both-ways", .round = both_ways},
    {.name = "one-tag", .round = one_tag, .touch = EVERY_LINE},
    {.name = "pingpong", .round = pingpong},
    {.name = "deep-queue", .round = deep_queue, .depth = DEEP_QUEUE},
    {0},
};
