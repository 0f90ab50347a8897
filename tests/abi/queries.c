/* The ABI's queries, and handles as integers. */
#include "tests/support/test.h"

/* A predefined handle's integer is its value, and any other's is above them all. */
#define CHECK_PREDEFINED(Kind, handle)                             \
    CHECK(MPI_##Kind##_toint(handle) == (int)(intptr_t)(handle) && \
          MPI_##Kind##_fromint((int)(intptr_t)(handle)) == (handle))
#define CHECK_MADE(Kind, handle) \
    CHECK(MPI_##Kind##_toint(handle) >= 4096 && MPI_##Kind##_fromint(MPI_##Kind##_toint(handle)) == (handle))

static void check_info(MPI_Info info, const char *key, const char *wanted)
{
    char value[16];
    int room = sizeof value, found;
    MPI_Info_get_string(info, key, &room, value, &found);
    CHECK(found && strcmp(value, wanted) == 0);
}

static void queries_work_before_init(void)
{
    int major, minor;
    MPI_Info info;
    CHECK_EQUAL(MPI_Abi_get_version(&major, &minor), MPI_SUCCESS);
    CHECK(major == 1 && minor == 0);
    CHECK_EQUAL(MPI_Abi_get_info(&info), MPI_SUCCESS);
    check_info(info, "mpi_count_size", "8");
    check_info(info, "mpi_offset_size", "8");
    check_info(info, "mpi_aint_size", sizeof(void *) == 8 ? "8" : "4");
    MPI_Info_free(&info);
    CHECK_PREDEFINED(Comm, MPI_COMM_WORLD);
    CHECK_EQUAL(sizeof(MPI_Status), 32);
}

static void fortran_properties_are_checked_and_set_once(void)
{
    MPI_Info info;
    int size;
    MPI_Abi_get_fortran_info(&info);
    MPI_Type_size(MPI_INTEGER, &size);
    CHECK_EQUAL(size, 4);
    check_info(info, "mpi_integer_size", "4");
    check_info(info, "mpi_real8_supported", "true");
    MPI_Info_set(info, "mpi_integer_size", "8");
    CHECK_ERROR(MPI_Abi_set_fortran_info(info), MPI_ERR_ABI, "mpi_integer_size is '8'");
    CHECK_ERROR(MPI_Abi_set_fortran_info(MPI_INFO_NULL), MPI_ERR_INFO, "MPI_INFO_NULL");
    MPI_Info_set(info, "mpi_integer_size", "4");
    CHECK_EQUAL(MPI_Abi_set_fortran_info(info), MPI_SUCCESS);
    CHECK_ERROR(MPI_Abi_set_fortran_info(info), MPI_ERR_ABI, "before");
    MPI_Info_free(&info);

    int16_t yes = 7, no = 7, all_ones = -1;
    int is_set;
    CHECK_EQUAL(MPI_Abi_get_fortran_booleans(2, &yes, &no, &is_set), MPI_SUCCESS);
    CHECK(is_set && yes == 1 && no == 0);
    CHECK_ERROR(MPI_Abi_get_fortran_booleans(3, &yes, &no, &is_set), MPI_ERR_ARG, "logical_size is 3");
    CHECK_ERROR(MPI_Abi_set_fortran_booleans(2, &no, &all_ones), MPI_ERR_ABI, "logical_false");
    CHECK_EQUAL(MPI_Abi_set_fortran_booleans(2, &yes, &no), MPI_SUCCESS);
    CHECK_ERROR(MPI_Abi_set_fortran_booleans(2, &yes, &no), MPI_ERR_ABI, "before");
    CHECK_ERROR(MPI_Abi_get_version(NULL, &size), MPI_ERR_ARG, "abi_major");
}

static void predefined_handles_keep_their_values(void)
{
    CHECK_PREDEFINED(Comm, MPI_COMM_NULL);
    CHECK_PREDEFINED(Errhandler, MPI_ERRORS_RETURN);
    CHECK_PREDEFINED(File, MPI_FILE_NULL);
    CHECK_PREDEFINED(Group, MPI_GROUP_EMPTY);
    CHECK_PREDEFINED(Info, MPI_INFO_ENV);
    CHECK_PREDEFINED(Message, MPI_MESSAGE_NO_PROC);
    CHECK_PREDEFINED(Op, MPI_MAXLOC);
    CHECK_PREDEFINED(Request, MPI_REQUEST_NULL);
    CHECK_PREDEFINED(Session, MPI_SESSION_NULL);
    CHECK_PREDEFINED(Type, MPI_DOUBLE);
    CHECK_PREDEFINED(Win, MPI_WIN_NULL);
}

static void messages_and_requests_work_through_integers(void)
{
    MPI_Request request;
    MPI_Message message;
    int sent = 5, received = 0;
    MPI_Issend(&sent, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
    MPI_Mprobe(0, 0, MPI_COMM_SELF, &message, MPI_STATUS_IGNORE);
    CHECK_MADE(Request, request);
    CHECK_MADE(Message, message);
    MPI_Mrecv(&received, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQUAL(received, 5);
}

static void threads_number_their_objects(int thread)
{
    MPI_Datatype types[100];
    for (int i = 0; i < 100; i++) {
        MPI_Type_contiguous(thread + i, MPI_INT, &types[i]);
        CHECK_MADE(Type, types[i]);
    }
    for (int i = 0; i < 100; i++) {
        CHECK_MADE(Type, types[i]);
        MPI_Type_free(&types[i]);
    }
}

static void unknown_integers_are_refused(void)
{
    int size;
    CHECK_ERROR(MPI_Comm_size(MPI_Comm_fromint(123456789), &size), MPI_ERR_COMM, "");
    CHECK_ERROR(MPI_Comm_size(MPI_Comm_fromint(-1), &size), MPI_ERR_COMM, "");
    CHECK_ERROR(MPI_Comm_size(MPI_Comm_fromint(MPI_Type_toint(MPI_INT)), &size), MPI_ERR_COMM, "");
}

int main(void)
{
    queries_work_before_init();
    test_start(MPI_THREAD_MULTIPLE);
    test_return_errors();
    fortran_properties_are_checked_and_set_once();
    predefined_handles_keep_their_values();
    messages_and_requests_work_through_integers();
    test_threads(4, threads_number_their_objects);
    unknown_integers_are_refused();
    CHECK_EQUAL(MPI_Pcontrol(1), MPI_SUCCESS);
    return test_finish();
}
