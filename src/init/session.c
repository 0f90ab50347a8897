/* The sessions model: MPI_Session_init and MPI_Session_finalize. Any thread may enter. */
#include "src/comm/session.h"

#include "src/core/call.h"
#include "src/environment/environment.h"
#include "src/init/start.h"
#include "src/launcher/mismatch.h"

#include <stdio.h>

static int check_thread_level(MPI_Info handle)
{
    Info *info;
    const int error = info_check(handle, &info);
    char value[MPI_MAX_INFO_VAL + 1];
    if (error || !info_get(info, "thread_level", value, sizeof value))
        return error;
    static const int levels[] = {MPI_THREAD_SINGLE, MPI_THREAD_FUNNELED, MPI_THREAD_SERIALIZED,
                                 MPI_THREAD_MULTIPLE};
    for (size_t i = 0; i < COUNT_OF(levels); i++)
        if (text_is(value, thread_level_name(levels[i])))
            return MPI_SUCCESS;
    return error_new(MPI_ERR_INFO_VALUE, "thread_level is '%s', which is not the name of a thread level",
                     value);
}

static int session_open(const ErrhandlerSlot *errhandler, MPI_Session *handle)
{
    Session *session = session_new(errhandler);
    const int error = session ? runtime_acquire(MPI_THREAD_MULTIPLE, false) : error_no_memory();
    if (error) {
        if (session)
            object_release(&session->object);
        return error;
    }
    *handle = object_handle(&session->object);
    return MPI_SUCCESS;
}

int PMPI_Session_init(MPI_Info info, MPI_Errhandler errhandler, MPI_Session *session)
{
    mismatch_check(); /* for code that dlopen has added, before its arguments are read */
    ErrhandlerSlot slot = {0};
    int error = errhandler_slot_set(&slot, OBJECT_SESSION, errhandler);
    if (error)
        return error_raise(error, __func__);
    error = session ? check_thread_level(info) : error_null("session");
    if (!error)
        error = session_open(&slot, session);
    error = errhandler_slot_raise(&slot, MPI_SESSION_NULL, error, __func__);
    errhandler_slot_clear(&slot);
    return error;
}
MPI_ALIAS(MPI_Session_init);

static void describe_finalization(UNUSED const void *subject, Awaited *awaited)
{
    awaited_begin(awaited, "the session's connections, and the delivery of what this process has sent");
}

int PMPI_Session_finalize(MPI_Session *session)
{
    Session *found;
    int error = session ? session_check(*session, &found) : error_null("session");
    if (error)
        return error_raise(error, __func__);
    call_note(__func__, describe_finalization, NULL);
    error = session_raise(found, runtime_release(found), __func__);
    found->finalized = true;
    object_release(&found->object);
    *session = MPI_SESSION_NULL;
    return error;
}
MPI_ALIAS(MPI_Session_finalize);
