/* Strand's extensions to MPI, for C and C++: completion callbacks, as in the MPI Forum's continuations
 * proposal, and a descriptor for event loops. docs/tasks.md describes them.
 *
 *     MPIX_Continue_init(0, 0, MPI_INFO_NULL, &cont_request);
 *     MPI_Start(&cont_request);
 *     MPI_Irecv(..., &request);
 *     MPIX_Continue(&request, callback, data, MPIX_CONT_REQUESTS_FREE, &data->status, cont_request);
 *     MPI_Wait(&cont_request, MPI_STATUS_IGNORE);
 *     MPI_Request_free(&cont_request); */
#ifndef STRAND_MPI_EXT_H
#define STRAND_MPI_EXT_H

#include "mpi.h"

#ifdef __cplusplus
extern "C" {
#endif

#define STRAND_HAVE_MPI_EXT_CONTINUE 1
#define OMPI_HAVE_MPI_EXT_CONTINUE 1 /* what programs written for the proposal's prototype test */

/* For MPIX_Continue_init: callbacks run only in tests and waits of the continuation request. */
#define MPIX_CONT_POLL_ONLY 4

/* For MPIX_Continue and MPIX_Continueall. */
#define MPIX_CONT_REQUESTS_FREE 2   /* the call nulls the handles, and their memory is not used again */
#define MPIX_CONT_REQBUF_VOLATILE 1 /* the same, by its earlier name */
#define MPIX_CONT_DEFER_COMPLETE 8  /* the callback does not run inside this call */
#define MPIX_CONT_INVOKE_FAILED 16  /* the callback runs if an operation fails, as it always does here */

/* `error_code` is MPI_SUCCESS, or the error of the first operation that failed. A callback may call MPI. If
 * it returns anything but MPI_SUCCESS, its continuation has failed. */
typedef int MPIX_Continue_cb_function(int error_code, void *cb_data);

/* Makes a continuation request. It is persistent: callbacks run while it is active, and a test or a wait
 * completes it when all have run. MPI_Start makes it active, and so does a test or a wait that finds
 * continuations. A test runs at most `max_poll` callbacks; 0 and MPI_UNDEFINED set no limit.
 *
 * Under MPI_THREAD_MULTIPLE callbacks also run while the program is outside MPI, on a thread of the library,
 * unless the info key "mpi_continue_thread" is "application". */
int MPIX_Continue_init(int flags, int max_poll, MPI_Info info, MPI_Request *cont_request);

/* Has `cb` called once, when the operations have completed, failed or been cancelled. By then the statuses
 * are filled, persistent requests are inactive, and the handles of the others are MPI_REQUEST_NULL. So
 * statuses and handles have to last until then, and meanwhile MPI_Cancel takes the handles. Null and inactive
 * requests count as complete. Any number of threads may use one continuation request in these calls at once.
 */
int MPIX_Continue(MPI_Request *op_request, MPIX_Continue_cb_function *cb, void *cb_data, int flags,
                  MPI_Status *status, MPI_Request cont_request);
int MPIX_Continueall(int count, MPI_Request array_of_op_requests[], MPIX_Continue_cb_function *cb,
                     void *cb_data, int flags, MPI_Status *array_of_statuses, MPI_Request cont_request);

/* Takes the `cb_data` of up to `*count` failed continuations, oldest first, and sets `*count` to how many.
 * `cb_data` is an array of pointers. */
int MPIX_Continue_get_failed(MPI_Request cont_request, int *count, void *cb_data);

/* Gives a descriptor that poll, select and epoll report as readable while callbacks of the continuation
 * request are ready. Call MPI_Test on the request then: it runs them, and the descriptor is no longer
 * readable unless more are ready, which is a new edge for EPOLLET. This works at every thread level.
 * Below MPI_THREAD_MULTIPLE it is also readable when an operation needs that test in order to call one of
 * the program's functions, such as a reduction from MPI_Op_create.
 *
 * From the first call on, the request behaves as with MPIX_CONT_POLL_ONLY. Each call gives the same
 * descriptor. Do not read, write or close it: MPI_Request_free closes it. */
int MPIX_Continue_get_fd(MPI_Request cont_request, int *fd);

int PMPIX_Continue_init(int flags, int max_poll, MPI_Info info, MPI_Request *cont_request);
int PMPIX_Continue(MPI_Request *op_request, MPIX_Continue_cb_function *cb, void *cb_data, int flags,
                   MPI_Status *status, MPI_Request cont_request);
int PMPIX_Continueall(int count, MPI_Request array_of_op_requests[], MPIX_Continue_cb_function *cb,
                      void *cb_data, int flags, MPI_Status *array_of_statuses, MPI_Request cont_request);
int PMPIX_Continue_get_failed(MPI_Request cont_request, int *count, void *cb_data);
int PMPIX_Continue_get_fd(MPI_Request cont_request, int *fd);

#ifdef __cplusplus
}
#endif

#endif
