/* Crowds of receives, messages and point-to-point requests. */
#include "perf/costs/costs.h"

#include <stdlib.h>
#include <string.h>

enum { LONG_BYTES = 1 << 17, POSTS_PER_PROBE = 2000 };

static char long_out[LONG_BYTES], long_in[LONG_BYTES];

static int tag_of(const Member *member)
{
    return TAG_CROWD + member->index;
}

static void any_source(void)
{
    MPI_Sendrecv(NULL, 0, MPI_BYTE, peer, TAG_OPERATION, NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, TAG_OPERATION,
                 main_comm, MPI_STATUS_IGNORE);
}

static void probe_any_tag(void)
{
    int found;
    MPI_Iprobe(peer, MPI_ANY_TAG, main_comm, &found, MPI_STATUS_IGNORE);
}

static void probe_any(void)
{
    int found;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, main_comm, &found, MPI_STATUS_IGNORE);
}

static void matched_probe(void)
{
    MPI_Request request;
    MPI_Message message;
    MPI_Isend(NULL, 0, MPI_BYTE, peer, TAG_OPERATION, main_comm, &request);
    MPI_Mprobe(peer, TAG_OPERATION, main_comm, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(NULL, 0, MPI_BYTE, &message, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void test_and_cancel(void)
{
    MPI_Request request;
    int done;
    MPI_Irecv(NULL, 0, MPI_BYTE, peer, TAG_OPERATION, main_comm, &request);
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void synchronous_send(void)
{
    MPI_Request request;
    MPI_Irecv(NULL, 0, MPI_BYTE, peer, TAG_OPERATION, main_comm, &request);
    MPI_Ssend(NULL, 0, MPI_BYTE, peer, TAG_OPERATION, main_comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void long_send(void)
{
    MPI_Sendrecv(long_out, LONG_BYTES, MPI_BYTE, peer, TAG_OPERATION, long_in, LONG_BYTES, MPI_BYTE, peer,
                 TAG_OPERATION, main_comm, MPI_STATUS_IGNORE);
}

static const Operation matching[] = {{"any-source", any_source},       {"iprobe-any-tag", probe_any_tag},
                                     {"iprobe-any", probe_any},        {"mprobe", matched_probe},
                                     {"test-cancel", test_and_cancel}, {"ssend", synchronous_send},
                                     {"long-send", long_send},         {0}};

static void post_same_tag(Member *member)
{
    MPI_Irecv(&member->value, 1, MPI_INT, peer, TAG_CROWD, main_comm, &member->request);
}

static void post_own_tag(Member *member)
{
    MPI_Irecv(&member->value, 1, MPI_INT, peer, tag_of(member), main_comm, &member->request);
}

static void post_and_look_around(Member *member)
{
    post_own_tag(member);
    if (member->index % POSTS_PER_PROBE == 0)
        probe_any();
}

static void post_any_source(Member *member)
{
    MPI_Irecv(&member->value, 1, MPI_INT, MPI_ANY_SOURCE, tag_of(member), main_comm, &member->request);
}

static void post_any_tag(Member *member)
{
    MPI_Irecv(&member->value, 1, MPI_INT, peer, MPI_ANY_TAG, side_comm, &member->request);
}

static void cancel(Member *member)
{
    MPI_Cancel(&member->request);
    MPI_Wait(&member->request, MPI_STATUS_IGNORE);
}

static void satisfy(Member *member)
{
    MPI_Send(&member->index, 1, MPI_INT, peer, tag_of(member), main_comm);
}

static void send_same_tag(Member *member)
{
    MPI_Isend(&member->index, 1, MPI_INT, peer, TAG_CROWD, main_comm, &member->request);
}

static void send_own_tag(Member *member)
{
    MPI_Isend(&member->index, 1, MPI_INT, peer, tag_of(member), main_comm, &member->request);
}

static void send_synchronous(Member *member)
{
    MPI_Issend(&member->index, 1, MPI_INT, peer, tag_of(member), main_comm, &member->request);
}

static void send_and_free(Member *member)
{
    send_synchronous(member);
    MPI_Request_free(&member->request);
}

static void send_long(Member *member)
{
    MPI_Isend(long_out, LONG_BYTES, MPI_BYTE, peer, tag_of(member), main_comm, &member->request);
}

static void send_kilobyte(Member *member)
{
    MPI_Isend(long_out, 1024, MPI_BYTE, peer, tag_of(member), main_comm, &member->request);
}

static void receive_same_tag(Member *member)
{
    MPI_Recv(&member->value, 1, MPI_INT, peer, TAG_CROWD, main_comm, MPI_STATUS_IGNORE);
}

static void receive_own_tag(Member *member)
{
    MPI_Recv(&member->value, 1, MPI_INT, peer, tag_of(member), main_comm, MPI_STATUS_IGNORE);
}

static void receive_any(Member *member)
{
    MPI_Recv(&member->value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, main_comm, MPI_STATUS_IGNORE);
}

static void receive_long(Member *member)
{
    MPI_Recv(long_in, LONG_BYTES, MPI_BYTE, peer, tag_of(member), main_comm, MPI_STATUS_IGNORE);
}

static void send_and_probe(Member *member)
{
    send_own_tag(member);
    MPI_Mprobe(peer, tag_of(member), main_comm, &member->message, MPI_STATUS_IGNORE);
}

static void receive_probed(Member *member)
{
    MPI_Mrecv(&member->value, 1, MPI_INT, &member->message, MPI_STATUS_IGNORE);
}

/* Long enough to stay in the buffer until it is received. */
enum { BUFFERED_BYTES = 40000 };

static void attach_automatic(int count)
{
    (void)count;
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
}

static void attach_buffer(int count)
{
    enum { SPARE = 16 }; /* for the operation's messages */
    const MPI_Count bytes = (MPI_Count)(count + SPARE) * (BUFFERED_BYTES + MPI_BSEND_OVERHEAD);
    void *buffer = allocate((size_t)bytes, 1);
    memset(buffer, 1, (size_t)bytes); /* so that page faults are not timed */
    MPI_Buffer_attach_c(buffer, bytes);
}

static void detach_buffer(void)
{
    void *buffer;
    MPI_Count bytes;
    MPI_Buffer_detach_c(&buffer, &bytes);
    if (buffer != MPI_BUFFER_AUTOMATIC)
        free(buffer);
}

static void send_buffered(Member *member)
{
    MPI_Bsend(long_out, BUFFERED_BYTES, MPI_BYTE, peer, tag_of(member), main_comm);
}

static void buffered_exchange(void)
{
    MPI_Bsend(&own_rank, 1, MPI_INT, peer, TAG_OPERATION, main_comm);
    MPI_Recv(long_in, 1, MPI_INT, peer, TAG_OPERATION, main_comm, MPI_STATUS_IGNORE);
}

static const Operation buffering[] = {{"bsend", buffered_exchange}, {0}};

static void make_persistent(Member *member)
{
    MPI_Recv_init(&member->value, 1, MPI_INT, peer, tag_of(member), main_comm, &member->request);
    MPI_Send_init(&member->index, 1, MPI_INT, peer, tag_of(member), main_comm, &member->second);
}

static void free_pair(Member *member)
{
    MPI_Request_free(&member->request);
    MPI_Request_free(&member->second);
}

static void run_pair(Member *member, bool is_partitioned)
{
    MPI_Start(&member->second);
    if (is_partitioned)
        MPI_Pready(0, member->second);
    MPI_Wait(&member->request, MPI_STATUS_IGNORE);
    MPI_Wait(&member->second, MPI_STATUS_IGNORE);
    free_pair(member);
}

static void start_partitioned_with(Member *member, int tag)
{
    MPI_Precv_init(&member->value, 1, 1, MPI_INT, peer, tag, main_comm, MPI_INFO_NULL, &member->request);
    MPI_Psend_init(&member->index, 1, 1, MPI_INT, peer, tag, main_comm, MPI_INFO_NULL, &member->second);
    MPI_Start(&member->request);
}

static void start_partitioned(Member *member)
{
    start_partitioned_with(member, tag_of(member));
}

static void finish_partitioned(Member *member)
{
    run_pair(member, true);
}

static void persistent_exchange(void)
{
    Member pair = {.index = TAG_OPERATION - TAG_CROWD};
    make_persistent(&pair);
    MPI_Start(&pair.request);
    run_pair(&pair, false);
}

static void partitioned_exchange(void)
{
    Member pair = {0};
    start_partitioned_with(&pair, TAG_OPERATION);
    run_pair(&pair, true);
}

static const Operation restarting[] = {
    {"persistent", persistent_exchange}, {"partitioned", partitioned_exchange}, {0}};

static int query_nothing(void *state, MPI_Status *status)
{
    (void)state;
    MPI_Status_set_cancelled(status, 0);
    return MPI_Status_set_elements(status, MPI_BYTE, 0);
}

static int free_nothing(void *state)
{
    (void)state;
    return MPI_SUCCESS;
}

static int cancel_nothing(void *state, int is_complete)
{
    (void)state, (void)is_complete;
    return MPI_SUCCESS;
}

static void start_generalized(Member *member)
{
    MPI_Grequest_start(query_nothing, free_nothing, cancel_nothing, NULL, &member->request);
}

static void finish_generalized(Member *member)
{
    MPI_Grequest_complete(member->request);
    MPI_Wait(&member->request, MPI_STATUS_IGNORE);
}

const Crowd message_crowds[] = {
    {"posted-same-tag", 10000, post_same_tag, cancel, .operations = matching},
    {"posted-tags", 10000, post_own_tag, satisfy, .operations = matching},
    {"posted-while-probing", 20000, post_and_look_around, cancel, .operations = matching},
    {"posted-any-source", 10000, post_any_source, satisfy, .operations = matching},
    {"posted-any-tag", 10000, post_any_tag, cancel, .operations = matching},
    {"unexpected-same-tag", 30000, send_same_tag, receive_same_tag, matching, .is_queue = true},
    {"unexpected-tags", 30000, send_own_tag, receive_own_tag, .operations = matching},
    {"unexpected-for-wildcards", 30000, send_own_tag, receive_any, matching, .is_queue = true},
    {"unexpected-kilobytes", 5000, send_kilobyte, receive_long, .operations = matching},
    {"probed-messages", 1000, send_and_probe, receive_probed, .operations = matching},
    {"synchronous-sends", 5000, send_synchronous, receive_own_tag, .operations = matching},
    {"freed-sends", 5000, send_and_free, receive_own_tag, .operations = matching},
    {"long-sends", 500, send_long, receive_long, .operations = matching},
    {"buffered-automatic", 300, send_buffered, receive_long, buffering, attach_automatic,
     .tear_down = detach_buffer},
    {"buffered-attached", 300, send_buffered, receive_long, buffering, attach_buffer,
     .tear_down = detach_buffer},
    {"persistent-requests", 5000, make_persistent, free_pair, .operations = restarting},
    {"partitioned-requests", 500, start_partitioned, finish_partitioned, .operations = restarting},
    {"generalized-requests", 5000, start_generalized, .remove = finish_generalized},
    {0}};
