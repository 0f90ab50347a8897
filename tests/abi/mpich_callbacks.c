/* Callbacks in C under MPICH's ABI: any number of them, and the kinds that mpich.c does not meet. */
#include "tests/abi/mpich.h"
#include "tests/support/check.h"

typedef struct {
    UserFunction *reduce;
    Handler *handle;
    DeleteFunction *delete;
    int (*free)(void *);
} Functions;

static int called;

#include "many_functions.inc"

enum { MANY = sizeof many / sizeof *many };

static void check_called(int function)
{
    CHECK_EQUAL(called, function);
    called = -1;
}

static void many_different_functions(void)
{
    int ops[MANY], handlers[MANY], keyvals[MANY], requests[MANY];
    for (int i = 0; i < MANY; i++) {
        CHECK_EQUAL(MPI_Op_create(many[i].reduce, 1, &ops[i]), 0);
        CHECK_EQUAL(MPI_Comm_create_errhandler(many[i].handle, &handlers[i]), 0);
        CHECK_EQUAL(MPI_Comm_create_keyval(NULL, many[i].delete, &keyvals[i], NULL), 0);
        CHECK_EQUAL(MPI_Grequest_start(NULL, many[i].free, NULL, NULL, &requests[i]), 0);
    }
    for (int i = MANY - 1; i >= 0; i--) {
        MPI_Reduce_local(&(int){0}, &(int){0}, 1, INT, ops[i]);
        check_called(i);
        MPI_Comm_set_errhandler(WORLD, handlers[i]);
        MPI_Comm_call_errhandler(WORLD, ERR_OTHER);
        check_called(i);
        MPI_Comm_set_attr(WORLD, keyvals[i], NULL);
        MPI_Comm_delete_attr(WORLD, keyvals[i]);
        check_called(i);
        MPI_Grequest_complete(requests[i]);
        MPI_Wait(&requests[i], STATUS_IGNORE);
        check_called(i);
        MPI_Op_free(&ops[i]);
        MPI_Errhandler_free(&handlers[i]);
        MPI_Comm_free_keyval(&keyvals[i]);
    }
    MPI_Comm_set_errhandler(WORLD, ERRORS_RETURN);
}

static void null_arguments_are_refused(void)
{
    int handle;
    CHECK_EQUAL(class_of(MPI_Op_create(NULL, 1, &handle)), ERR_ARG);
    CHECK_EQUAL(class_of(MPI_Op_create(many->reduce, 1, NULL)), ERR_ARG);
    CHECK_EQUAL(class_of(MPI_Comm_create_errhandler(NULL, &handle)), ERR_ARG);
    CHECK_EQUAL(class_of(MPI_Comm_create_errhandler(many->handle, NULL)), ERR_ARG);
    CHECK_EQUAL(class_of(MPI_Comm_create_keyval(NULL, NULL, NULL, NULL)), ERR_ARG);
    CHECK_EQUAL(class_of(MPI_Grequest_start(NULL, NULL, NULL, NULL, NULL)), ERR_ARG);
}

static void note_count(void *in, void *inout, int64_t *count, int *datatype)
{
    CHECK(in && *datatype == INT);
    *(int *)inout = (int)*count;
}

static void large_reductions(void)
{
    int op, in[3] = {0}, inout[3];
    MPI_Op_create_c(note_count, 1, &op);
    MPI_Reduce_local(in, inout, 3, INT, op);
    CHECK_EQUAL(inout[0], 3);
    MPI_Op_free(&op);
}

static int write_large(void *buffer, int type, int64_t count, void *stored, int64_t position, void *state)
{
    CHECK(type == INT && count == 1 && position == 0 && state == &called);
    *(int *)stored = *(int *)buffer + 1;
    return 0;
}

static int read_large(void *buffer, int type, int64_t count, void *stored, int64_t position, void *state)
{
    CHECK(type == INT && count == 1 && position == 0 && state == &called);
    *(int *)buffer = *(int *)stored * 10;
    return 0;
}

static int write_small(void *buffer, int type, int count, void *stored, int64_t position, void *state)
{
    return write_large(buffer, type, count, stored, position, state);
}

static int read_small(void *buffer, int type, int count, void *stored, int64_t position, void *state)
{
    return read_large(buffer, type, count, stored, position, state);
}

static int give_extent(int type, intptr_t *extent, void *state)
{
    CHECK(type == INT && state == &called);
    *extent = sizeof(int);
    return 0;
}

static int written_and_read(const char *representation)
{
    void *file;
    char name[32];
    int value = 4;
    snprintf(name, sizeof name, "mpich_callbacks.%d", (int)getpid());
    CHECK_EQUAL(MPI_File_open(SELF, name, MODE_CREATE | MODE_RDWR | MODE_DELETE_ON_CLOSE, INFO_NULL, &file),
                0);
    CHECK_EQUAL(MPI_File_set_view(file, 0, INT, INT, representation, INFO_NULL), 0);
    CHECK_EQUAL(MPI_File_write_at(file, 0, &value, 1, INT, STATUS_IGNORE), 0);
    CHECK_EQUAL(MPI_File_read_at(file, 0, &value, 1, INT, STATUS_IGNORE), 0);
    MPI_File_close(&file);
    return value;
}

static void representations(void)
{
    MPI_Register_datarep("small", read_small, write_small, give_extent, &called);
    MPI_Register_datarep_c("large", read_large, write_large, give_extent, &called);
    MPI_Register_datarep("half", NULL, write_small, give_extent, &called);
    CHECK_EQUAL(class_of(MPI_Register_datarep("half", NULL, NULL, give_extent, NULL)), ERR_DUP_DATAREP);
    CHECK_EQUAL(written_and_read("small"), 50);
    CHECK_EQUAL(written_and_read("large"), 50);
    CHECK_EQUAL(written_and_read("half"), 5);
}

typedef struct {
    int delivered, dropped, freed;
} Tally;

static void note_event(void *instance, void *registration, int safety, void *tally)
{
    CHECK(instance && registration && safety == SAFE_FOR_THREADS);
    ((Tally *)tally)->delivered++;
}

static void note_dropped(int64_t count, void *registration, int source, int safety, void *tally)
{
    CHECK(registration && source == 0 && safety == SAFE_FOR_THREADS);
    ((Tally *)tally)->dropped += (int)count;
}

static void note_freed(void *registration, int safety, void *tally)
{
    CHECK(registration && safety == SAFE_FOR_NONE);
    ((Tally *)tally)->freed++;
}

static void events(void)
{
    int index;
    void *registration, *left;
    Tally tally = {0};
    MPI_T_init_thread(THREAD_MULTIPLE, &(int){0});
    MPI_T_event_get_index("strand_error_raised", &index);
    MPI_T_event_handle_alloc(index, NULL, INFO_NULL, &registration);
    MPI_T_event_handle_alloc(index, NULL, INFO_NULL, &left);
    MPI_T_event_set_dropped_handler(registration, note_dropped);
    MPI_T_event_register_callback(registration, SAFE_FOR_NONE, INFO_NULL, &tally, note_event);
    MPI_Comm_rank(COMM_NULL, &index);
    MPI_T_event_register_callback(registration, SAFE_FOR_THREADS, INFO_NULL, &tally, note_event);
    MPI_Comm_rank(COMM_NULL, &index);
    CHECK_EQUAL(MPI_T_event_register_callback(registration, 15, INFO_NULL, NULL, note_event), T_ERR_INVALID);
    CHECK_EQUAL(MPI_T_event_handle_free(registration, &tally, note_freed), 0);
    CHECK_EQUAL(MPI_T_event_handle_free(registration, &tally, note_freed), T_ERR_INVALID_HANDLE);
    CHECK(tally.delivered == 1 && tally.dropped == 1 && tally.freed == 1);
    MPI_T_finalize();
}

int main(void)
{
    MPI_Init_thread(NULL, NULL, THREAD_MULTIPLE, &(int){0});
    MPI_Comm_set_errhandler(SELF, ERRORS_RETURN);
    many_different_functions();
    null_arguments_are_refused();
    large_reductions();
    representations();
    events();
    return MPI_Finalize();
}
