/* A tour of the whole library while allocations fail. A call that fails says MPI_ERR_NO_MEM and has done
 * nothing, so it can be made again; every message still arrives; and the sanitizer build finds no leak.
 *
 * The first tours fail each call's first allocation, then its second, and so on until it succeeds: in all
 * ranks, and then in each alone. The others fail every Nth allocation, and make a failed call again in peace.
 */
#include "endpoints/base/memory.h"
#include "tests/support/test.h"

enum { FAR = 1000, WORDS = 20000, MESSAGES = 12, ALL_RANKS = -1 };

static int period; /* 0 for the first kind of tour */
static int victim, failures, left, right;

static void fail_only(int allocation)
{
    memory_fail_every(FAR);
    while (!memory_refused())
        ;
    for (int passed = 0; passed < FAR - allocation; passed++)
        memory_refused();
}

static void before_attempt(int attempt)
{
    if (period)
        memory_fail_every(attempt == 1 ? period : 0);
    else if (victim == ALL_RANKS || victim == world_rank)
        fail_only(attempt);
    else
        memory_fail_every(0);
}

static bool failed(int code, int attempt, int line)
{
    if (code != MPI_SUCCESS)
        check_error(code, MPI_ERR_NO_MEM, "", __FILE__, line);
    check_holds(attempt < FAR / 2, "the call succeeds in the end", __FILE__, line);
    failures += code != MPI_SUCCESS;
    return code != MPI_SUCCESS;
}

#define PERSIST(call)                            \
    do {                                         \
        int attempt = 0;                         \
        do                                       \
            before_attempt(++attempt);           \
        while (failed(call, attempt, __LINE__)); \
    } while (0)

static void tour_local_objects(void)
{
    MPI_Info info, copy;
    int number, code;
    void *memory;
    PERSIST(MPI_Info_create(&info));
    PERSIST(MPI_Info_set(info, "key", "value"));
    PERSIST(MPI_Info_dup(info, &copy));
    PERSIST(MPI_Info_get_nkeys(copy, &number));
    CHECK_EQUAL(number, 1);
    PERSIST(MPI_Info_free(&copy));
    PERSIST(MPI_Info_create_env(0, NULL, &copy));
    PERSIST(MPI_Info_free(&copy));
    PERSIST(MPI_Alloc_mem(100, info, &memory));
    PERSIST(MPI_Free_mem(memory));
    PERSIST(MPI_Info_free(&info));
    PERSIST(MPI_Add_error_code(MPI_ERR_IO, &code));
    PERSIST(MPI_Add_error_string(code, "text"));
    PERSIST(MPI_Remove_error_string(code));
    PERSIST(MPI_Remove_error_code(code));
}

static void use_and_free(MPI_Comm comm, int size)
{
    int sum;
    PERSIST(MPI_Allreduce(&(int){1}, &sum, 1, MPI_INT, MPI_SUM, comm));
    CHECK_EQUAL(sum, size);
    PERSIST(MPI_Comm_free(&comm));
}

static int idup_and_wait(MPI_Comm comm, MPI_Comm *made)
{
    MPI_Request request;
    const int error = MPI_Comm_idup(comm, made, &request);
    return error ? error : MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void tour_communicators(MPI_Comm comm)
{
    MPI_Comm made, side, inter;
    MPI_Session session;
    MPI_Group all, shuffled;
    int keyval;
    PERSIST(MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &keyval, NULL));
    PERSIST(MPI_Comm_set_attr(comm, keyval, NULL));
    PERSIST(MPI_Comm_free_keyval(&keyval));
    PERSIST(MPI_Comm_set_name(comm, "toured"));
    PERSIST(idup_and_wait(comm, &made));
    use_and_free(made, world_size);
    PERSIST(MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &made));
    PERSIST(MPI_Comm_free(&made));
    PERSIST(MPI_Comm_split(comm, world_rank % 2, 0, &side));
    PERSIST(MPI_Intercomm_create(side, 0, comm, !(world_rank % 2), 0, &inter));
    PERSIST(MPI_Intercomm_merge(inter, world_rank % 2, &made));
    use_and_free(made, world_size);
    use_and_free(side, world_rank % 2 ? 1 : 2);
    use_and_free(inter, world_rank % 2 ? 2 : 1);

    PERSIST(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session));
    PERSIST(MPI_Group_from_session_pset(session, "mpi://WORLD", &all));
    PERSIST(MPI_Group_incl(all, 3, ((int[]){0, 2, 1}), &shuffled));
    PERSIST(MPI_Comm_create_from_group(shuffled, "tour", MPI_INFO_NULL, MPI_ERRORS_RETURN, &made));
    use_and_free(made, world_size);
    PERSIST(MPI_Group_free(&all));
    PERSIST(MPI_Group_free(&shuffled));
    PERSIST(MPI_Session_finalize(&session));
}

static int sent[WORDS], received[2 * WORDS];

static void check_received(int count, int stride, int sender)
{
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(received[i * stride], sender * WORDS + i);
    memset(received, -1, (size_t)count * stride * sizeof *received);
}

static int length_of(int message)
{
    return message % 3 == 0 ? 1 : message % 3 == 1 ? 300 : WORDS;
}

/* All sends start first, so most messages are unexpected; wildcards must find them in order. */
static void tour_messages(MPI_Comm comm)
{
    MPI_Request sends[MESSAGES], request;
    MPI_Status status;
    MPI_Message message;
    for (int i = 0; i < MESSAGES; i++)
        PERSIST((i % 4 ? MPI_Isend : MPI_Issend)(sent, length_of(i), MPI_INT, right, i, comm, &sends[i]));
    for (int i = 0; i < MESSAGES; i++) {
        if (i < 4) {
            PERSIST(MPI_Irecv(received, WORDS, MPI_INT, left, i, comm, &request));
            PERSIST(MPI_Wait(&request, &status));
        } else if (i < 8) {
            PERSIST(MPI_Recv(received, WORDS, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &status));
        } else {
            PERSIST(MPI_Mprobe(left, MPI_ANY_TAG, comm, &message, &status));
            PERSIST(MPI_Mrecv(received, WORDS, MPI_INT, &message, &status));
        }
        CHECK_EQUAL(status.MPI_TAG, i);
        check_received(length_of(i), 1, left);
    }
    PERSIST(MPI_Waitall(MESSAGES, sends, MPI_STATUSES_IGNORE));
    PERSIST(MPI_Sendrecv(sent, WORDS, MPI_INT, right, 0, received, WORDS, MPI_INT, left, 0, comm, &status));
    PERSIST(MPI_Sendrecv_replace(received, WORDS, MPI_INT, left, 0, right, 0, comm, &status));
    check_received(WORDS, 1, world_rank);
}

static void tour_modes(MPI_Comm comm)
{
    MPI_Datatype spaced, nested;
    MPI_Request requests[2];
    void *buffer;
    PERSIST(MPI_Type_vector(WORDS / 2, 1, 2, MPI_INT, &spaced));
    PERSIST(MPI_Type_create_struct(2, ((int[]){1, 1}), ((MPI_Aint[]){0, WORDS * sizeof(int)}),
                                   ((MPI_Datatype[]){spaced, spaced}), &nested));
    PERSIST(MPI_Type_commit(&nested));
    PERSIST(MPI_Comm_attach_buffer(comm, MPI_BUFFER_AUTOMATIC, 0));
    PERSIST(MPI_Bsend(sent, WORDS, MPI_INT, right, 1, comm));
    PERSIST(MPI_Recv_init(received, 1, nested, left, 1, comm, &requests[0]));
    PERSIST(MPI_Type_free(&spaced));
    PERSIST(MPI_Type_free(&nested));
    PERSIST(MPI_Start(&requests[0]));
    PERSIST(MPI_Wait(&requests[0], MPI_STATUS_IGNORE));
    PERSIST(MPI_Request_free(&requests[0]));
    PERSIST(MPI_Comm_detach_buffer(comm, &buffer, &(int){0}));
    check_received(WORDS, 2, left);

    PERSIST(MPI_Psend_init(sent, 4, WORDS / 4, MPI_INT, right, 2, comm, MPI_INFO_NULL, &requests[0]));
    PERSIST(MPI_Precv_init(received, 2, WORDS / 2, MPI_INT, left, 2, comm, MPI_INFO_NULL, &requests[1]));
    for (int i = 0; i < 2; i++)
        PERSIST(MPI_Start(&requests[i]));
    for (int partition = 0; partition < 4; partition++)
        PERSIST(MPI_Pready(partition, requests[0]));
    PERSIST(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    for (int i = 0; i < 2; i++)
        PERSIST(MPI_Request_free(&requests[i]));
    check_received(WORDS, 1, left);
}

static void tour_collectives(MPI_Comm comm)
{
    MPI_Request request;
    const int last = world_size - 1;
    PERSIST(MPI_Barrier(comm));
    for (int count = 1; count <= WORDS; count *= 100) {
        PERSIST(MPI_Allreduce(sent, received, count, MPI_INT, MPI_MAX, comm));
        check_received(count, 1, last);
        PERSIST(MPI_Scan(sent, received, count, MPI_INT, MPI_MIN, comm));
        PERSIST(MPI_Bcast(received, count, MPI_INT, last, comm));
        check_received(count, 1, 0);
        PERSIST(MPI_Iallgather(sent, count, MPI_INT, received, count, MPI_INT, comm, &request));
        PERSIST(MPI_Wait(&request, MPI_STATUS_IGNORE));
        CHECK_EQUAL(received[last * count], last * WORDS);
        PERSIST(MPI_Alltoall(sent, count / 2 + 1, MPI_INT, received, count / 2 + 1, MPI_INT, comm));
        CHECK_EQUAL(received[0], world_rank * (count / 2 + 1));
    }
    PERSIST(MPI_Allreduce_init(sent, received, 100, MPI_INT, MPI_MIN, comm, MPI_INFO_NULL, &request));
    PERSIST(MPI_Start(&request));
    PERSIST(MPI_Wait(&request, MPI_STATUS_IGNORE));
    PERSIST(MPI_Request_free(&request));
    check_received(100, 1, 0);
}

static void tour_topologies(MPI_Comm comm)
{
    MPI_Comm ring;
    PERSIST(MPI_Cart_create(comm, 1, &world_size, (int[]){true}, false, &ring));
    PERSIST(MPI_Neighbor_allgather(sent, 10, MPI_INT, received, 10, MPI_INT, ring));
    check_received(10, 1, left);
    use_and_free(ring, world_size);
    PERSIST(MPI_Dist_graph_create(comm, 1, &world_rank, (int[]){1}, &right, MPI_UNWEIGHTED, MPI_INFO_NULL,
                                  false, &ring));
    PERSIST(MPI_Neighbor_alltoall(sent, 10, MPI_INT, received, 10, MPI_INT, ring));
    check_received(10, 1, left);
    use_and_free(ring, world_size);
}

static void use_window(MPI_Win win, int *exposed)
{
    int count = -1;
    exposed[WORDS] = 0;
    PERSIST(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
    PERSIST(MPI_Win_fence(0, win));
    PERSIST(MPI_Put(sent, WORDS, MPI_INT, right, 0, WORDS, MPI_INT, win));
    PERSIST(MPI_Accumulate(&(int){1}, 1, MPI_INT, 0, WORDS, 1, MPI_INT, MPI_SUM, win));
    PERSIST(MPI_Win_fence(MPI_MODE_NOSUCCEED, win));
    PERSIST(MPI_Win_lock_all(0, win));
    PERSIST(MPI_Get(received, WORDS, MPI_INT, left, 0, WORDS, MPI_INT, win));
    PERSIST(MPI_Fetch_and_op(NULL, &count, MPI_INT, 0, WORDS, MPI_NO_OP, win));
    PERSIST(MPI_Win_unlock_all(win));
    check_received(WORDS, 1, right);
    CHECK_EQUAL(count, world_size);
    PERSIST(MPI_Win_free(&win));
}

static void tour_windows(MPI_Comm comm)
{
    static int own[WORDS + 1];
    int *allocated;
    MPI_Win win;
    PERSIST(MPI_Win_create(own, sizeof own, sizeof *own, MPI_INFO_NULL, comm, &win));
    use_window(win, own);
    PERSIST(MPI_Win_allocate(sizeof own, sizeof *own, MPI_INFO_NULL, comm, &allocated, &win));
    use_window(win, allocated);
}

/* A collective access fails in each rank for itself, as it would on a full disk. */
static int in_any_rank(int code)
{
    int error_class;
    memory_fail_every(0);
    MPI_Error_class(code, &error_class);
    MPI_Allreduce(MPI_IN_PLACE, &error_class, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    return code ? code : error_class;
}

static void tour_files(MPI_Comm comm, const char *path)
{
    MPI_File file;
    MPI_Datatype interleaved;
    PERSIST(MPI_Type_create_resized(MPI_INT, 0, world_size * sizeof(int), &interleaved));
    PERSIST(MPI_Type_commit(&interleaved));
    PERSIST(MPI_File_open(comm, path, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                          MPI_INFO_NULL, &file));
    PERSIST(MPI_File_set_view(file, world_rank * sizeof(int), MPI_INT, interleaved, "native", MPI_INFO_NULL));
    PERSIST(in_any_rank(MPI_File_write_at_all(file, 0, sent, 500, MPI_INT, MPI_STATUS_IGNORE)));
    PERSIST(MPI_File_sync(file));
    PERSIST(MPI_File_read_at(file, 0, received, 500, MPI_INT, MPI_STATUS_IGNORE));
    check_received(500, 1, world_rank);
    PERSIST(MPI_File_close(&file));
    PERSIST(MPI_Type_free(&interleaved));
}

static void tour(const char *path)
{
    MPI_Comm comm;
    int total;
    failures = 0;
    PERSIST(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    tour_local_objects();
    tour_communicators(comm);
    tour_messages(comm);
    tour_modes(comm);
    tour_collectives(comm);
    tour_topologies(comm);
    tour_windows(comm);
    tour_files(comm, path);
    PERSIST(MPI_Comm_free(&comm));
    memory_fail_every(0);
    MPI_Allreduce(&failures, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (world_rank == 0)
        printf("period %d, victim %d: %d calls failed\n", period, victim, total);
    CHECK(total > 0);
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    CHECK_EQUAL(world_size, 3);
    test_return_errors();
    left = (world_rank + world_size - 1) % world_size;
    right = (world_rank + 1) % world_size;
    for (int i = 0; i < WORDS; i++)
        sent[i] = world_rank * WORDS + i;
    char path[64];
    snprintf(path, sizeof path, "/tmp/strand-no-memory-%d", (int)getpid());
    MPI_Bcast(path, sizeof path, MPI_CHAR, 0, MPI_COMM_WORLD);

    for (victim = ALL_RANKS; victim < world_size; victim++)
        tour(path);
    victim = ALL_RANKS;
    for (period = 2; period < 20; period += period / 3 + 1)
        tour(path);
    return test_finish();
}
