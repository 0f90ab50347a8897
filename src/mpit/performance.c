/* Performance variables: one for each counter of an endpoint, with an element for each endpoint.
 *
 * The endpoints count all the time and know nothing of tools. A handle keeps its own offsets from their
 * counters, so starting, stopping and resetting write nothing that a sender or another session sees. Any
 * thread may enter; mpit_lock guards the sessions and their handles. */
#include "endpoints/base/list.h"
#include "endpoints/base/map.h"
#include "endpoints/base/memory.h"
#include "endpoints/endpoints.h"
#include "src/core/runtime.h"
#include "src/mpit/mpit.h"

#include <string.h>

enum { ELEMENTS_MAX = 64 }; /* further endpoints count with those that many below them */

typedef struct MPI_ABI_T_pvar_handle {
    ListLink link;
    const struct MPI_ABI_T_pvar_session *session;
    Counter counter;
    unsigned count;
    bool started;
    unsigned long long values[]; /* while started, less the endpoint's counter */
} Variable;

typedef struct MPI_ABI_T_pvar_session {
    ListLink link;
    List variables;
} ToolSession;

/* What a call does to each of its variables, in this order. */
typedef struct {
    unsigned long long *read;
    const unsigned long long *write;
    bool reset, start, stop;
} Change;

static const struct {
    const char *name, *help;
} counters[] = {
#define COUNTER(id, name, help) {"strand_" name, help " One element for each endpoint."},
#include "endpoints/progress/counters.def"
};

static List sessions;
static Map known_sessions, known_variables; /* by address, so that a handle is checked before it is read */

static const char *name_of(int index)
{
    return counters[index].name;
}

static int class_of(int index)
{
    return strstr(counters[index].name, "bytes") ? MPI_T_PVAR_CLASS_AGGREGATE : MPI_T_PVAR_CLASS_COUNTER;
}

static int check_session_locked(const ToolSession *session)
{
    if (!mpit_ready())
        return MPI_T_ERR_NOT_INITIALIZED;
    return map_find(&known_sessions, (uintptr_t)session) ? MPI_SUCCESS : MPI_T_ERR_INVALID_SESSION;
}

static int check_variable_locked(const ToolSession *session, const Variable *variable)
{
    const int error = check_session_locked(session);
    if (error)
        return error;
    const Variable *found = map_find(&known_variables, (uintptr_t)variable);
    return found && found->session == session ? MPI_SUCCESS : MPI_T_ERR_INVALID_HANDLE;
}

static size_t variable_bytes(unsigned count)
{
    return sizeof(Variable) + count * sizeof(unsigned long long);
}

static void free_variable_locked(Variable *variable)
{
    const size_t bytes = variable_bytes(variable->count);
    map_remove(&known_variables, (uintptr_t)variable);
    list_remove(&variable->link);
    free(variable);
    heap_note_freed(bytes);
}

static void free_session_locked(ToolSession *session)
{
    for (ListLink *link = session->variables.first, *next; link; link = next) {
        next = link->next;
        free_variable_locked(CONTAINER_OF(link, Variable, link));
    }
    map_remove(&known_sessions, (uintptr_t)session);
    list_remove(&session->link);
    free(session);
    heap_note_freed(sizeof *session);
}

void pvar_sessions_end(void)
{
    mpit_lock();
    for (ListLink *link = mpit_ready() ? NULL : sessions.first, *next; link; link = next) {
        next = link->next;
        free_session_locked(CONTAINER_OF(link, ToolSession, link));
    }
    mpit_unlock();
}

/* Each counter is loaded once, so reading and resetting together lose nothing. */
static void change_locked(Variable *variable, const Change *change)
{
    const bool started = change->start || (variable->started && !change->stop);
    for (unsigned i = 0; i < variable->count; i++) {
        uint64_t now = 0;
        for (unsigned endpoint = i; endpoint < endpoint_count; endpoint += ELEMENTS_MAX)
            now += endpoint_counter(endpoint, variable->counter);
        unsigned long long value = variable->values[i] + (variable->started ? now : 0);
        if (change->read)
            change->read[i] = value;
        if (change->write || change->reset)
            value = change->write ? change->write[i] : 0;
        variable->values[i] = value - (started ? now : 0);
    }
    variable->started = started;
}

static int change_variables(ToolSession *session, Variable *handle, Change change)
{
    const bool all = handle == MPI_T_PVAR_ALL_HANDLES && !change.read && !change.write;
    mpit_lock();
    const int error = all ? check_session_locked(session) : check_variable_locked(session, handle);
    if (!error && !all)
        change_locked(handle, &change);
    for (ListLink *link = !error && all ? session->variables.first : NULL; link; link = link->next)
        change_locked(CONTAINER_OF(link, Variable, link), &change);
    mpit_unlock();
    return error;
}

static int null_argument(void)
{
    return mpit_ready() ? MPI_T_ERR_INVALID : MPI_T_ERR_NOT_INITIALIZED;
}

int PMPI_T_pvar_get_num(int *num_pvar)
{
    return mpit_return_number(COUNTER_COUNT, num_pvar);
}
MPI_ALIAS(MPI_T_pvar_get_num);

int PMPI_T_pvar_get_index(const char *name, int var_class, int *pvar_index)
{
    int index;
    const int error = mpit_find_name(name, name_of, COUNTER_COUNT, &index);
    if (error || class_of(index) != var_class)
        return error ? error : MPI_T_ERR_INVALID_NAME;
    return mpit_return_number(index, pvar_index);
}
MPI_ALIAS(MPI_T_pvar_get_index);

int PMPI_T_pvar_get_info(int pvar_index, char *name, int *name_len, int *verbosity, int *var_class,
                         MPI_Datatype *datatype, MPI_T_enum *enumtype, char *desc, int *desc_len, int *bind,
                         int *readonly, int *continuous, int *atomic)
{
    const int error = mpit_check_index(pvar_index, COUNTER_COUNT);
    if (error)
        return error;
    mpit_return_text(counters[pvar_index].name, name, name_len);
    mpit_return_text(counters[pvar_index].help, desc, desc_len);
    mpit_answer(verbosity, MPI_T_VERBOSITY_USER_BASIC);
    mpit_answer(var_class, class_of(pvar_index));
    mpit_answer(bind, MPI_T_BIND_NO_OBJECT);
    mpit_answer(readonly, false);
    mpit_answer(continuous, false);
    mpit_answer(atomic, true);
    if (datatype)
        *datatype = MPI_UNSIGNED_LONG_LONG;
    if (enumtype)
        *enumtype = MPI_T_ENUM_NULL;
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_T_pvar_get_info);

int PMPI_T_pvar_session_create(MPI_T_pvar_session *session)
{
    if (!session || !mpit_ready())
        return null_argument();
    ToolSession *created = memory_zeroed(1, sizeof *created);
    if (!created)
        return MPI_T_ERR_OUT_OF_SESSIONS;
    mpit_lock();
    const bool known = map_put(&known_sessions, (uintptr_t)created, created);
    if (known)
        list_push(&sessions, &created->link);
    mpit_unlock();
    if (!known) {
        free(created);
        return MPI_T_ERR_OUT_OF_SESSIONS;
    }
    heap_note_taken(sizeof *created);
    *session = created;
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_T_pvar_session_create);

int PMPI_T_pvar_session_free(MPI_T_pvar_session *session)
{
    if (!session)
        return null_argument();
    mpit_lock();
    const int error = check_session_locked(*session);
    if (!error) {
        free_session_locked(*session);
        *session = MPI_T_PVAR_SESSION_NULL;
    }
    mpit_unlock();
    return error;
}
MPI_ALIAS(MPI_T_pvar_session_free);

static int add_variable_locked(ToolSession *session, Counter counter, Variable **handle, int *count)
{
    /* The number of endpoints is known only while MPI runs. */
    const unsigned endpoints =
        runtime.holders ? (unsigned)size_min(endpoint_limit, ELEMENTS_MAX) : ELEMENTS_MAX;
    Variable *variable = memory_zeroed(1, variable_bytes(endpoints));
    if (!variable || !map_put(&known_variables, (uintptr_t)variable, variable)) {
        free(variable);
        return MPI_T_ERR_OUT_OF_HANDLES;
    }
    heap_note_taken(variable_bytes(endpoints));
    list_push(&session->variables, &variable->link);
    variable->session = session;
    variable->counter = counter;
    variable->count = endpoints;
    *handle = variable;
    *count = (int)endpoints;
    return MPI_SUCCESS;
}

int PMPI_T_pvar_handle_alloc(MPI_T_pvar_session session, int pvar_index, UNUSED void *obj_handle,
                             MPI_T_pvar_handle *handle, int *count)
{
    if (!handle || !count)
        return null_argument();
    mpit_lock();
    int error = check_session_locked(session);
    if (!error)
        error = mpit_check_index(pvar_index, COUNTER_COUNT);
    if (!error)
        error = add_variable_locked(session, (Counter)pvar_index, handle, count);
    mpit_unlock();
    return error;
}
MPI_ALIAS(MPI_T_pvar_handle_alloc);

int PMPI_T_pvar_handle_free(MPI_T_pvar_session session, MPI_T_pvar_handle *handle)
{
    if (!handle)
        return null_argument();
    mpit_lock();
    const int error = check_variable_locked(session, *handle);
    if (!error) {
        free_variable_locked(*handle);
        *handle = MPI_T_PVAR_HANDLE_NULL;
    }
    mpit_unlock();
    return error;
}
MPI_ALIAS(MPI_T_pvar_handle_free);

int PMPI_T_pvar_start(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
    return change_variables(session, handle, (Change){.start = true});
}
MPI_ALIAS(MPI_T_pvar_start);

int PMPI_T_pvar_stop(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
    return change_variables(session, handle, (Change){.stop = true});
}
MPI_ALIAS(MPI_T_pvar_stop);

int PMPI_T_pvar_reset(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
    return change_variables(session, handle, (Change){.reset = true});
}
MPI_ALIAS(MPI_T_pvar_reset);

int PMPI_T_pvar_read(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void *buf)
{
    return buf ? change_variables(session, handle, (Change){.read = buf}) : null_argument();
}
MPI_ALIAS(MPI_T_pvar_read);

int PMPI_T_pvar_readreset(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void *buf)
{
    return buf ? change_variables(session, handle, (Change){.read = buf, .reset = true}) : null_argument();
}
MPI_ALIAS(MPI_T_pvar_readreset);

int PMPI_T_pvar_write(MPI_T_pvar_session session, MPI_T_pvar_handle handle, const void *buf)
{
    return buf ? change_variables(session, handle, (Change){.write = buf}) : null_argument();
}
MPI_ALIAS(MPI_T_pvar_write);
