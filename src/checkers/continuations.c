/* The calls of mpi-ext.h under a checker. An operation ends as its callback starts. Callbacks are ordered
 * through `checker_objects`: after the call that attached them, and before the wait for their continuation
 * request. */
#include "endpoints/base/memory.h"
#include "src/checkers/divert.h"
#include "src/checkers/pending.h"
#include "src/continue/run.h"

typedef struct {
    MPIX_Continue_cb_function *callback;
    void *data;
    Watch watch;
    MPI_Request handles[]; /* as they will be in the callback */
} Attached;

static int end_and_call(int error, void *given)
{
    const bool was_hidden = checker_hide();
    Attached *attached = given;
    MPIX_Continue_cb_function *callback = attached->callback;
    void *data = attached->data;
    watch_end_all(&attached->watch);
    watch_close(&attached->watch, true);
    free(attached);
    callback_replace_data(data);
    checker_unhide(was_hidden);
    return callback(error, data);
}

/* Comes before the call, which may run the callback. */
static Attached *attach(Use *use, int count, const MPI_Request handles[], MPIX_Continue_cb_function *callback,
                        void *data)
{
    count = handles && count > 0 ? count : 0;
    Attached *attached = memory_alloc_or_wait(sizeof *attached + (size_t)count * sizeof(MPI_Request));
    *attached = (Attached){callback, data, watch_open(count, handles)};
    attached->watch.requests = attached->handles;
    for (int i = 0; i < count; i++) {
        const Request *request = request_from(handles[i]);
        attached->handles[i] = request && request->type->start ? handles[i] : MPI_REQUEST_NULL;
    }
    use_changes_object(use);
    use_start(use);
    return attached;
}

static int end_attaching(Use *use, int outcome, Attached *attached, const MPI_Request handles[])
{
    if (outcome != MPI_SUCCESS) {
        attached->watch.requests = handles;
        watch_close(&attached->watch, false);
        free(attached);
    }
    use_close(use);
    return outcome;
}

static int checked_continue(MPI_Request *handle, MPIX_Continue_cb_function *callback, void *data, int flags,
                            MPI_Status *status, MPI_Request set)
{
    Use use;
    use_open(&use, PMPIX_Continue, __builtin_return_address(0));
    Attached *attached = attach(&use, 1, handle, callback, data);
    const int outcome = PMPIX_Continue(handle, callback ? end_and_call : NULL, attached, flags, status, set);
    return end_attaching(&use, outcome, attached, handle);
}

static int checked_continueall(int count, MPI_Request handles[], MPIX_Continue_cb_function *callback,
                               void *data, int flags, MPI_Status *statuses, MPI_Request set)
{
    Use use;
    use_open(&use, PMPIX_Continueall, __builtin_return_address(0));
    Attached *attached = attach(&use, count, handles, callback, data);
    const int outcome =
        PMPIX_Continueall(count, handles, callback ? end_and_call : NULL, attached, flags, statuses, set);
    return end_attaching(&use, outcome, attached, handles);
}

static int checked_init(int flags, int max_poll, MPI_Info info, MPI_Request *set)
{
    Use use;
    use_open(&use, PMPIX_Continue_init, __builtin_return_address(0));
    use_changes_object(&use);
    use_reads_object(&use);
    const int outcome = PMPIX_Continue_init(flags, max_poll, info, set);
    pending_add(&use, outcome, set, true);
    use_close(&use);
    return outcome;
}

static int checked_get_failed(MPI_Request set, int *count, void *data)
{
    Use use;
    use_open(&use, PMPIX_Continue_get_failed, __builtin_return_address(0));
    use_reads_object(&use);
    const int outcome = PMPIX_Continue_get_failed(set, count, data);
    use_end(&use, outcome);
    use_close(&use);
    return outcome;
}

static int checked_get_fd(MPI_Request set, int *fd)
{
    Use use;
    use_open(&use, PMPIX_Continue_get_fd, __builtin_return_address(0));
    const int outcome = PMPIX_Continue_get_fd(set, fd);
    use_close(&use);
    return outcome;
}

static Diversion diversions[] = {{PMPIX_Continue, checked_continue},
                                 {PMPIX_Continueall, checked_continueall},
                                 {PMPIX_Continue_init, checked_init},
                                 {PMPIX_Continue_get_failed, checked_get_failed},
                                 {PMPIX_Continue_get_fd, checked_get_fd}};

__attribute__((constructor)) static void divert_if_checked(void)
{
    if (checker != CHECKER_NONE)
        divert_calls(diversions, COUNT_OF(diversions));
}
