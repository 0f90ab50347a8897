/* Callbacks, attributes and errors for the libraries that are built on this one. */
#include "src/binding/binding.h"

#include "endpoints/base/checker.h"
#include "src/comm/keyval.h"
#include "src/comm/session.h"
#include "src/io/file.h"
#include "src/op/op.h"
#include "src/rma/window.h"

int strand_op_create(ReduceProxy *proxy, MPI_Count largest_count, ProxyState state, int commute, MPI_Op *op,
                     const char *function)
{
    return error_raise(op_create(proxy, largest_count, state, commute, op), function);
}

int strand_errhandler_create(ObjectKind kind, HandlerProxy *proxy, ProxyState state,
                             MPI_Errhandler *errhandler, const char *function)
{
    return error_raise(errhandler_create(kind, proxy, state, errhandler), function);
}

int strand_keyval_create(ObjectKind kind, CopyProxy *copy, DeleteProxy *delete, ProxyState state, int *keyval,
                         const char *function)
{
    return error_raise(keyval_create(kind, copy, delete, state, keyval), function);
}

void *strand_op_state(MPI_Op op)
{
    const Op *found = object_from(op, OBJECT_OP);
    return found ? found->state.bytes : NULL;
}

void *strand_errhandler_state(MPI_Errhandler errhandler)
{
    return errhandler_state(errhandler);
}

void *strand_keyval_state(int keyval)
{
    return keyval_state(keyval);
}

int strand_attribute_set(ObjectKind kind, void *handle, int keyval, AttributeValue value,
                         const char *function)
{
    return kind == OBJECT_COMM  ? comm_attribute_set(handle, keyval, value, function)
           : kind == OBJECT_WIN ? window_attribute_set(handle, keyval, value, function)
                                : datatype_attribute_set(handle, keyval, value, function);
}

int strand_attribute_get_integer(ObjectKind kind, void *handle, int keyval, MPI_Aint *value, int *flag,
                                 const char *function)
{
    AttributeValue found = {0};
    void *place = value ? &found.aint : NULL;
    const int error =
        kind == OBJECT_COMM  ? comm_attribute_get(handle, keyval, ATTRIBUTE_AINT, place, flag, function)
        : kind == OBJECT_WIN ? window_attribute_get(handle, keyval, ATTRIBUTE_AINT, place, flag, function)
                             : datatype_attribute_get(handle, keyval, ATTRIBUTE_AINT, place, flag, function);
    if (error || !value || !flag || !*flag)
        return error;
    /* Owners answer for their predefined keys as they do for C. */
    const bool direct = keyval >= PREDEFINED_HANDLES || keyval == MPI_WIN_BASE;
    if (direct)
        *value = found.aint;
    else if (found.address)
        *value = keyval == MPI_WIN_SIZE ? *(const MPI_Aint *)found.address : *(const int *)found.address;
    return MPI_SUCCESS;
}

bool strand_is_checked(void)
{
    return checker != CHECKER_NONE;
}

int strand_comm_partners(MPI_Comm comm)
{
    const Comm *found = object_from(comm, OBJECT_COMM);
    return found ? found->remote_size : 0;
}

int strand_comm_neighbours(MPI_Comm comm, bool outgoing)
{
    const Comm *found = object_from(comm, OBJECT_COMM);
    int topology = MPI_UNDEFINED, in = 0, out = 0, weighted;
    if (found)
        PMPI_Topo_test(comm, &topology);
    if (topology == MPI_DIST_GRAPH)
        PMPI_Dist_graph_neighbors_count(comm, &in, &out, &weighted);
    if (topology == MPI_CART && !PMPI_Cartdim_get(comm, &in))
        return 2 * in;
    if (topology == MPI_GRAPH && !PMPI_Graph_neighbors_count(comm, found->rank, &in))
        return in;
    return outgoing ? out : in;
}

int strand_count_at_root(MPI_Comm comm, int root, int count)
{
    const Comm *found = object_from(comm, OBJECT_COMM);
    return found && found->rank == root ? count : 0;
}

int strand_error_new(int error_class, const char *text)
{
    return error_new(error_class, "%s", text);
}

int strand_error_raise(ObjectKind kind, void *handle, int code, const char *function)
{
    void *object = kind == OBJECT_NONE ? NULL : object_from(handle, kind);
    switch (kind) {
    case OBJECT_COMM:
        return comm_raise(object, code, function);
    case OBJECT_WIN:
        return window_raise(object, code, function);
    case OBJECT_FILE:
        return file_raise(object, code, function);
    case OBJECT_SESSION:
        return session_raise(object, code, function);
    default:
        return error_raise(code, function);
    }
}
