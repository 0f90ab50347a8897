/* What libmpi_abi exports, besides MPI, for the libraries that are built on it: the Fortran bindings and
 * MPICH's ABI. It is no interface for programs, and changes freely. Any thread may call all of it.
 *
 * `kind` says what `handle` is, or what an error handler or a key is for. A function that takes `function`,
 * the PMPI_ name of the call that it serves, raises its errors as that call does. */
#pragma once

#include "src/core/callback.h"
#include "src/core/object.h"

/* The proxy gets at most `largest_count` elements at a time. A NULL proxy is refused as a NULL function is.
 */
int strand_op_create(ReduceProxy *proxy, MPI_Count largest_count, ProxyState state, int commute, MPI_Op *op,
                     const char *function);
int strand_errhandler_create(ObjectKind kind, HandlerProxy *proxy, ProxyState state,
                             MPI_Errhandler *errhandler, const char *function);
int strand_keyval_create(ObjectKind kind, CopyProxy *copy, DeleteProxy *delete, ProxyState state, int *keyval,
                         const char *function);

/* An object's copy of its state, to be changed before the object is first used. NULL for no such object. */
void *strand_op_state(MPI_Op op);
void *strand_errhandler_state(MPI_Errhandler errhandler);
void *strand_keyval_state(int keyval);

/* The extra state that a generalized request was started with. NULL for any other request. */
void *strand_grequest_state(MPI_Request request);

/* Attributes as Fortran sees them: the second also gives the values, not the addresses, of predefined ones.
 */
int strand_attribute_set(ObjectKind kind, void *handle, int keyval, AttributeValue value,
                         const char *function);
int strand_attribute_get_integer(ObjectKind kind, void *handle, int keyval, MPI_Aint *value, int *flag,
                                 const char *function);

/* Whether a checker has to see every call, as a profiler would. */
bool strand_is_checked(void);

/* The lengths of arrays that no argument gives. They are 0 for a communicator that is not valid. */
int strand_comm_partners(MPI_Comm comm);
int strand_comm_neighbours(MPI_Comm comm, bool outgoing);
int strand_count_at_root(MPI_Comm comm, int root, int count);

/* A code of that class whose string is the text, and the raising of a code on a communicator, window, file or
 * session. With OBJECT_NONE, or a handle that is not valid, the error belongs to no object. */
COLD int strand_error_new(int error_class, const char *text);
COLD int strand_error_raise(ObjectKind kind, void *handle, int code, const char *function);
