/* A program of MPICH's ABI on two ranks. It meets each kind of translation that libmpi.so.12 makes. */
#include "tests/abi/mpich.h"

#include "tests/support/check.h"

static int rank, other;
static int seen_handle, seen_number; /* by the latest callback */

static void wildcards_and_statuses(void)
{
    int sent[3] = {1, 2, 3}, received[4], request, count;
    Status status = {.error = 99};
    MPI_Isend(sent, 3, INT, other, 7, WORLD, &request);
    MPI_Recv(received, 4, INT, ANY_SOURCE, ANY_TAG, WORLD, &status);
    MPI_Wait(&request, STATUS_IGNORE);
    MPI_Get_count(&status, INT, &count);
    CHECK(status.source == other && status.tag == 7 && status.error == 99 && status.count_low == 12);
    CHECK(count == 3 && received[2] == 3 && request == REQUEST_NULL);

    MPI_Recv(received, 1, INT, PROC_NULL, 0, WORLD, &status);
    CHECK(status.source == PROC_NULL && status.tag == ANY_TAG);

    MPI_Irecv(received, 1, INT, other, 8, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &count);
    CHECK(count && (status.count_high & 1));
}

static void request_arrays_of_any_length(int thread)
{
    enum { MOST = 600 };
    static _Thread_local int requests[2 * MOST], values[2 * MOST];
    static _Thread_local Status statuses[2 * MOST];
    for (int count = 0; count <= MOST; count += 100) {
        for (int i = 0; i < count; i++) {
            values[count + i] = i;
            MPI_Irecv(&values[i], 1, INT, other, thread, WORLD, &requests[i]);
            MPI_Isend(&values[count + i], 1, INT, other, thread, WORLD, &requests[count + i]);
        }
        CHECK_EQUAL(MPI_Waitall(2 * count, requests, statuses), 0);
        for (int i = 0; i < count; i++)
            CHECK(values[i] == i && statuses[i].tag == thread && requests[count + i] == REQUEST_NULL);
    }
}

static void null_handles_of_one_number(void)
{
    int requests[3] = {REQUEST_NULL}, message, sent = 4, received = 0;
    MPI_Isend(&sent, 1, INT, other, 9, WORLD, &requests[1]);
    MPI_Isend(&sent, 1, INT, PROC_NULL, 9, WORLD, &requests[2]);
    MPI_Mprobe(other, 9, WORLD, &message, STATUS_IGNORE);
    CHECK_EQUAL(MPI_Mrecv(&received, 1, INT, &message, STATUS_IGNORE), 0);
    CHECK_EQUAL(MPI_Waitall(3, requests, STATUS_IGNORE), 0);
    CHECK(received == 4 && message == MESSAGE_NULL && requests[1] == REQUEST_NULL &&
          requests[2] == REQUEST_NULL);
    CHECK(MPI_Mrecv(&received, 1, INT, &message, STATUS_IGNORE) != 0);
    CHECK_EQUAL(class_of(MPI_Isend(&sent, 1, INT, 5, 0, SELF, requests)), ERR_RANK);
}

static void note_error(int *comm, int *code, ...)
{
    seen_handle = *comm;
    seen_number = class_of(*code);
}

static void errors_have_mpich_classes(void)
{
    int comm, handler, request, added, *last, flag, values[2] = {0};
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_create_errhandler(note_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
    CHECK_EQUAL(class_of(MPI_Bcast(values, 1, INT, 5, comm)), ERR_ROOT);
    CHECK(seen_handle == comm && seen_number == ERR_ROOT);
    /* These mean something in the standard ABI, and nothing in this one. */
    CHECK_EQUAL(class_of(MPI_Recv(values, 1, INT, 0, -2, comm, STATUS_IGNORE)), ERR_TAG);
    CHECK_EQUAL(class_of(MPI_Send(values, 1, INT, -3, 0, comm)), ERR_RANK);
    CHECK_EQUAL(class_of(MPI_Comm_rank(0x101, values)), ERR_COMM);
    CHECK_EQUAL(class_of(MPI_Comm_rank(INT, values)), ERR_COMM);

    Status status;
    MPI_Irecv(&flag, 1, INT, other, 0, comm, &request);
    MPI_Send(values, 2, INT, other, 0, comm);
    CHECK_EQUAL(class_of(MPI_Waitall(1, &request, &status)), ERR_IN_STATUS);
    CHECK_EQUAL(class_of(status.error), ERR_TRUNCATE);
    MPI_Comm_free(&comm);
    CHECK_EQUAL(comm, COMM_NULL);

    MPI_Add_error_class(&added);
    MPI_Comm_get_attr(WORLD, LASTUSEDCODE, &last, &flag);
    CHECK(added > ERR_LASTCODE && class_of(added) == added && *last >= added);
}

static void multiply(void *in, void *inout, int *length, int *datatype)
{
    CHECK_EQUAL(*datatype, INT);
    for (int i = 0; i < *length; i++)
        ((int *)inout)[i] *= ((int *)in)[i];
}

static void collectives(void)
{
    int value = rank + 2, op, graph;
    MPI_Op_create(multiply, 1, &op);
    MPI_Allreduce(IN_PLACE, &value, 1, INT, op, WORLD);
    CHECK_EQUAL(value, 6);
    MPI_Op_free(&op);

    struct {
        double value;
        int rank;
    } best = {rank, rank};
    MPI_Allreduce(IN_PLACE, &best, 1, DOUBLE_INT, MAXLOC, WORLD);
    CHECK_EQUAL(best.rank, 1);

    const int ones[] = {1, 1}, offsets[] = {0, 4}, types[] = {INT, INT};
    const intptr_t zero = 0;
    int ranks[] = {rank, rank};
    MPI_Alltoallw(IN_PLACE, NULL, NULL, NULL, ranks, ones, offsets, types, WORLD);
    CHECK(ranks[0] == 0 && ranks[1] == 1);
    MPI_Dist_graph_create_adjacent(WORLD, 1, &other, MPI_UNWEIGHTED, 1, &other, MPI_UNWEIGHTED, INFO_NULL, 0,
                                   &graph);
    MPI_Neighbor_alltoallw(&rank, ones, &zero, types, &value, ones, &zero, types, graph);
    CHECK_EQUAL(value, other);
    MPI_Comm_free(&graph);
}

static int note_delete(int comm, int keyval, void *value, void *extra_state)
{
    CHECK(value == &rank && extra_state == &other);
    seen_handle = comm;
    seen_number = keyval;
    return 0;
}

static void attributes(void)
{
    int keyval, first, second, *value, flag, comparison;
    MPI_Comm_get_attr(WORLD, IO, &value, &flag);
    CHECK(flag && *value == ANY_SOURCE);
    MPI_Comm_create_keyval(MPIR_Dup_fn, note_delete, &keyval, &other);
    MPI_Comm_dup(SELF, &first);
    MPI_Comm_set_attr(first, keyval, &rank);
    MPI_Comm_dup(first, &second);
    MPI_Comm_compare(first, second, &comparison);
    MPI_Comm_get_attr(second, keyval, &value, &flag);
    CHECK(flag && value == &rank && comparison == CONGRUENT);
    const int freed = second;
    MPI_Comm_free(&second);
    CHECK(seen_handle == freed && seen_number == keyval);
    MPI_Comm_free(&first);
    MPI_Comm_free_keyval(&keyval);
    CHECK_EQUAL(keyval, KEYVAL_INVALID);
}

static int query(void *count, Status *status)
{
    status->source = ANY_SOURCE;
    status->tag = 3;
    return MPI_Status_set_elements_x(status, BYTE, *(int64_t *)count);
}

static int release(void *count)
{
    return count ? 0 : ERR_OTHER;
}

static int cancel(void *count, int complete)
{
    return complete ? release(count) : ERR_OTHER;
}

static void generalized_requests_fill_statuses(void)
{
    int64_t given = 5LL << 32 | 9, got;
    int request;
    Status status;
    MPI_Grequest_start(query, release, cancel, &given, &request);
    MPI_Grequest_complete(request);
    CHECK_EQUAL(MPI_Wait(&request, &status), 0);
    MPI_Get_elements_x(&status, BYTE, &got);
    CHECK(got == given && status.source == ANY_SOURCE && status.tag == 3);
}

static void datatypes_are_decoded(void)
{
    const int size = 8, distribution = DISTRIBUTE_CYCLIC, argument = DISTRIBUTE_DFLT_DARG, grid = 2;
    int type, integers[8], inner[2] = {0, 77};
    intptr_t extent;
    MPI_Type_create_darray(2, rank, 1, &size, &distribution, &argument, &grid, ORDER_FORTRAN, INT, &type);
    CHECK_EQUAL(MPI_Type_get_contents(type, 8, 0, 2, integers, NULL, inner), 0);
    CHECK(integers[4] == distribution && integers[5] == argument && integers[7] == ORDER_FORTRAN);
    CHECK(inner[0] == INT && inner[1] == 77);
    MPI_Type_extent(type, &extent);
    CHECK_EQUAL(extent, 32);
    MPI_Type_free(&type);
}

static void windows_and_files(void)
{
    int win, *flavor, flag, mode;
    void *base, *file;
    MPI_Win_allocate(8, 1, INFO_NULL, WORLD, &base, &win);
    MPI_Win_get_attr(win, WIN_CREATE_FLAVOR, &flavor, &flag);
    CHECK(flag && *flavor == FLAVOR_ALLOCATE);
    CHECK_EQUAL(MPI_Win_lock(LOCK_SHARED, other, 0, win), 0);
    MPI_Win_unlock(other, win);
    MPI_Win_free(&win);

    CHECK_EQUAL(
        MPI_File_open(WORLD, "mpich.data", MODE_CREATE | MODE_RDWR | MODE_DELETE_ON_CLOSE, INFO_NULL, &file),
        0);
    MPI_File_get_amode(file, &mode);
    CHECK_EQUAL(mode, MODE_CREATE | MODE_RDWR | MODE_DELETE_ON_CLOSE);
    MPI_File_close(&file);
    CHECK(!file);
}

static void infos_before_init(int thread)
{
    enum { HELD = 64 };
    for (int round = 0; round < 1000; round++) {
        int infos[HELD], keys;
        for (int i = 0; i < HELD; i++) {
            MPI_Info_create(&infos[i]);
            MPI_Info_set(infos[i], (char[]){(char)('a' + thread), 0}, "value");
        }
        for (int i = 0; i < HELD; i++) {
            CHECK_EQUAL(MPI_Info_get_nkeys(infos[i], &keys), 0);
            CHECK_EQUAL(keys, 1);
            MPI_Info_free(&infos[i]);
        }
    }
}

int main(void)
{
    int provided, major, minor;
    MPI_Abi_get_version(&major, &minor);
    CHECK_EQUAL(major, -1);
    test_threads(3, infos_before_init);
    MPI_Init_thread(NULL, NULL, THREAD_MULTIPLE, &provided);
    CHECK_EQUAL(provided, THREAD_MULTIPLE);
    MPI_Comm_set_errhandler(SELF, ERRORS_RETURN);
    MPI_Comm_rank(WORLD, &rank);
    other = 1 - rank;
    wildcards_and_statuses();
    test_threads(3, request_arrays_of_any_length);
    null_handles_of_one_number();
    errors_have_mpich_classes();
    collectives();
    attributes();
    generalized_requests_fill_statuses();
    datatypes_are_decoded();
    windows_and_files();
    return MPI_Finalize();
}
