/* The entry points that read a communicator, or change it in this process only. Any thread may enter. */
#include "src/comm/draft.h"
#include "src/comm/group.h"
#include "src/core/call.h"
#include "src/environment/environment.h"

static ALWAYS_INLINE int answer(int *result, const char *argument, int value)
{
    if (UNLIKELY(!result))
        return error_null(argument);
    *result = value;
    return MPI_SUCCESS;
}

int PMPI_Comm_rank(MPI_Comm comm, int *rank)
{
    Comm *found;
    const int error = comm_check(comm, &found);
    return comm_raise(found, error ? error : answer(rank, "rank", found->rank), __func__);
}
MPI_ALIAS(MPI_Comm_rank);

int PMPI_Comm_size(MPI_Comm comm, int *size)
{
    Comm *found;
    const int error = comm_check(comm, &found);
    return comm_raise(found, error ? error : answer(size, "size", found->size), __func__);
}
MPI_ALIAS(MPI_Comm_size);

int PMPI_Comm_remote_size(MPI_Comm comm, int *size)
{
    Comm *found;
    const int error = comm_check_inter(comm, &found);
    return comm_raise(found, error ? error : answer(size, "size", found->remote_size), __func__);
}
MPI_ALIAS(MPI_Comm_remote_size);

int PMPI_Comm_test_inter(MPI_Comm comm, int *flag)
{
    Comm *found;
    const int error = comm_check(comm, &found);
    return comm_raise(found, error ? error : answer(flag, "flag", found->inter), __func__);
}
MPI_ALIAS(MPI_Comm_test_inter);

int PMPI_Comm_group(MPI_Comm comm, MPI_Group *group)
{
    Comm *found;
    const int error = comm_check(comm, &found);
    return comm_raise(found, error ? error : group_from_map(comm_local_map(found), found->session, group),
                      __func__);
}
MPI_ALIAS(MPI_Comm_group);

int PMPI_Comm_remote_group(MPI_Comm comm, MPI_Group *group)
{
    Comm *found;
    const int error = comm_check_inter(comm, &found);
    return comm_raise(found, error ? error : group_from_map(&found->remote, found->session, group), __func__);
}
MPI_ALIAS(MPI_Comm_remote_group);

static int compare(const Comm *a, const Comm *b)
{
    if (a == b)
        return MPI_IDENT;
    if (a->inter != b->inter)
        return MPI_UNEQUAL;
    const int remote = rank_map_compare(&a->remote, &b->remote);
    const int local = a->inter ? rank_map_compare(comm_local_map(a), comm_local_map(b)) : remote;
    if (local == MPI_UNEQUAL || remote == MPI_UNEQUAL)
        return MPI_UNEQUAL;
    return local == MPI_IDENT && remote == MPI_IDENT ? MPI_CONGRUENT : MPI_SIMILAR;
}

int PMPI_Comm_compare(MPI_Comm comm1, MPI_Comm comm2, int *result)
{
    PIN_UNTIL_RETURN(comm1, comm2);
    Comm *first, *second;
    int error = comm_check(comm1, &first);
    if (!error)
        error = comm_check(comm2, &second);
    return comm_raise(first, error ? error : answer(result, "result", compare(first, second)), __func__);
}
MPI_ALIAS(MPI_Comm_compare);

int PMPI_Comm_free(MPI_Comm *comm)
{
    Comm *found = NULL;
    int error = comm ? comm_check(*comm, &found) : error_null("comm");
    if (error)
        return error_raise(error, __func__);
    call_note(__func__, comm_describe_collective, found);
    /* The handler gets a live communicator, which is then freed all the same. */
    const int late = comm_raise(found, attachments_check(&found->attachments), __func__);
    error = comm_free(found);
    if (!error)
        *comm = MPI_COMM_NULL;
    return error ? comm_raise(found, error, __func__) : late;
}
MPI_ALIAS(MPI_Comm_free);

int PMPI_Comm_set_name(MPI_Comm comm, const char *comm_name)
{
    Comm *found;
    const int error = comm_check(comm, &found);
    return comm_raise(found, error ? error : object_name_set(&found->name, comm_name), __func__);
}
MPI_ALIAS(MPI_Comm_set_name);

int PMPI_Comm_get_name(MPI_Comm comm, char *comm_name, int *resultlen)
{
    if (comm == MPI_COMM_NULL)
        return error_raise(object_name_get(&(ObjectName){0}, "MPI_COMM_NULL", comm_name, resultlen),
                           __func__);
    Comm *found;
    int error = comm_check(comm, &found);
    if (!error)
        error = object_name_get(&found->name, comm_initial_name(found), comm_name, resultlen);
    return comm_raise(found, error, __func__);
}
MPI_ALIAS(MPI_Comm_get_name);

int PMPI_Comm_set_errhandler(MPI_Comm comm, MPI_Errhandler errhandler)
{
    Comm *found;
    const int error = comm_check(comm, &found);
    return comm_raise(found, error ? error : comm_set_errhandler(found, errhandler), __func__);
}
MPI_ALIAS(MPI_Comm_set_errhandler);

int PMPI_Comm_get_errhandler(MPI_Comm comm, MPI_Errhandler *errhandler)
{
    Comm *found;
    const int error = comm_check(comm, &found);
    return comm_raise(found, error ? error : errhandler_slot_get(&found->errhandler, errhandler), __func__);
}
MPI_ALIAS(MPI_Comm_get_errhandler);

int PMPI_Comm_call_errhandler(MPI_Comm comm, int errorcode)
{
    PIN_UNTIL_RETURN(comm);
    Comm *found;
    const int error = comm_check(comm, &found);
    return error ? error_raise(error, __func__)
                 : errhandler_slot_call(&found->errhandler, comm, errorcode, __func__);
}
MPI_ALIAS(MPI_Comm_call_errhandler);

int comm_attribute_set(MPI_Comm comm, int keyval, AttributeValue value, const char *function)
{
    PIN_UNTIL_RETURN(comm);
    Comm *found;
    int error = comm_check(comm, &found);
    if (!error)
        error = attribute_set(&found->attributes, OBJECT_COMM, comm, keyval, value);
    return comm_raise(found, error, function);
}

int comm_attribute_get(MPI_Comm comm, int keyval, AttributeKind wanted, void *value, int *flag,
                       const char *function)
{
    Comm *found;
    int error = comm_check(comm, &found);
    if (!error && !(value && flag && environment_attribute(keyval, value, flag)))
        error = attribute_get(&found->attributes, OBJECT_COMM, keyval, wanted, value, flag);
    return comm_raise(found, error, function);
}

static int delete_attribute(MPI_Comm comm, int keyval, const char *function)
{
    PIN_UNTIL_RETURN(comm);
    Comm *found;
    const int error = comm_check(comm, &found);
    return comm_raise(found, error ? error : attribute_delete(&found->attributes, OBJECT_COMM, comm, keyval),
                      function);
}

int PMPI_Comm_set_attr(MPI_Comm comm, int comm_keyval, void *attribute_val)
{
    return comm_attribute_set(comm, comm_keyval, attribute_from_c(attribute_val), __func__);
}
MPI_ALIAS(MPI_Comm_set_attr);

int PMPI_Comm_get_attr(MPI_Comm comm, int comm_keyval, void *attribute_val, int *flag)
{
    return comm_attribute_get(comm, comm_keyval, ATTRIBUTE_ADDRESS, attribute_val, flag, __func__);
}
MPI_ALIAS(MPI_Comm_get_attr);

int PMPI_Comm_delete_attr(MPI_Comm comm, int comm_keyval)
{
    return delete_attribute(comm, comm_keyval, __func__);
}
MPI_ALIAS(MPI_Comm_delete_attr);

int PMPI_Attr_put(MPI_Comm comm, int keyval, void *attribute_val)
{
    return comm_attribute_set(comm, keyval, attribute_from_c(attribute_val), __func__);
}
MPI_ALIAS(MPI_Attr_put);

int PMPI_Attr_get(MPI_Comm comm, int keyval, void *attribute_val, int *flag)
{
    return comm_attribute_get(comm, keyval, ATTRIBUTE_ADDRESS, attribute_val, flag, __func__);
}
MPI_ALIAS(MPI_Attr_get);

int PMPI_Attr_delete(MPI_Comm comm, int keyval)
{
    return delete_attribute(comm, keyval, __func__);
}
MPI_ALIAS(MPI_Attr_delete);
