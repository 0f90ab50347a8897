/* Error handlers that a program makes, in each of MPICH's calling conventions. Any thread may enter. */
#include "translation.h"

#include <dlfcn.h>
#include <string.h>

typedef void FunctionWithState(int handle, int code, void *extra_state);
typedef void FileFunctionWithState(MpichFile file, int code, void *extra_state);

enum { CXX_COMM, CXX_FILE, CXX_WIN };
typedef void CxxCaller(int cxx_kind, void *handle, int *code, void (*function)(void));

/* Communicators, windows and sessions are all integers, so their handlers have one type. */
typedef struct {
    ObjectKind kind;
    bool takes_state;
    bool is_cxx;
    union {
        void (*any)(void);
        MpichComm_errhandler_function *plain;
        MpichFile_errhandler_function *file;
        FunctionWithState *with_state;
        FileFunctionWithState *file_with_state;
    };
    CxxCaller *cxx_caller;
    MpichDestructor *destructor;
    void *extra_state;
} Handler;

static void call_for_file(const Handler *handler, MpichFile file, int *code)
{
    if (handler->takes_state)
        handler->file_with_state(file, *code, handler->extra_state);
    else if (handler->cxx_caller)
        handler->cxx_caller(CXX_FILE, &file, code, handler->any);
    else
        handler->file(&file, code);
}

static void call_for_integer(const Handler *handler, int handle, int *code)
{
    if (handler->takes_state)
        handler->with_state(handle, *code, handler->extra_state);
    else if (handler->cxx_caller)
        handler->cxx_caller(handler->kind == OBJECT_WIN ? CXX_WIN : CXX_COMM, &handle, code, handler->any);
    else
        handler->plain(&handle, code);
}

static int handle_error(void *state, void *handle, int our_code)
{
    const Handler *handler = state;
    int code = error_out(our_code);
    if (handler->kind == OBJECT_FILE)
        call_for_file(handler, File_out(handle), &code);
    else
        call_for_integer(handler, handle_out(handle), &code);
    /* The C++ classes call the handler once more for a call that returns an error. */
    return code == MPI_SUCCESS || handler->is_cxx ? ERROR_SILENCED : error_in(code);
}

static void release(void *state)
{
    const Handler *handler = state;
    handler->destructor(handler->extra_state);
}

static int create(Handler handler, int *errhandler, const char *function)
{
    const ProxyState state = {&handler, sizeof handler, handler.destructor ? release : NULL};
    MPI_Errhandler ours = NULL;
    const int error = strand_errhandler_create(handler.kind, handler.any ? handle_error : NULL, state,
                                               errhandler ? &ours : NULL, function);
    if (ours)
        *errhandler = Errhandler_out(ours);
    return result_out(error);
}

int mpich_Comm_create_errhandler(MpichComm_errhandler_function *function, int *errhandler)
{
    return create((Handler){OBJECT_COMM, .plain = function}, errhandler, "PMPI_Comm_create_errhandler");
}

int mpich_File_create_errhandler(MpichFile_errhandler_function *function, int *errhandler)
{
    return create((Handler){OBJECT_FILE, .file = function}, errhandler, "PMPI_File_create_errhandler");
}

int mpich_Session_create_errhandler(MpichSession_errhandler_function *function, int *errhandler)
{
    return create((Handler){OBJECT_SESSION, .plain = function}, errhandler, "PMPI_Session_create_errhandler");
}

int mpich_Win_create_errhandler(MpichWin_errhandler_function *function, int *errhandler)
{
    return create((Handler){OBJECT_WIN, .plain = function}, errhandler, "PMPI_Win_create_errhandler");
}

/* MPICH 5's libraries for C++ and Fortran make the same calls, so only its home tells a proxy's language. */
static bool is_in_cxx_library(void (*function)(void))
{
    Dl_info found;
    const char *file = dladdr((void *)function, &found) ? strrchr(found.dli_fname, '/') : NULL;
    return file && (strstr(file, "/libmpicxx.") || strstr(file, "/libmpichcxx."));
}

static int create_with_state(Handler handler, MpichDestructor *destructor, void *extra_state, int *errhandler,
                             const char *function)
{
    handler.takes_state = true;
    handler.is_cxx = is_in_cxx_library(handler.any);
    handler.destructor = destructor;
    handler.extra_state = extra_state;
    return create(handler, errhandler, function);
}

int mpich_Comm_create_errhandler_x(FunctionWithState *function, MpichDestructor *destructor,
                                   void *extra_state, int *errhandler)
{
    return create_with_state((Handler){OBJECT_COMM, .with_state = function}, destructor, extra_state,
                             errhandler, "PMPIX_Comm_create_errhandler_x");
}

int mpich_File_create_errhandler_x(FileFunctionWithState *function, MpichDestructor *destructor,
                                   void *extra_state, int *errhandler)
{
    return create_with_state((Handler){OBJECT_FILE, .file_with_state = function}, destructor, extra_state,
                             errhandler, "PMPIX_File_create_errhandler_x");
}

int mpich_Session_create_errhandler_x(FunctionWithState *function, MpichDestructor *destructor,
                                      void *extra_state, int *errhandler)
{
    return create_with_state((Handler){OBJECT_SESSION, .with_state = function}, destructor, extra_state,
                             errhandler, "PMPIX_Session_create_errhandler_x");
}

int mpich_Win_create_errhandler_x(FunctionWithState *function, MpichDestructor *destructor, void *extra_state,
                                  int *errhandler)
{
    return create_with_state((Handler){OBJECT_WIN, .with_state = function}, destructor, extra_state,
                             errhandler, "PMPIX_Win_create_errhandler_x");
}

void MPII_Errhandler_set_cxx(int errhandler, CxxCaller *caller)
{
    Handler *handler = strand_errhandler_state(Errhandler_in(errhandler));
    if (handler) {
        handler->is_cxx = true;
        handler->cxx_caller = caller;
    }
}
