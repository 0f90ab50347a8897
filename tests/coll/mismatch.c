/* Mismatched collectives beyond the pairs of mismatch_matrix.c, and correct programs that look like them. */
#include "tests/coll/forms.h"

enum { WARM = 17, MEDIUM = 1000, MANY = 40 };

/* After WARM calls it has its shared buffer. */
static MPI_Comm new_comm(int calls)
{
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Comm_set_name(comm, "solver");
    for (int i = 0; i < calls; i++)
        CHECK_EQUAL(MPI_Barrier(comm), MPI_SUCCESS);
    return comm;
}

/* Between the even and the odd ranks. */
static MPI_Comm new_intercomm(void)
{
    MPI_Comm half, inter;
    MPI_Comm_split(MPI_COMM_WORLD, world_rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, !(world_rank % 2), 0, &inter);
    MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN);
    MPI_Comm_free(&half);
    return inter;
}

/* Makes sure that every rank is told, if `error` has not. */
static void check_told(MPI_Comm comm, int error, int error_class, const char *one, const char *other)
{
    while (!error)
        error = MPI_Barrier(comm);
    CHECK_ERROR(error, error_class, one);
    CHECK_ERROR(error, error_class, other);
    CHECK_EQUAL(MPI_Comm_free(&comm), MPI_SUCCESS);
}

static int sum(Form form, MPI_Op op, MPI_Comm comm)
{
    int total;
    return IN_FORM(form, Allreduce, Iallreduce, , &world_rank, &total, 1, MPI_INT, op, comm);
}

static int bcast(int root, MPI_Comm comm)
{
    return MPI_Bcast(&(int){0}, 1, MPI_INT, root, comm);
}

static void keep_first(void *in, void *inout, int *count, MPI_Datatype *type)
{
    CHECK(*type == MPI_INT);
    memcpy(inout, in, (size_t)*count * sizeof(int));
}

/* Earlier collectives are not harmed, later ones fail, and a duplicate works. */
static void check_aftermath(int calls)
{
    MPI_Comm comm = new_comm(calls), fresh;
    const int error = world_rank ? sum(BLOCKING, MPI_SUM, comm) : MPI_Barrier(comm);
    char where[64];
    snprintf(where, sizeof where, "(blocking collective number %d on solver)", calls + 1);
    CHECK_ERROR(error, MPI_ERR_NOT_SAME, where);
    CHECK_ERROR(bcast(0, comm), MPI_ERR_NOT_SAME, where);
    CHECK_EQUAL(sum(NONBLOCKING, MPI_SUM, comm), MPI_SUCCESS);
    CHECK_EQUAL(MPI_Comm_dup(comm, &fresh), MPI_SUCCESS);
    CHECK_EQUAL(sum(BLOCKING, MPI_SUM, fresh), MPI_SUCCESS);
    MPI_Comm_free(&fresh);
    check_told(comm, error, MPI_ERR_NOT_SAME, "rank 0 called MPI_Barrier", "called MPI_Allreduce");
}

/* Rank 2 goes its own way as ranks 0 and 1 broadcast through the slices, and before rank 1 has read them. */
static void check_bystander(bool second_root)
{
    static int data[MEDIUM], all[MEDIUM];
    MPI_Comm comm = new_comm(WARM);
    for (int i = 0; i < MEDIUM; i++)
        data[i] = world_rank;
    int error = MPI_SUCCESS;
    if (world_rank == 2) {
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
        error = second_root ? MPI_Bcast(data, MEDIUM, MPI_INT, 2, comm)
                            : MPI_Allgather(data, MEDIUM / 4, MPI_INT, all, MEDIUM / 4, MPI_INT, comm);
        MPI_Send(NULL, 0, MPI_INT, 1, 0, comm);
    } else if (world_rank == 1) {
        /* It makes no MPI call meanwhile, and so does not hear of the mismatch before it reads. */
        usleep(20000);
        error = MPI_Bcast(data, MEDIUM, MPI_INT, 0, comm);
        for (int i = 0; !error && i < MEDIUM; i++)
            CHECK_EQUAL(data[i], 0);
        MPI_Recv(NULL, 0, MPI_INT, 2, 0, comm, MPI_STATUS_IGNORE);
    } else {
        error = MPI_Bcast(data, MEDIUM, MPI_INT, 0, comm);
        if (world_rank == 0)
            MPI_Send(NULL, 0, MPI_INT, 2, 0, comm);
    }
    check_told(comm, error, second_root ? MPI_ERR_ROOT : MPI_ERR_NOT_SAME, "rank 2", "MPI_Bcast");
}

/* The sender has freed the communicator by the time that it is asked. */
static void check_sender_gone(void)
{
    MPI_Comm comm = new_comm(WARM);
    const int error = world_rank ? MPI_Reduce(&world_rank, NULL, 1, MPI_INT, MPI_MAX, 0, comm) : MPI_SUCCESS;
    if (world_rank)
        CHECK(!error && !MPI_Comm_free(&comm));
    MPI_Barrier(MPI_COMM_WORLD);
    if (!world_rank)
        check_told(comm, MPI_Reduce(MPI_IN_PLACE, &(int){0}, 1, MPI_INT, MPI_SUM, 0, comm), MPI_ERR_OP,
                   "gave MPI_MAX", "rank 0 gave MPI_SUM");
}

typedef enum { DUP, SPLIT, CART, GRAPH, WINDOW, OPEN, CONSTRUCTORS } Constructor;

static int construct(Constructor constructor, MPI_Comm comm)
{
    MPI_Comm made;
    switch (constructor) {
    case DUP:
        return MPI_Comm_dup(comm, &made);
    case SPLIT:
        return MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &made);
    case CART:
        return MPI_Cart_create(comm, 1, &world_size, &(int){0}, false, &made);
    case GRAPH:
        return MPI_Dist_graph_create(comm, 0, NULL, NULL, NULL, MPI_UNWEIGHTED, MPI_INFO_NULL, false, &made);
    case WINDOW:
        return MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &(MPI_Win){0});
    default:
        return MPI_File_open(comm, "absent", MPI_MODE_RDONLY, MPI_INFO_NULL, &(MPI_File){0});
    }
}

static const char *const names[CONSTRUCTORS] = {
    "called MPI_Comm_dup",          "called MPI_Comm_split_type",    "called MPI_Cart_create",
    "called MPI_Dist_graph_create", "called MPI_Win_create_dynamic", "called MPI_File_open"};

/* Some constructors begin with the very reduction that the others call. */
static void check_constructor(Constructor constructor, int calls, int constructing)
{
    MPI_Comm comm = new_comm(calls);
    const int error = world_rank < constructing
                          ? construct(constructor, comm)
                          : MPI_Allreduce(MPI_IN_PLACE, &(int64_t){0}, 1, MPI_INT64_T, MPI_MAX, comm);
    CHECK(error);
    check_told(comm, error, MPI_ERR_NOT_SAME, names[constructor], "called MPI_Allreduce");
}

static void check_two_constructors(Constructor one, Constructor other, int calls)
{
    MPI_Comm comm = new_comm(calls);
    const int error = construct(world_rank == 1 ? one : other, comm);
    CHECK(error);
    check_told(comm, error, MPI_ERR_NOT_SAME, names[one], names[other]);
}

/* The root only sends, and so does not ask. */
static void check_root_against_constructor(void)
{
    MPI_Comm comm = new_comm(WARM);
    const int error = world_rank ? construct(DUP, comm) : bcast(0, comm);
    MPI_Barrier(MPI_COMM_WORLD);
    check_told(comm, error, MPI_ERR_NOT_SAME, "rank 0 called MPI_Bcast", names[DUP]);
}

static void check_window_calls(void)
{
    MPI_Win win;
    CHECK(!(world_rank % 2 ? MPI_Win_create(NULL, 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win)
                           : MPI_Win_create_c(NULL, 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win)));
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    const int error = world_rank ? MPI_Win_fence(0, win) : MPI_Win_free(&win);
    CHECK_ERROR(error, MPI_ERR_NOT_SAME, "rank 0 called MPI_Win_free");
    CHECK_ERROR(error, MPI_ERR_NOT_SAME, "called MPI_Win_fence");
    if (world_rank)
        CHECK_ERROR(MPI_Win_free(&win), MPI_ERR_NOT_SAME, "called MPI_Win_fence");
}

static void check_file_calls(void)
{
    MPI_File file;
    CHECK(!MPI_File_open(MPI_COMM_WORLD, "/dev/null", MPI_MODE_RDWR, MPI_INFO_NULL, &file));
    const int error = world_rank ? MPI_File_set_size(file, 1) : MPI_File_set_atomicity(file, true);
    CHECK_ERROR(error, MPI_ERR_NOT_SAME, "rank 0 called MPI_File_set_atomicity");
    CHECK_ERROR(error, MPI_ERR_NOT_SAME, "called MPI_File_set_size");
    CHECK_ERROR(MPI_File_close(&file), MPI_ERR_NOT_SAME, "called MPI_File_set_size");
}

/* The last rank hears of it before it has made any call on the communicator, and after the others have
 * gone. */
static void check_latecomer(void)
{
    MPI_Comm comm = new_comm(0);
    const bool late = world_rank == world_size - 1;
    if (!late)
        check_told(comm, world_rank ? MPI_Barrier(comm) : construct(DUP, comm), MPI_ERR_NOT_SAME,
                   "called MPI_Barrier", "rank 0 called MPI_Comm_dup");
    CHECK(!IN_FORM(NONBLOCKING, Barrier, Ibarrier, , MPI_COMM_WORLD));
    if (late)
        check_told(comm, construct(DUP, comm), MPI_ERR_NOT_SAME, "called MPI_Barrier",
                   "rank 0 called MPI_Comm_dup");
}

static void check_intercommunicator(void)
{
    const bool odd = world_rank % 2, leads = world_rank < 2;
    MPI_Comm inter = new_intercomm();
    check_told(inter, odd ? MPI_Barrier(inter) : sum(BLOCKING, MPI_SUM, inter), MPI_ERR_NOT_SAME,
               "of the other group called", "MPI_Allreduce");
    inter = new_intercomm();
    check_told(inter, sum(BLOCKING, odd ? MPI_MAX : MPI_SUM, inter), MPI_ERR_OP, "MPI_MAX", "MPI_SUM");
    inter = new_intercomm();
    check_told(inter, bcast(0, inter), MPI_ERR_ROOT, "root of MPI_Bcast", "in different groups");
    inter = new_intercomm();
    check_told(inter,
               bcast(odd     ? 0
                     : leads ? MPI_PROC_NULL
                             : MPI_ROOT,
                     inter),
               MPI_ERR_ROOT, "gave root 0", "MPI_Bcast");
    inter = new_intercomm();
    check_told(inter, bcast(odd ? 0 : MPI_PROC_NULL, inter), MPI_ERR_ROOT, "gave root 0",
               "root MPI_PROC_NULL");
}

/* Each rank is late in turn, so that it is asked. */
static void be_late(int turn)
{
    if (world_rank == turn % world_size)
        usleep(1000);
}

static void check_correct_programs(void)
{
    MPI_Comm comm = new_comm(0), inter = new_intercomm(), twin;
    MPI_Op ops[2];
    MPI_Op_create(keep_first, false, &ops[0]);
    MPI_Op_create(keep_first, false, &ops[1]);
    MPI_Datatype pair;
    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI_Type_commit(&pair);
    const bool odd = world_rank % 2;
    for (int turn = 0, data[2] = {0}; turn < 2 * world_size; turn++) {
        be_late(turn);
        CHECK(!sum(BLOCKING, ops[odd], comm));
        CHECK(!(odd ? MPI_Bcast_c(data, 1, pair, 1, comm) : MPI_Bcast(data, 2, MPI_INT, 1, comm)));
        CHECK(!MPI_Allreduce(NULL, NULL, 0, odd ? MPI_DATATYPE_NULL : MPI_INT, MPI_SUM, comm));
        const int root = turn / 2 % 2, own = world_rank / 2 == root ? MPI_ROOT : MPI_PROC_NULL,
                  given = odd == turn % 2 ? own : root;
        CHECK(!MPI_Reduce(data, data + 1, 1, MPI_INT,
                          given == MPI_PROC_NULL ? MPI_OP_NULL
                          : turn % 3             ? MPI_MAX
                                                 : MPI_SUM,
                          given, inter));
        /* Blocking and nonblocking calls may come in any order. */
        MPI_Request requests[2];
        CHECK(odd || (!MPI_Ibarrier(comm, &requests[0]) && !MPI_Comm_idup(comm, &twin, &requests[1])));
        be_late(turn);
        CHECK(!MPI_Barrier(comm));
        CHECK(!odd || (!MPI_Ibarrier(comm, &requests[0]) && !MPI_Comm_idup(comm, &twin, &requests[1])));
        CHECK(!MPI_Waitall(2, requests, MPI_STATUSES_IGNORE) && !MPI_Comm_free(&twin));
        be_late(turn);
        CHECK(!MPI_Comm_split(turn % 2 ? comm : inter, 0, 0, &twin));
        be_late(turn + 1);
        CHECK(!MPI_Comm_disconnect(&twin));
    }
    CHECK(!MPI_Barrier(inter) && !MPI_Comm_free(&inter) && !MPI_Comm_free(&comm));
    MPI_Type_free(&pair);
    MPI_Op_free(&ops[0]);
    MPI_Op_free(&ops[1]);
}

/* The mismatch is in the oldest of more requests than a history holds, and they are tested in a loop. */
static void check_many_requests(void)
{
    MPI_Comm comm = new_comm(1);
    MPI_Request requests[MANY];
    int values[MANY] = {0}, started = 0, error = MPI_SUCCESS;
    for (; !error && started < MANY; started += !error)
        error = MPI_Iallreduce(MPI_IN_PLACE, &values[started], 1, MPI_INT,
                               started % 2             ? MPI_MIN
                               : started || world_rank ? MPI_MAX
                                                       : MPI_SUM,
                               comm, &requests[started]);
    for (int done = !started; !done;)
        error = MPI_Test(&requests[0], &done, MPI_STATUS_IGNORE);
    MPI_Waitall(started, requests, MPI_STATUSES_IGNORE);
    check_told(comm, error, MPI_ERR_OP, "rank 0 gave MPI_SUM",
               "in MPI_Iallreduce (nonblocking collective number 1");
}

/* Both take themselves for the root, and then call nothing more. */
static int check_leftover_at_finalize(const char *which)
{
    MPI_Comm comm = new_comm(strcmp(which, "shared") == 0 ? WARM : 0);
    const bool freed = strcmp(which, "freed") == 0;
    if (freed && world_rank == 1)
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK_EQUAL(bcast(world_rank, comm), MPI_SUCCESS);
    /* Rank 0 has freed it before the other's message is sent. */
    if (freed && world_rank == 0) {
        CHECK_EQUAL(MPI_Comm_free(&comm), MPI_SUCCESS);
        MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
    }
    /* In a shared buffer, the second to look sees it. */
    if (strcmp(which, "shared") == 0 && world_rank == 0) {
        CHECK_EQUAL(MPI_Comm_free(&comm), MPI_SUCCESS);
        return test_finish();
    }
    const int error = MPI_Finalize();
    CHECK_ERROR(error, MPI_ERR_ROOT, "rank 1 gave root 1");
    CHECK_ERROR(error, MPI_ERR_ROOT, "rank 0 gave root 0");
    return 0;
}

int main(int argc, char **argv)
{
    test_start(MPI_THREAD_SINGLE);
    if (argc > 1 && strcmp(argv[1], "unasked") != 0)
        return check_leftover_at_finalize(argv[1]);
    /* A message or a post shows these, so no rank has to wait until it is time to ask. */
    check_aftermath(1);
    check_aftermath(WARM);
    check_bystander(false);
    check_bystander(true);
    check_sender_gone();
    check_many_requests();
    if (argc > 1)
        return test_finish();
    for (Constructor constructor = 0; constructor < CONSTRUCTORS; constructor++) {
        check_constructor(constructor, 0, 1);
        check_constructor(constructor, WARM, world_size - 1);
        for (Constructor other = 0; other < constructor; other++)
            check_two_constructors(constructor, other, other % 2 ? WARM : 0);
    }
    check_root_against_constructor();
    check_window_calls();
    check_file_calls();
    check_latecomer();
    check_intercommunicator();
    check_correct_programs();
    return test_finish();
}
