/* Sessions and process sets. All sessions of a process share its endpoints, and every one provides
 * MPI_THREAD_MULTIPLE. Any thread may enter. */
#include "src/comm/session.h"

#include "endpoints/base/memory.h"
#include "src/comm/group.h"
#include "src/core/runtime.h"
#include "src/environment/environment.h"

#include <stdio.h>
#include <string.h>

typedef enum { PSET_WORLD, PSET_SELF, PSET_NODE, PSET_COUNT } ProcessSet;

static const char *const pset_names[PSET_COUNT] = {"mpi://WORLD", "mpi://SELF", "strand://NODE"};

int session_check(MPI_Session handle, Session **session)
{
    *session = object_from(handle, OBJECT_SESSION);
    if (*session && !(*session)->finalized)
        return MPI_SUCCESS;
    *session = NULL;
    if (handle == MPI_SESSION_NULL)
        return error_new(MPI_ERR_SESSION, "session is MPI_SESSION_NULL");
    return error_new(MPI_ERR_SESSION, "session is %p, which is not an open session", (void *)handle);
}

int session_raise(Session *session, int code, const char *function)
{
    if (!session)
        return error_raise(code, function);
    return errhandler_slot_raise(&session->errhandler, object_handle(&session->object), code, function);
}

static void session_destroy(Object *object)
{
    attachments_destroy(&((Session *)object)->attachments);
    errhandler_slot_clear(&((Session *)object)->errhandler);
    free(object);
}

Session *session_new(const ErrhandlerSlot *errhandler)
{
    Session *session = memory_zeroed(1, sizeof *session);
    if (session) {
        object_init(&session->object, OBJECT_SESSION, session_destroy);
        errhandler_slot_copy(&session->errhandler, errhandler);
    }
    return session;
}

int PMPI_Session_get_info(MPI_Session session, MPI_Info *info_used)
{
    Session *found;
    const int error = session_check(session, &found);
    if (error)
        return error_raise(error, __func__);
    Info *info = info_new();
    info_put(info, "thread_level", thread_level_name(MPI_THREAD_MULTIPLE));
    environment_put_memory_kinds(info);
    return session_raise(found, info_finish(info, info_used), __func__);
}
MPI_ALIAS(MPI_Session_get_info);

int PMPI_Session_set_errhandler(MPI_Session session, MPI_Errhandler errhandler)
{
    Session *found;
    int error = session_check(session, &found);
    if (!error)
        error = errhandler_slot_set(&found->errhandler, OBJECT_SESSION, errhandler);
    return session_raise(found, error, __func__);
}
MPI_ALIAS(MPI_Session_set_errhandler);

int PMPI_Session_get_errhandler(MPI_Session session, MPI_Errhandler *errhandler)
{
    Session *found;
    const int error = session_check(session, &found);
    return session_raise(found, error ? error : errhandler_slot_get(&found->errhandler, errhandler),
                         __func__);
}
MPI_ALIAS(MPI_Session_get_errhandler);

int PMPI_Session_call_errhandler(MPI_Session session, int errorcode)
{
    Session *found;
    const int error = session_check(session, &found);
    return error ? error_raise(error, __func__)
                 : errhandler_slot_call(&found->errhandler, session, errorcode, __func__);
}
MPI_ALIAS(MPI_Session_call_errhandler);

/* PSET_COUNT if there is none of that name. */
static ProcessSet pset_named(const char *name)
{
    ProcessSet pset = PSET_WORLD;
    while (pset < PSET_COUNT && !text_is(name, pset_names[pset]))
        pset++;
    return pset;
}

static int instance_of(ProcessSet pset, int rank)
{
    return pset == PSET_WORLD ? 0 : pset == PSET_SELF ? rank : runtime_node_of(rank);
}

int pset_instance(const char *name)
{
    const ProcessSet pset = pset_named(name);
    return pset == PSET_COUNT ? -1 : instance_of(pset, runtime_rank());
}

static int pset_members(const char *name, RankMap *map)
{
    if (!name)
        return error_null("pset_name");
    const ProcessSet pset = pset_named(name);
    if (pset == PSET_COUNT)
        return error_new(MPI_ERR_ARG, "pset_name is '%s', which is not a process set", name);
    int *peers = memory_alloc(runtime_size() * sizeof *peers);
    int count = 0;
    for (int rank = 0; peers && rank < runtime_size(); rank++)
        if (instance_of(pset, rank) == instance_of(pset, runtime_rank()))
            peers[count++] = rank;
    const bool made = peers && rank_map_from_peers(map, peers, count);
    free(peers);
    return made ? MPI_SUCCESS : error_no_memory();
}

static int check_session_and_info(MPI_Session handle, MPI_Info info, Session **session)
{
    Info *unused;
    const int error = session_check(handle, session);
    return error ? error : info_check(info, &unused);
}

int PMPI_Session_get_num_psets(MPI_Session session, MPI_Info info, int *npset_names)
{
    Session *found;
    const int error = check_session_and_info(session, info, &found);
    if (error || !npset_names)
        return session_raise(found, error ? error : error_null("npset_names"), __func__);
    *npset_names = PSET_COUNT;
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_Session_get_num_psets);

static int copy_pset_name(int n, int *length, char *name)
{
    if (n < 0 || n >= PSET_COUNT)
        return error_new(MPI_ERR_ARG, "n is %d, and there are %d process sets", n, PSET_COUNT);
    if (!length || (*length > 0 && !name))
        return error_null(length ? "pset_name" : "pset_len");
    if (*length < 0)
        return error_new(MPI_ERR_ARG, "pset_len is %d, which is negative", *length);
    *length = snprintf(name, (size_t)*length, "%s", pset_names[n]) + 1;
    return MPI_SUCCESS;
}

int PMPI_Session_get_nth_pset(MPI_Session session, MPI_Info info, int n, int *pset_len, char *pset_name)
{
    Session *found;
    const int error = check_session_and_info(session, info, &found);
    return session_raise(found, error ? error : copy_pset_name(n, pset_len, pset_name), __func__);
}
MPI_ALIAS(MPI_Session_get_nth_pset);

int PMPI_Session_get_pset_info(MPI_Session session, const char *pset_name, MPI_Info *info)
{
    Session *found;
    RankMap map = {0};
    int error = session_check(session, &found);
    if (!error)
        error = pset_members(pset_name, &map);
    if (!error) {
        Info *made = info_new();
        info_put_number(made, "mpi_size", map.size);
        error = info_finish(made, info);
    }
    rank_map_clear(&map);
    return session_raise(found, error, __func__);
}
MPI_ALIAS(MPI_Session_get_pset_info);

int PMPI_Group_from_session_pset(MPI_Session session, const char *pset_name, MPI_Group *newgroup)
{
    Session *found;
    RankMap map = {0};
    int error = session_check(session, &found);
    if (!error)
        error = pset_members(pset_name, &map);
    if (!error)
        error = group_from_map(&map, found, newgroup);
    rank_map_clear(&map);
    return session_raise(found, error, __func__);
}
MPI_ALIAS(MPI_Group_from_session_pset);
