/* Calls libmpi.so.12 as the Fortran and C++ libraries of MPICH 4.0 and 5.0 do, on two ranks. */
#include "tests/abi/mpich.h"
#include "tests/support/check.h"

#include <dlfcn.h>

typedef void AnyFunction(void);

/* The module mpi_f08 defines these, and may do so in the program. */
int *MPIR_C_MPI_UNWEIGHTED;
Status MPIR_F08_MPI_STATUS_IGNORE_OBJ;

static int win, destroyed;
static struct {
    intptr_t handle, value;
    int kind, code, calls;
} seen; /* by the latest callback */

/* A function of another language, which only its proxy could call. */
static void foreign(void)
{
    CHECK(!"reached");
}

static void count_destroyed(void *state)
{
    CHECK(state == &seen);
    destroyed++;
}

static void add_with_state(void *in, void *inout, int64_t count, int datatype, void *state)
{
    CHECK(count == 1 && datatype == INT && state == &seen);
    *(int *)inout += *(int *)in;
}

static void add_in_cxx(void *in, void *inout, int count, int datatype, UserFunction *function)
{
    CHECK((AnyFunction *)function == foreign);
    add_with_state(in, inout, count, datatype, &seen);
}

static void reductions(void)
{
    int with_state, in_cxx, value = 3;
    MPIX_Op_create_x(add_with_state, count_destroyed, 1, &seen, &with_state);
    MPI_Op_create((UserFunction *)foreign, 1, &in_cxx);
    MPII_Op_set_cxx(in_cxx, add_in_cxx);
    MPI_Allreduce(IN_PLACE, &value, 1, INT, with_state, WORLD);
    MPI_Allreduce(IN_PLACE, &value, 1, INT, in_cxx, WORLD);
    CHECK(value == 12 && destroyed == 0);
    MPI_Op_free(&with_state);
    MPI_Op_free(&in_cxx);
}

static void note_error(int handle, int code, void *state)
{
    CHECK(state == &seen);
    seen.handle = handle;
    seen.code = class_of(code);
}

static void note_file_error(void *file, int code, void *state)
{
    note_error(0, code, state);
    seen.handle = (intptr_t)file;
}

static void handlers_with_state(void *file)
{
    int handlers[4], session;
    MPIX_Comm_create_errhandler_x(note_error, count_destroyed, &seen, &handlers[0]);
    MPIX_Win_create_errhandler_x(note_error, count_destroyed, &seen, &handlers[1]);
    MPIX_File_create_errhandler_x(note_file_error, count_destroyed, &seen, &handlers[2]);
    MPIX_Session_create_errhandler_x(note_error, NULL, &seen, &handlers[3]);
    MPI_Comm_set_errhandler(WORLD, handlers[0]);
    MPI_Win_set_errhandler(win, handlers[1]);
    MPI_File_set_errhandler(file, handlers[2]);
    MPI_Session_init(INFO_NULL, handlers[3], &session);
    for (int i = 0; i < 4; i++)
        MPI_Errhandler_free(&handlers[i]);

    CHECK_EQUAL(class_of(MPI_Bcast(&session, 1, INT, 5, WORLD)), ERR_ROOT);
    CHECK(seen.handle == WORLD && seen.code == ERR_ROOT);
    MPI_Win_call_errhandler(win, ERR_TRUNCATE);
    CHECK(seen.handle == win && seen.code == ERR_TRUNCATE);
    MPI_File_call_errhandler(file, ERR_OTHER);
    CHECK(seen.handle == (intptr_t)file && seen.code == ERR_OTHER);
    MPI_Session_call_errhandler(session, ERR_ARG);
    CHECK(seen.handle == session && seen.code == ERR_ARG);
    MPI_Session_finalize(&session);
}

static void note_in_cxx(int kind, void *handle, int *code, AnyFunction *function)
{
    CHECK(function == foreign);
    seen.kind = kind;
    seen.handle = kind == 1 ? *(intptr_t *)handle : *(int *)handle;
    seen.code = class_of(*code);
}

/* A call whose error such a handler has seen succeeds, or the C++ classes would call the handler again. */
static void handlers_of_cxx(void *file)
{
    int handlers[3], request = REQUEST_NULL;
    MPI_Comm_create_errhandler((Handler *)foreign, &handlers[0]);
    MPI_File_create_errhandler((void (*)(void **, int *, ...))foreign, &handlers[1]);
    MPI_Win_create_errhandler((Handler *)foreign, &handlers[2]);
    for (int i = 0; i < 3; i++)
        MPII_Errhandler_set_cxx(handlers[i], note_in_cxx);
    MPI_Comm_set_errhandler(WORLD, handlers[0]);
    MPI_File_set_errhandler(file, handlers[1]);
    MPI_Win_set_errhandler(win, handlers[2]);
    for (int i = 0; i < 3; i++)
        MPI_Errhandler_free(&handlers[i]);

    CHECK_EQUAL(MPI_Isend(handlers, 1, INT, 5, 0, WORLD, &request), 0);
    CHECK(seen.kind == 0 && seen.handle == WORLD && seen.code == ERR_RANK && request == REQUEST_NULL);
    MPI_File_call_errhandler(file, ERR_OTHER);
    CHECK(seen.kind == 1 && seen.handle == (intptr_t)file && seen.code == ERR_OTHER);
    MPI_Win_call_errhandler(win, ERR_ARG);
    CHECK(seen.kind == 2 && seen.handle == win && seen.code == ERR_ARG);

    void *library = dlopen(CXX_LIBRARY, RTLD_NOW);
    CHECK(library);
    MPIX_Comm_create_errhandler_x((HandlerWithState *)dlsym(library, "note_class"), NULL, &seen.code,
                                  handlers);
    MPI_Comm_set_errhandler(WORLD, handlers[0]);
    MPI_Errhandler_free(handlers);
    CHECK(MPI_Bcast(handlers, 1, INT, 5, WORLD) == 0 && seen.code == ERR_ROOT);
}

static void throwing_handler_returns(void)
{
    int handler;
    MPI_Comm_set_errhandler(WORLD, ERRORS_THROW_EXCEPTIONS);
    CHECK_EQUAL(class_of(MPI_Bcast(&handler, 1, INT, 5, WORLD)), ERR_ROOT);
    MPI_Comm_get_errhandler(WORLD, &handler);
    CHECK_EQUAL(handler, ERRORS_THROW_EXCEPTIONS);
    CHECK_EQUAL(MPI_Errhandler_free(&handler), 0);
}

static int delete_by_proxy(DeleteFunction *function, int handle, int keyval, int kind, void *value,
                           void *state)
{
    CHECK((AnyFunction *)function == foreign && keyval == *(int *)state);
    seen.handle = handle;
    seen.kind = kind;
    seen.value = (intptr_t)value;
    return 0;
}

static int copy_by_proxy(CopyFunction *function, int handle, int keyval, void *state, int kind, void *value,
                         void **copy, int *flag)
{
    *copy = (void *)((intptr_t)value + 1);
    *flag = true;
    return delete_by_proxy((DeleteFunction *)(AnyFunction *)function, handle, keyval, kind, value, state);
}

static void attributes_keep_their_kind(int kind, intptr_t value)
{
    int keyval, type, copy, flag;
    intptr_t integer;
    void *in_c;
    MPI_Type_create_keyval((CopyFunction *)foreign, (DeleteFunction *)foreign, &keyval, &keyval);
    MPII_Keyval_set_proxy(keyval, copy_by_proxy, delete_by_proxy);
    MPI_Type_dup(INT, &type);
    CHECK_EQUAL(MPII_Type_set_attr(type, keyval, (void *)value, kind), 0);
    MPI_Type_dup(type, &copy);
    CHECK(seen.handle == type && seen.kind == kind && seen.value == value);
    MPII_Type_get_attr(copy, keyval, &integer, &flag, AS_AINT);
    CHECK(flag && integer == value + 1);
    MPI_Type_get_attr(copy, keyval, &in_c, &flag);
    CHECK_EQUAL(kind == AS_INT    ? *(int *)in_c
                : kind == AS_AINT ? *(intptr_t *)in_c
                                  : (intptr_t)in_c,
                value + 1);
    MPI_Type_free(&copy);
    CHECK(seen.kind == kind && seen.value == value + 1);
    MPI_Type_free(&type);
    MPI_Type_free_keyval(&keyval);
}

static intptr_t in_fortran(int (*get)(int, int, void *, int *, int), int handle, int keyval)
{
    intptr_t value;
    int flag;
    CHECK(get(handle, keyval, &value, &flag, AS_AINT) == 0 && flag);
    return value;
}

static void keys_of_c_with_integers(void)
{
    int keyval, first, second;
    MPI_Comm_create_keyval(MPIR_Dup_fn, NULL, &keyval, NULL);
    MPI_Comm_dup(SELF, &first);
    MPII_Comm_set_attr(first, keyval, (void *)-7, AS_INT);
    MPI_Comm_dup(first, &second);
    MPI_Comm_free(&first);
    CHECK_EQUAL(in_fortran(MPII_Comm_get_attr, second, keyval), -7);
    MPI_Comm_free(&second);
    MPI_Comm_free_keyval(&keyval);

    MPI_Win_create_keyval(NULL, NULL, &keyval, NULL);
    MPII_Win_set_attr(win, keyval, (void *)9, AS_AINT);
    CHECK_EQUAL(in_fortran(MPII_Win_get_attr, win, keyval), 9);
    MPI_Win_free_keyval(&keyval);
}

/* Fortran's keys are C's plus one. */
static void predefined_attributes(const void *base)
{
    int *bound, flag;
    MPI_Comm_get_attr(WORLD, TAG_UB, &bound, &flag);
    CHECK_EQUAL(in_fortran(MPII_Comm_get_attr, WORLD, TAG_UB + 1), *bound);
    CHECK_EQUAL(in_fortran(MPII_Comm_get_attr, WORLD, IO + 1), ANY_SOURCE);
    CHECK_EQUAL(in_fortran(MPII_Win_get_attr, win, WIN_BASE + 1), base);
    CHECK_EQUAL(in_fortran(MPII_Win_get_attr, win, WIN_SIZE + 1), 24);
    CHECK_EQUAL(in_fortran(MPII_Win_get_attr, win, WIN_DISP_UNIT + 1), 4);
    CHECK_EQUAL(in_fortran(MPII_Win_get_attr, win, WIN_CREATE_FLAVOR + 1), FLAVOR_ALLOCATE);
    CHECK_EQUAL(class_of(MPII_Comm_set_attr(WORLD, TAG_UB + 1, NULL, AS_AINT)), ERR_KEYVAL);
}

static void free_in_fortran(int *calls, int *code)
{
    ++*calls;
    *code = 0;
}

static void query_in_fortran(int *calls, Status *status, int *code)
{
    status->source = ANY_SOURCE;
    free_in_fortran(calls, code);
}

static void cancel_in_fortran(int *calls, const int *complete, int *code)
{
    ++*calls;
    *code = *complete ? 0 : ERR_TRUNCATE;
}

static void generalized_requests(void)
{
    int request;
    Status status;
    MPI_Grequest_start((int (*)(void *, Status *))(AnyFunction *)query_in_fortran,
                       (int (*)(void *))(AnyFunction *)free_in_fortran,
                       (int (*)(void *, int))(AnyFunction *)cancel_in_fortran, &seen.calls, &request);
    MPII_Grequest_set_lang_f77(request);
    CHECK_EQUAL(class_of(MPI_Cancel(&request)), ERR_TRUNCATE);
    MPI_Grequest_complete(request);
    CHECK_EQUAL(MPI_Wait(&request, &status), 0);
    CHECK(seen.calls == 3 && status.source == ANY_SOURCE);
}

int main(void)
{
    void *base, *file;
    MPI_Init(NULL, NULL);
    CHECK(MPIR_C_MPI_UNWEIGHTED == MPI_UNWEIGHTED &&
          MPI_F08_STATUS_IGNORE == &MPIR_F08_MPI_STATUS_IGNORE_OBJ);
    MPI_Comm_set_errhandler(SELF, ERRORS_RETURN);
    MPI_Win_allocate(24, 4, INFO_NULL, WORLD, &base, &win);
    MPI_File_open(WORLD, "mpich_bindings.data", MODE_CREATE | MODE_RDWR | MODE_DELETE_ON_CLOSE, INFO_NULL,
                  &file);
    reductions();
    handlers_with_state(file);
    handlers_of_cxx(file);
    throwing_handler_returns();
    attributes_keep_their_kind(AS_ADDRESS, (intptr_t)&seen);
    attributes_keep_their_kind(AS_AINT, (intptr_t)5 << 40);
    attributes_keep_their_kind(AS_INT, -5);
    keys_of_c_with_integers();
    predefined_attributes(base);
    generalized_requests();
    MPI_File_close(&file);
    MPI_Win_free(&win);
    MPI_Finalize();
    CHECK_EQUAL(destroyed, 4);
    return 0;
}
