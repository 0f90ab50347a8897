/* Handles and statuses convert to Fortran's forms and back, in a program that has no Fortran. An object's
 * integer is used again once it is freed. */
#include "tests/support/test.h"

enum { LIVES = 600 };

/* Gives the integer of a handle, which leads back to it and is the one of the standard ABI. */
#define CONVERT(kind, handle)                                                                  \
    converted(MPI_##kind##_c2f(handle), MPI_##kind##_toint(handle), PMPI_##kind##_c2f(handle), \
              MPI_##kind##_f2c(MPI_##kind##_c2f(handle)) == (handle))

static MPI_Fint converted(MPI_Fint integer, int standard, MPI_Fint profiled, bool leads_back)
{
    CHECK(leads_back && integer == standard && integer == profiled);
    return integer;
}

static void predefined(void)
{
    CHECK_EQUAL(CONVERT(Comm, MPI_COMM_WORLD), (intptr_t)MPI_COMM_WORLD);
    CHECK_EQUAL(CONVERT(Errhandler, MPI_ERRORS_RETURN), (intptr_t)MPI_ERRORS_RETURN);
    CHECK_EQUAL(CONVERT(File, MPI_FILE_NULL), (intptr_t)MPI_FILE_NULL);
    CHECK_EQUAL(CONVERT(Group, MPI_GROUP_EMPTY), (intptr_t)MPI_GROUP_EMPTY);
    CHECK_EQUAL(CONVERT(Info, MPI_INFO_ENV), (intptr_t)MPI_INFO_ENV);
    CHECK_EQUAL(CONVERT(Message, MPI_MESSAGE_NO_PROC), (intptr_t)MPI_MESSAGE_NO_PROC);
    CHECK_EQUAL(CONVERT(Op, MPI_SUM), (intptr_t)MPI_SUM);
    CHECK_EQUAL(CONVERT(Request, MPI_REQUEST_NULL), (intptr_t)MPI_REQUEST_NULL);
    CHECK_EQUAL(CONVERT(Session, MPI_SESSION_NULL), (intptr_t)MPI_SESSION_NULL);
    CHECK_EQUAL(CONVERT(Type, MPI_REAL), (intptr_t)MPI_REAL);
    CHECK_EQUAL(CONVERT(Win, MPI_WIN_NULL), (intptr_t)MPI_WIN_NULL);
}

static void never_reduces(void *in, void *inout, int *count, MPI_Datatype *datatype)
{
    CHECK(!in && !inout && !count && !datatype);
}

static void never_handles(MPI_Comm *comm, int *code, ...)
{
    CHECK(!comm && !code);
}

enum { KINDS = 11 };

/* Makes an object of each kind, converts it and frees it. */
static void one_life(MPI_Fint integers[KINDS])
{
    MPI_Comm comm;
    MPI_Errhandler errhandler;
    MPI_File file;
    MPI_Group group;
    MPI_Info info;
    MPI_Message message;
    MPI_Op op;
    MPI_Request request;
    MPI_Session session;
    MPI_Datatype type;
    MPI_Win win;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Comm_create_errhandler(never_handles, &errhandler);
    CHECK_EQUAL(MPI_File_open(comm, "/proc/self/exe", MPI_MODE_RDONLY, MPI_INFO_NULL, &file), MPI_SUCCESS);
    MPI_Info_create(&info);
    MPI_Issend(NULL, 0, MPI_INT, 0, 0, comm, &request);
    MPI_Mprobe(0, 0, comm, &message, MPI_STATUS_IGNORE);
    MPI_Op_create(never_reduces, true, &op);
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://SELF", &group);
    MPI_Type_dup(MPI_INT, &type);
    MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &win);
    const MPI_Fint made[KINDS] = {CONVERT(Comm, comm),       CONVERT(Errhandler, errhandler),
                                  CONVERT(File, file),       CONVERT(Group, group),
                                  CONVERT(Info, info),       CONVERT(Message, message),
                                  CONVERT(Op, op),           CONVERT(Request, request),
                                  CONVERT(Session, session), CONVERT(Type, type),
                                  CONVERT(Win, win)};
    memcpy(integers, made, sizeof made);
    MPI_Win_free(&win);
    MPI_Type_free(&type);
    MPI_Group_free(&group);
    MPI_Session_finalize(&session);
    MPI_Op_free(&op);
    MPI_Mrecv(NULL, 0, MPI_INT, &message, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Info_free(&info);
    MPI_File_close(&file);
    MPI_Errhandler_free(&errhandler);
    MPI_Comm_free(&comm);
}

static void statuses(void)
{
    MPI_Status status = {.MPI_SOURCE = 1, .MPI_TAG = 2, .MPI_ERROR = 3}, back[2] = {0};
    MPI_Fint words[2][MPI_F_STATUS_SIZE];
    MPI_F08_status typed[2];
    MPI_Status_set_elements_c(&status, MPI_BYTE, 1LL << 40);
    MPI_Status_c2f(&status, words[0]);
    MPI_Status_f2f08(words[0], &typed[0]);
    MPI_Status_f082c(&typed[0], &back[0]);
    MPI_Status_c2f08(&status, &typed[1]);
    MPI_Status_f082f(&typed[1], words[1]);
    MPI_Status_f2c(words[1], &back[1]);
    for (int i = 0; i < 2; i++) {
        CHECK(words[i][MPI_F_SOURCE] == 1 && words[i][MPI_F_TAG] == 2 && words[i][MPI_F_ERROR] == 3);
        CHECK(typed[i].MPI_SOURCE == 1 && typed[i].MPI_TAG == 2 && typed[i].MPI_ERROR == 3);
        MPI_Count count;
        MPI_Get_count_c(&back[i], MPI_BYTE, &count);
        CHECK(count == 1LL << 40 && back[i].MPI_TAG == 2);
    }
    CHECK_ERROR(MPI_Status_c2f(MPI_STATUS_IGNORE, words[0]), MPI_ERR_ARG, "to convert");
    CHECK_ERROR(MPI_Status_c2f(&status, MPI_F_STATUS_IGNORE), MPI_ERR_ARG, "to fill");
    CHECK_ERROR(MPI_Status_f2c(MPI_F_STATUSES_IGNORE, &status), MPI_ERR_ARG, "to convert");
    CHECK_ERROR(MPI_Status_c2f08(&status, MPI_F08_STATUS_IGNORE), MPI_ERR_ARG, "to fill");
    CHECK_ERROR(MPI_Status_f082c(MPI_F08_STATUSES_IGNORE, &status), MPI_ERR_ARG, "to convert");
}

int main(void)
{
    predefined();
    test_start(MPI_THREAD_MULTIPLE);
    MPI_Fint first[KINDS], later[KINDS];
    one_life(first);
    for (int i = 0; i < KINDS; i++)
        for (int j = 0; j < i; j++)
            CHECK(first[i] != first[j]);
    for (int life = 0; life < LIVES; life++) {
        one_life(later);
        for (int i = 0; i < KINDS; i++)
            CHECK(later[i] < first[0] + LIVES / 2);
    }
    test_return_errors();
    statuses();
    int size;
    CHECK_ERROR(MPI_Comm_size(MPI_Comm_f2c(-1), &size), MPI_ERR_COMM, "comm");
    CHECK_ERROR(MPI_Comm_size(MPI_Comm_f2c(1000000), &size), MPI_ERR_COMM, "comm");
    return test_finish();
}
