/* Error handlers. One mutex guards every slot, so that a handler is not freed between being read and being
 * retained. It is a plain one because handlers are used before the library's locks work. */
#include "src/core/errhandler.h"

#include "endpoints/base/checker.h"
#include "endpoints/base/memory.h"
#include "src/core/error_codes.h"
#include "src/core/event.h"
#include "src/core/runtime.h"
#include "src/core/text.h"
#include "src/core/unpublished.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

typedef struct Errhandler {
    Object object;
    ObjectKind serves; /* OBJECT_NONE for the predefined ones, which serve every kind */
    HandlerProxy *proxy;
    ProxyState state;
} Errhandler;

Errhandler errhandler_return;
static Errhandler errhandler_fatal, errhandler_abort, errhandler_throw;
static pthread_mutex_t slots_mutex = PTHREAD_MUTEX_INITIALIZER;
static const ErrhandlerOwner *_Atomic unattached_owner;

__attribute__((constructor)) static void predefine_errhandlers(void)
{
    object_predefine(&errhandler_fatal.object, OBJECT_ERRHANDLER, MPI_ERRORS_ARE_FATAL);
    object_predefine(&errhandler_abort.object, OBJECT_ERRHANDLER, MPI_ERRORS_ABORT);
    object_predefine(&errhandler_return.object, OBJECT_ERRHANDLER, MPI_ERRORS_RETURN);
    object_predefine(&errhandler_throw.object, OBJECT_ERRHANDLER, MPIR_ERRORS_THROW_EXCEPTIONS);
}

#define INITIAL_VARIABLE "MPIEXEC_INITIAL_ERRHANDLER"

static const struct {
    const char *name;
    Errhandler *handler;
} initial_handlers[] = {{"mpi_errors_are_fatal", &errhandler_fatal},
                        {"mpi_errors_abort", &errhandler_abort},
                        {"mpi_errors_return", &errhandler_return}};

/* The variable is read for the last time at start-up, which may go on to change the environment. */
static pthread_mutex_t initial_mutex = PTHREAD_MUTEX_INITIALIZER;
static size_t initial_index;
static bool initial_fixed;

/* Returns false if the variable names no handler. */
static bool initial_find(size_t *index, bool fix)
{
    pthread_mutex_lock(&initial_mutex);
    const char *asked = initial_fixed ? NULL : getenv(INITIAL_VARIABLE);
    bool valid = !asked || text_is(asked, "");
    if (!initial_fixed)
        initial_index = 0;
    for (size_t i = 0; !valid && i < COUNT_OF(initial_handlers); i++)
        if ((valid = text_is(asked, initial_handlers[i].name)))
            initial_index = i;
    initial_fixed |= fix && valid;
    *index = initial_index;
    pthread_mutex_unlock(&initial_mutex);
    return valid;
}

ErrhandlerSlot errhandler_initial(void)
{
    size_t index;
    initial_find(&index, false);
    return (ErrhandlerSlot){initial_handlers[index].handler};
}

const char *errhandler_initial_name(void)
{
    size_t index;
    initial_find(&index, false);
    return initial_handlers[index].name;
}

int errhandler_initial_check(void)
{
    size_t index;
    if (initial_find(&index, true))
        return MPI_SUCCESS;
    return error_new(MPI_ERR_ARG, "%s is '%s'; it must be %s, %s or %s", INITIAL_VARIABLE,
                     getenv(INITIAL_VARIABLE), initial_handlers[0].name, initial_handlers[1].name,
                     initial_handlers[2].name);
}

static const char *kind_name(ObjectKind kind)
{
    return kind == OBJECT_COMM   ? "communicators"
           : kind == OBJECT_WIN  ? "windows"
           : kind == OBJECT_FILE ? "files"
                                 : "sessions";
}

static int errhandler_check(MPI_Errhandler handle, Errhandler **handler)
{
    *handler = object_from(handle, OBJECT_ERRHANDLER);
    if (*handler)
        return MPI_SUCCESS;
    if (handle == MPI_ERRHANDLER_NULL)
        return error_new(MPI_ERR_ERRHANDLER, "errhandler is MPI_ERRHANDLER_NULL");
    return error_new(MPI_ERR_ERRHANDLER, "errhandler is %p, which is not an error handler", (void *)handle);
}

/* With a reference. */
static Errhandler *slot_read(const ErrhandlerSlot *slot)
{
    pthread_mutex_lock(&slots_mutex);
    Errhandler *handler = slot->handler ? slot->handler : &errhandler_fatal;
    object_retain(&handler->object);
    pthread_mutex_unlock(&slots_mutex);
    return handler;
}

/* Takes a reference over. */
static void slot_write(ErrhandlerSlot *slot, Errhandler *handler)
{
    pthread_mutex_lock(&slots_mutex);
    Errhandler *old = slot->handler;
    slot->handler = handler;
    pthread_mutex_unlock(&slots_mutex);
    if (old)
        object_release(&old->object);
}

int errhandler_slot_set(ErrhandlerSlot *slot, ObjectKind kind, MPI_Errhandler handler)
{
    Errhandler *found;
    const int error = errhandler_check(handler, &found);
    if (error)
        return error;
    if (found->serves != OBJECT_NONE && found->serves != kind)
        return error_new(MPI_ERR_ERRHANDLER, "errhandler was made for %s, not for %s",
                         kind_name(found->serves), kind_name(kind));
    object_retain(&found->object);
    slot_write(slot, found);
    return MPI_SUCCESS;
}

int errhandler_slot_get(const ErrhandlerSlot *slot, MPI_Errhandler *handler)
{
    if (!handler)
        return error_null("errhandler");
    *handler = object_handle(&slot_read(slot)->object);
    return MPI_SUCCESS;
}

bool errhandler_slot_returns(const ErrhandlerSlot *slot)
{
    pthread_mutex_lock(&slots_mutex);
    const bool returns = slot->handler == &errhandler_return;
    pthread_mutex_unlock(&slots_mutex);
    return returns;
}

bool errhandler_slot_aborts(const ErrhandlerSlot *slot)
{
    pthread_mutex_lock(&slots_mutex);
    const Errhandler *handler = slot->handler;
    pthread_mutex_unlock(&slots_mutex);
    return !handler || handler == &errhandler_fatal || handler == &errhandler_abort;
}

void errhandler_slot_copy(ErrhandlerSlot *to, const ErrhandlerSlot *from)
{
    slot_write(to, slot_read(from));
}

void errhandler_slot_clear(ErrhandlerSlot *slot)
{
    slot_write(slot, NULL);
}

static _Noreturn void end_job(int code, const char *function)
{
    char text[MPI_MAX_ERROR_STRING] = "", line[2 * MPI_MAX_ERROR_STRING];
    const char *name = error_public_name(function);
    const int error_class = error_class_of(code);
    if (!error_text(code, text) || code > MPI_ERR_LASTCODE)
        snprintf(line, sizeof line, "%s: error code %d of class %d%s%s", name, code, error_class,
                 *text ? ": " : "", text);
    else if (strncmp(text, name, strlen(name)) != 0)
        snprintf(line, sizeof line, "%s: %s", name, text);
    else
        snprintf(line, sizeof line, "%s", text);
    runtime_abort(error_class > MPI_SUCCESS && error_class <= MPI_ERR_ABI ? error_class : MPI_ERR_OTHER,
                  line);
}

/* Returns the code as the handler left it. */
static int slot_invoke(const ErrhandlerSlot *slot, void *handle, int code, const char *function)
{
    Errhandler *handler = slot_read(slot);
    if (handler->serves != OBJECT_NONE) {
        const bool hidden = checker_enter_callback();
        code = handler->proxy(handler->state.bytes, handle, code);
        checker_leave_callback(hidden);
    } else if (handler != &errhandler_return && handler != &errhandler_throw && code != MPI_SUCCESS) {
        end_job(code, function);
    }
    object_release(&handler->object);
    return code;
}

int errhandler_slot_call(const ErrhandlerSlot *slot, void *handle, int code, const char *function)
{
    slot_invoke(slot, handle, code, function);
    return MPI_SUCCESS;
}

int errhandler_slot_raise(const ErrhandlerSlot *slot, void *handle, int code, const char *function)
{
    if (code == MPI_SUCCESS)
        return code;
    error_name_function(code, function);
    event_raise(EVENT_ERROR, (EventData){{error_class_of(code), code}});
    return slot_invoke(slot, handle, code, function);
}

void errhandler_take_unattached(const ErrhandlerOwner *owner)
{
    unattached_owner = owner;
}

int error_raise_unattached(int code, const char *function)
{
    const ErrhandlerOwner *owner = unattached_owner;
    if (owner)
        return errhandler_slot_raise(owner->slot, owner->handle, code, function);
    const ErrhandlerSlot initial = errhandler_initial();
    return errhandler_slot_raise(&initial, MPI_COMM_NULL, code, function);
}

static void errhandler_destroy(Object *object)
{
    proxy_state_release(&((Errhandler *)object)->state);
    free(object);
}

int errhandler_create(ObjectKind serves, HandlerProxy *proxy, ProxyState state, MPI_Errhandler *handle)
{
    if (!proxy || !handle)
        return error_null(handle ? "the handler's function" : "errhandler");
    Errhandler *handler = proxy_owner_new(sizeof *handler, &state);
    if (!handler)
        return error_no_memory();
    object_init(&handler->object, OBJECT_ERRHANDLER, errhandler_destroy);
    handler->serves = serves;
    handler->proxy = proxy;
    handler->state = state;
    *handle = object_handle(&handler->object);
    return MPI_SUCCESS;
}

void *errhandler_state(MPI_Errhandler handle)
{
    const Errhandler *handler = object_from(handle, OBJECT_ERRHANDLER);
    return handler ? handler->state.bytes : NULL;
}

typedef struct {
    ObjectKind serves;
    union {
        MPI_Comm_errhandler_function *comm;
        MPI_Win_errhandler_function *win;
        MPI_File_errhandler_function *file;
        MPI_Session_errhandler_function *session;
    };
} HandlerInC;

static int handle_in_c(void *state, void *handle, int code)
{
    const HandlerInC *handler = state;
    if (handler->serves == OBJECT_COMM)
        handler->comm(&(MPI_Comm){handle}, &code);
    else if (handler->serves == OBJECT_WIN)
        handler->win(&(MPI_Win){handle}, &code);
    else if (handler->serves == OBJECT_FILE)
        handler->file(&(MPI_File){handle}, &code);
    else
        handler->session(&(MPI_Session){handle}, &code);
    return code;
}

static int create_in_c(HandlerInC handler, MPI_Errhandler *handle, const char *function)
{
    return error_raise(
        errhandler_create(handler.serves, handler.comm ? handle_in_c : NULL, PROXY_STATE(handler), handle),
        function);
}

int PMPI_Comm_create_errhandler(MPI_Comm_errhandler_function *comm_errhandler_fn, MPI_Errhandler *errhandler)
{
    return create_in_c((HandlerInC){OBJECT_COMM, .comm = comm_errhandler_fn}, errhandler, __func__);
}
MPI_ALIAS(MPI_Comm_create_errhandler);

int PMPI_Win_create_errhandler(MPI_Win_errhandler_function *win_errhandler_fn, MPI_Errhandler *errhandler)
{
    return create_in_c((HandlerInC){OBJECT_WIN, .win = win_errhandler_fn}, errhandler, __func__);
}
MPI_ALIAS(MPI_Win_create_errhandler);

int PMPI_File_create_errhandler(MPI_File_errhandler_function *file_errhandler_fn, MPI_Errhandler *errhandler)
{
    return create_in_c((HandlerInC){OBJECT_FILE, .file = file_errhandler_fn}, errhandler, __func__);
}
MPI_ALIAS(MPI_File_create_errhandler);

int PMPI_Session_create_errhandler(MPI_Session_errhandler_function *session_errhandler_fn,
                                   MPI_Errhandler *errhandler)
{
    return create_in_c((HandlerInC){OBJECT_SESSION, .session = session_errhandler_fn}, errhandler, __func__);
}
MPI_ALIAS(MPI_Session_create_errhandler);

int PMPI_Errhandler_free(MPI_Errhandler *errhandler)
{
    Errhandler *handler;
    const int error = errhandler ? errhandler_check(*errhandler, &handler) : error_null("errhandler");
    if (error)
        return error_raise(error, __func__);
    object_release(&handler->object);
    *errhandler = MPI_ERRHANDLER_NULL;
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_Errhandler_free);
