/* A freed object lasts exactly until its last use ends, in whichever thread, with no later free to prompt it.
 * An object exists for as long as its integer names it. */
#include "src/core/integer.h"
#include "tests/support/test.h"

enum { MANY = 5000, CHAIN = 10000, SMALL_STACK = 256 << 10, THREADS = 4, ROUNDS = 300 };

typedef struct {
    void *handle;
    int integer;
} Watch;

static MPI_Comm comm;
static MPI_Request request, requests[MANY];
static int data[4];

static Watch watch(void *handle)
{
    return (Watch){handle, integer_of(handle)};
}

static bool exists(Watch watched)
{
    return integer_handle(watched.integer) == watched.handle;
}

/* Two ints with a gap. It holds another derived type, so it never waits for a batch. */
static MPI_Datatype type_new(void)
{
    MPI_Datatype inner, type;
    MPI_Type_vector(2, 1, 2, MPI_INT, &inner);
    MPI_Type_contiguous(1, inner, &type);
    MPI_Type_free(&inner);
    MPI_Type_commit(&type);
    return type;
}

static Watch comm_new(void)
{
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    return watch(comm);
}

static void post(UNUSED int thread)
{
    MPI_Irecv(data, 1, MPI_INT, 0, 0, comm, &request);
    MPI_Send(&(int){7}, 1, MPI_INT, 0, 0, comm);
}

static void finish(UNUSED int thread)
{
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void run(void (*body)(int), bool elsewhere)
{
    if (elsewhere)
        test_threads(1, body);
    else
        body(0);
}

static void last_request_destroys(bool posted_elsewhere, bool finished_elsewhere)
{
    const Watch watched = comm_new();
    run(post, posted_elsewhere);
    run(finish, finished_elsewhere);
    run(post, posted_elsewhere);
    MPI_Comm_free(&comm);
    CHECK(exists(watched));
    run(finish, finished_elsewhere);
    CHECK(!exists(watched));
}

static void message_outlives_its_communicator(void)
{
    const Watch watched = comm_new();
    MPI_Datatype type = type_new();
    const Watch watched_type = watch(type);
    MPI_Message message;
    MPI_Send((int[]){1, 2}, 2, MPI_INT, 0, 0, comm);
    MPI_Mprobe(0, 0, comm, &message, MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
    MPI_Imrecv(data, 1, type, &message, &request);
    MPI_Type_free(&type);
    CHECK(exists(watched) && exists(watched_type));
    finish(0);
    CHECK(data[0] == 1 && data[2] == 2 && !exists(watched) && !exists(watched_type));
}

static void inactive_requests_outlive_their_communicator(void)
{
    const Watch watched = comm_new();
    int value;
    MPI_Recv_init(&data[0], 1, MPI_INT, 0, 0, comm, &requests[0]);
    MPI_Send_init(&value, 1, MPI_INT, 0, 0, comm, &requests[1]);
    MPI_Allreduce_init(&value, &data[1], 1, MPI_INT, MPI_SUM, comm, MPI_INFO_NULL, &requests[2]);
    MPI_Comm_free(&comm);
    for (value = 1; value < 4; value++) {
        MPI_Startall(3, requests);
        MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
        CHECK(data[0] == value && data[1] == value);
    }
    for (int i = 0; i < 3; i++) {
        CHECK(exists(watched));
        MPI_Request_free(&requests[i]);
    }
    CHECK(!exists(watched));
}

static void freed_requests_let_go(void)
{
    const Watch watched = comm_new();
    for (int i = 0; i < ROUNDS; i++) {
        MPI_Irecv(NULL, 0, MPI_INT, 0, 0, comm, &request);
        MPI_Request_free(&request);
    }
    for (int i = 0; i < ROUNDS; i++)
        MPI_Send(NULL, 0, MPI_INT, 0, 0, comm);
    MPI_Comm_free(&comm);
    while (exists(watched))
        MPI_Iprobe(0, 0, MPI_COMM_SELF, &(int){0}, MPI_STATUS_IGNORE);
}

static Watch watched_in_handler;

static void free_in_handler(MPI_Comm *handle, UNUSED int *code, ...)
{
    MPI_Comm_free(handle);
    CHECK(exists(watched_in_handler));
}

static void last_call_destroys(void)
{
    MPI_Errhandler handler;
    watched_in_handler = comm_new();
    MPI_Comm_create_errhandler(free_in_handler, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
    CHECK(MPI_Comm_rank(comm, NULL) != MPI_SUCCESS);
    CHECK(!exists(watched_in_handler));
}

/* More than a thread's table of tallies holds. */
static void many_are_pinned_at_once(void)
{
    static Watch watched[MANY];
    for (int i = 0; i < MANY; i++) {
        MPI_Datatype type = type_new();
        watched[i] = watch(type);
        MPI_Recv_init(data, 1, type, 0, 0, MPI_COMM_SELF, &requests[i]);
        MPI_Type_free(&type);
    }
    for (int i = 0; i < MANY; i++) {
        CHECK(exists(watched[i]));
        MPI_Request_free(&requests[i]);
        CHECK(!exists(watched[i]));
    }
}

typedef struct Link {
    Object object;
    struct Link *held;
} Link;

static int links_destroyed;

static void link_destroy(Object *object)
{
    Link *link = (Link *)object;
    if (link->held)
        object_release(&link->held->object);
    free(link);
    links_destroyed++;
}

static void *release_chain(void *head)
{
    object_release(head);
    return NULL;
}

static void chain_takes_no_stack(ObjectKind kind)
{
    Link *head = NULL;
    for (int i = 0; i < CHAIN; i++) {
        Link *link = test_alloc(sizeof *link);
        object_init(&link->object, kind, link_destroy);
        link->held = head;
        head = link;
    }
    pthread_attr_t attributes;
    pthread_t thread;
    links_destroyed = 0;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, SMALL_STACK);
    CHECK_EQUAL(pthread_create(&thread, &attributes, release_chain, head), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
    CHECK_EQUAL(links_destroyed, CHAIN);
}

/* Each thread frees what it has posted on, while the next thread ends the request. */
static void race(int thread)
{
    for (int round = 0; round < ROUNDS; round++) {
        static int received[THREADS][ROUNDS][3];
        const int next = (thread + 1) % THREADS, before = (thread + THREADS - 1) % THREADS;
        MPI_Datatype type = type_new();
        static MPI_Request handed[THREADS][ROUNDS];
        MPI_Irecv(received[next][round], 1, type, 0, THREADS + next, comm, &handed[next][round]);
        MPI_Send((int[]){round, thread}, 2, MPI_INT, 0, THREADS + next, comm);
        MPI_Send(NULL, 0, MPI_INT, 0, next, comm);
        MPI_Type_free(&type);
        MPI_Recv(NULL, 0, MPI_INT, 0, thread, comm, MPI_STATUS_IGNORE);
        MPI_Wait(&handed[thread][round], MPI_STATUS_IGNORE);
        CHECK(received[thread][round][0] == round && received[thread][round][2] == before);
    }
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    for (int threads = 0; threads < 4; threads++)
        last_request_destroys(threads & 1, threads & 2);
    message_outlives_its_communicator();
    inactive_requests_outlive_their_communicator();
    freed_requests_let_go();
    last_call_destroys();
    many_are_pinned_at_once();
    chain_takes_no_stack(OBJECT_DATATYPE);
    chain_takes_no_stack(OBJECT_GROUP);
    const Watch watched = comm_new();
    test_threads(THREADS, race);
    MPI_Comm_free(&comm);
    CHECK(!exists(watched));
    return test_finish();
}
