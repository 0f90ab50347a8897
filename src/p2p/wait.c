/* The Wait, Test and Request_get_status families: each of one, any, some and all, in each of three modes. */
#include "src/core/call.h"
#include "src/core/runtime.h"
#include "src/p2p/completion.h"
#include "src/p2p/integer_calls.h"

/* `missing` names an argument that is NULL and may not be. */
static int check_call(int count, const MPI_Request handles[], const char *missing)
{
    int error = runtime_check();
    if (!error)
        error = missing ? error_null(missing) : requests_check_array(count, handles);
    return error;
}

/* For a call that has a bad argument, a held request, or no request. */
static COLD int complete_unusual(const CompletionCall *call, const char *missing)
{
    const int error = check_call(call->count, call->handles, missing);
    return error || !call->count ? error_raise(error, call->function) : held_calls->complete(call);
}

/* Apart, so that a test of one request sets up nothing for it. */
static COLD int complete_any_unusual(Mode mode, int count, MPI_Request handles[], int *index, int *flag,
                                     MPI_Status *status, const char *function)
{
    const CompletionCall call = {mode, COMPLETE_ANY, count, handles, flag, index, status, function};
    return complete_unusual(&call, !index ? "index" : !flag ? "flag" : NULL);
}

/* What the pending requests wait for, or TOPIC_NONE if there are none. */
static ALWAYS_INLINE Topic pending_topic(int count, const MPI_Request handles[])
{
    Topic topic = TOPIC_NONE;
    for (int i = 0; i < count; i++) {
        const Request *request = request_if_active(handles[i]);
        if (request && !request_done(request))
            topic = topic_join(topic, request->transfer.operation.topic);
    }
    return topic;
}

static ALWAYS_INLINE void await_one(Waiter *waiter, const Request *request)
{
    while (!request_done(request)) {
        waiter->topic = request->transfer.operation.topic;
        waiter_step(waiter);
    }
}

static ALWAYS_INLINE void await_all(int count, const MPI_Request handles[], const char *function)
{
    Waiter waiter = waiter_start_reentrant(pending_topic(count, handles));
    if (waiter.topic == TOPIC_NONE) {
        progress_flush();
        progress_poll_while_working();
        return;
    }
    const RequestList list = {count, handles, NULL};
    call_note(function, requests_describe, &list);
    for (int i = 0; i < count; i++) {
        Request *request = request_if_active(handles[i]);
        if (request)
            request_hasten(request);
    }
    for (int i = 0; i < count; i++) {
        const Request *request = request_if_active(handles[i]);
        if (request)
            await_one(&waiter, request);
    }
    waiter_finish(&waiter);
    call_note(function, NULL, NULL);
}

void requests_await_all(int count, const MPI_Request handles[], const char *function)
{
    await_all(count, handles, function);
}

/* The first complete request, `count` if all are pending, or MPI_UNDEFINED if none is active. It is
 * aligned, since its loop is slower if it lies in two cache lines. */
__attribute__((aligned(CACHE_LINE))) static NOINLINE int first_done(int count, const MPI_Request handles[])
{
    int result = MPI_UNDEFINED;
    for (int i = 0; i < count; i++) {
        const Request *request = request_if_active(handles[i]);
        if (request && request_done(request))
            return i;
        if (request)
            result = count;
    }
    return result;
}

/* What one pass over the handles found. */
typedef struct {
    int first;     /* as from first_done */
    int end;       /* past the last complete request */
    Topic pending; /* as from pending_topic */
} Survey;

/* Returns false for a bad argument or a held request. */
static ALWAYS_INLINE bool survey(int count, const MPI_Request handles[], Survey *found)
{
    *found = (Survey){count, 0, TOPIC_NONE};
    if (UNLIKELY(runtime_check() || count < 0 || (count && !handles)))
        return false;
    for (int i = 0; i < count; i++) {
        if (handles[i] == MPI_REQUEST_NULL)
            continue;
        const Request *request = object_from(handles[i], OBJECT_REQUEST);
        if (UNLIKELY(!request))
            return false;
        if (UNLIKELY(!request->active))
            continue;
        if (request_done(request)) {
            found->first = found->end ? found->first : i;
            found->end = i + 1;
        } else if (UNLIKELY(request->transfer.operation.topic != found->pending)) {
            found->pending = topic_join(found->pending, request->transfer.operation.topic);
        }
    }
    if (!found->end && found->pending == TOPIC_NONE)
        found->first = MPI_UNDEFINED;
    return true;
}

/* Polls or waits if the survey found all requests pending, and brings it up to date. */
static ALWAYS_INLINE int find_done(Mode mode, int count, const MPI_Request handles[], Survey *found,
                                   const char *function)
{
    progress_flush();
    progress_poll_in_passing();
    int index = found->first;
    if (index != count)
        return index;
    found->end = count;
    const RequestList list = {count, handles, NULL};
    if (mode != MODE_WAIT) {
        /* The helper thread may have completed one meanwhile. In an array the next test will find that. */
        if ((!progress_poll(found->pending) && count > 1) || (index = first_done(count, handles)) == count) {
            call_note_failed_test(function, requests_describe_any, &list);
            progress_run_callbacks(NULL);
        }
        return index;
    }
    Waiter waiter = waiter_start_reentrant(found->pending);
    call_note(function, requests_describe_any, &list);
    while ((index = first_done(count, handles)) == count)
        waiter_step(&waiter);
    waiter_finish(&waiter);
    call_note(function, NULL, NULL);
    return index;
}

static int conclude_one(Mode mode, MPI_Request *handle, MPI_Status *status, const char *function)
{
    CompletionErrors errors = {0};
    return UNLIKELY(request_conclude(mode, handle, status, &errors))
               ? completion_raise(mode, errors, function)
               : MPI_SUCCESS;
}

/* The standard sets MPI_ERROR only in a call that fails, but programs written for MPICH read it after any. */
static void conclude_among(Mode mode, MPI_Request *handle, MPI_Status statuses[], int index,
                           CompletionErrors *errors)
{
    const int error = request_conclude(mode, handle, status_at(statuses, index), errors);
    if (statuses != MPI_STATUSES_IGNORE)
        statuses[index].MPI_ERROR = error;
}

int request_complete(MPI_Request *handle, MPI_Status *status, const char *function)
{
    Request *request = (Request *)*handle;
    if (request_done(request)) {
        progress_flush();
        progress_poll_while_working();
    } else {
        Waiter waiter = waiter_start_reentrant(request->transfer.operation.topic);
        const RequestList list = {1, handle, NULL};
        call_note(function, requests_describe, &list);
        request_hasten(request);
        await_one(&waiter, request);
        waiter_finish(&waiter);
        call_note(function, NULL, NULL);
    }
    if (LIKELY(request_end_quickly(request, handle, status)))
        return MPI_SUCCESS;
    return conclude_one(MODE_WAIT, handle, status, function);
}

static int complete_any(Mode mode, int count, MPI_Request handles[], int *index, int *flag,
                        MPI_Status *status, const char *function)
{
    Survey seen;
    if (UNLIKELY(!index || !flag || !survey(count, handles, &seen)))
        return complete_any_unusual(mode, count, handles, index, flag, status, function);
    const int found = find_done(mode, count, handles, &seen, function);
    *flag = found != count;
    *index = *flag ? found : MPI_UNDEFINED;
    if (found == MPI_UNDEFINED)
        status_of_nothing(status);
    return *index == MPI_UNDEFINED ? MPI_SUCCESS : conclude_one(mode, &handles[found], status, function);
}

static int complete_some(Mode mode, int count, MPI_Request handles[], int *outcount, int indices[],
                         MPI_Status statuses[], const char *function)
{
    const char *missing = !outcount ? "outcount" : count > 0 && !indices ? "array_of_indices" : NULL;
    Survey seen;
    if (UNLIKELY(missing || !survey(count, handles, &seen)))
        return complete_unusual(
            &(CompletionCall){mode, COMPLETE_SOME, count, handles, outcount, indices, statuses, function},
            missing);
    const int first = find_done(mode, count, handles, &seen, function);
    CompletionErrors errors = {0};
    *outcount = first == MPI_UNDEFINED ? MPI_UNDEFINED : 0;
    for (int i = first; first != MPI_UNDEFINED && i < seen.end; i++) {
        const Request *request = request_if_active(handles[i]);
        if (request && request_done(request)) {
            indices[*outcount] = i;
            conclude_among(mode, &handles[i], statuses, (*outcount)++, &errors);
        }
    }
    return errors.first ? completion_raise_in_status(mode, errors, function) : MPI_SUCCESS;
}

/* Ends the complete requests from `first` on. */
static int conclude_all(Mode mode, int first, int count, MPI_Request handles[], MPI_Status statuses[],
                        const char *function)
{
    CompletionErrors errors = {0};
    for (int i = first; i < count; i++) {
        if (request_if_active(handles[i]))
            conclude_among(mode, &handles[i], statuses, i, &errors);
        else
            status_of_nothing(status_at(statuses, i));
    }
    return errors.first ? completion_raise_in_status(mode, errors, function) : MPI_SUCCESS;
}

static ALWAYS_INLINE bool all_are_requests(int count, const MPI_Request handles[])
{
    for (int i = 0; i < count; i++) {
        if (handles[i] != request_completed() && UNLIKELY(!object_from(handles[i], OBJECT_REQUEST)) &&
            handles[i] != MPI_REQUEST_NULL)
            return false;
    }
    return true;
}

/* Returns false, perhaps having waited, for a request of no common kind, since ending that may call the user.
 */
static ALWAYS_INLINE bool await_and_end_one(Waiter *waiter, MPI_Request *handle, MPI_Status *status)
{
    Request *request = (Request *)*handle;
    if (request != &completed_request) {
        if (UNLIKELY(*handle == MPI_REQUEST_NULL || !request->active || !request->type->plain_transfer))
            return false;
        await_one(waiter, request);
    }
    if (UNLIKELY(!request_end_quickly(request, handle, status)))
        return false;
    if (status != MPI_STATUS_IGNORE)
        status->MPI_ERROR = MPI_SUCCESS;
    return true;
}

/* Ends each request while the next is on its way. Returns how many it ended. */
static ALWAYS_INLINE int await_and_end_quickly(Waiter *waiter, int count, MPI_Request handles[],
                                               MPI_Status statuses[])
{
    int i = 0;
    while (i < count && await_and_end_one(waiter, &handles[i], status_at(statuses, i)))
        i++;
    return i;
}

static ALWAYS_INLINE int wait_all(int count, MPI_Request handles[], MPI_Status statuses[],
                                  const char *function)
{
    if (UNLIKELY(runtime_check() || count <= 0 || !handles || !all_are_requests(count, handles)))
        return complete_unusual(
            &(CompletionCall){MODE_WAIT, COMPLETE_ALL, count, handles, &(int){0}, NULL, statuses, function},
            NULL);
    const RequestList list = {count, handles, NULL};
    Waiter waiter = waiter_start_reentrant(TOPIC_NONE);
    call_note(function, requests_describe, &list);
    const int ended = statuses == MPI_STATUSES_IGNORE
                          ? await_and_end_quickly(&waiter, count, handles, MPI_STATUSES_IGNORE)
                          : await_and_end_quickly(&waiter, count, handles, statuses);
    waiter_finish(&waiter);
    call_note(function, NULL, NULL);
    await_all(count - ended, handles + ended, function);
    return ended == count ? MPI_SUCCESS : conclude_all(MODE_WAIT, ended, count, handles, statuses, function);
}

static ALWAYS_INLINE bool all_are_low_requests(int count, const int requests[])
{
    for (int i = 0; i < count; i++)
        if (requests[i] != INTEGER_COMPLETED &&
            UNLIKELY(!object_from(integer_handle_if_low(requests[i]), OBJECT_REQUEST)))
            return false;
    return true;
}

static ALWAYS_INLINE int await_and_end_integers(Waiter *waiter, int count, int requests[],
                                                MPI_Status statuses[])
{
    int i = 0;
    for (; i < count; i++) {
        MPI_Request handle =
            requests[i] == INTEGER_COMPLETED ? request_completed() : integer_low_handle(requests[i]);
        if (!await_and_end_one(waiter, &handle, status_at(statuses, i)))
            break;
        if (handle == MPI_REQUEST_NULL)
            requests[i] = integer_of(MPI_REQUEST_NULL);
    }
    return i;
}

void strand_waitall(const int *length, int requests[], MPI_Status statuses[], int *ierror)
{
    const int count = *length;
    int ended = 0;
    if (LIKELY(!runtime_check() && count > 0 && all_are_low_requests(count, requests))) {
        const RequestList list = {count, NULL, requests};
        Waiter waiter = waiter_start_reentrant(TOPIC_NONE);
        call_note("PMPI_Waitall", requests_describe, &list);
        ended = statuses == MPI_STATUSES_IGNORE
                    ? await_and_end_integers(&waiter, count, requests, MPI_STATUSES_IGNORE)
                    : await_and_end_integers(&waiter, count, requests, statuses);
        waiter_finish(&waiter);
        call_note("PMPI_Waitall", NULL, NULL);
    }
    if (UNLIKELY(ended == 0 || ended < count)) {
        waitall_by_handles(count - ended, requests + ended, status_at(statuses, ended), ierror);
        return;
    }
    await_all(0, NULL, "PMPI_Waitall");
    reply(MPI_SUCCESS, ierror);
}

static int test_all(Mode mode, int count, MPI_Request handles[], int *flag, MPI_Status statuses[],
                    const char *function)
{
    if (UNLIKELY(!flag || runtime_check() || count < 0 || (count && !handles) ||
                 !all_are_requests(count, handles)))
        return complete_unusual(
            &(CompletionCall){mode, COMPLETE_ALL, count, handles, flag, NULL, statuses, function},
            flag ? NULL : "flag");
    progress_flush();
    progress_poll_in_passing();
    const Topic pending = pending_topic(count, handles);
    if (pending != TOPIC_NONE)
        progress_poll(pending);
    *flag = pending == TOPIC_NONE || pending_topic(count, handles) == TOPIC_NONE;
    if (*flag)
        return conclude_all(mode, 0, count, handles, statuses, function);
    call_note_failed_test(function, requests_describe, &(RequestList){count, handles, NULL});
    progress_run_callbacks(NULL);
    return MPI_SUCCESS;
}

int PMPI_Wait(MPI_Request *request, MPI_Status *status)
{
    const Request *found = request ? object_from(*request, OBJECT_REQUEST) : NULL;
    if (LIKELY(found && found->active))
        return request_complete(request, status, __func__);
    return complete_any(MODE_WAIT, 1, request, &(int){0}, &(int){0}, status, __func__);
}
MPI_ALIAS(MPI_Wait);

int PMPI_Test(MPI_Request *request, int *flag, MPI_Status *status)
{
    return complete_any(MODE_TEST, 1, request, &(int){0}, flag, status, __func__);
}
MPI_ALIAS(MPI_Test);

int PMPI_Request_get_status(MPI_Request request, int *flag, MPI_Status *status)
{
    return complete_any(MODE_LOOK, 1, &request, &(int){0}, flag, status, __func__);
}
MPI_ALIAS(MPI_Request_get_status);

int PMPI_Waitany(int count, MPI_Request array_of_requests[], int *indx, MPI_Status *status)
{
    return complete_any(MODE_WAIT, count, array_of_requests, indx, &(int){0}, status, __func__);
}
MPI_ALIAS(MPI_Waitany);

int PMPI_Waitsome(int incount, MPI_Request array_of_requests[], int *outcount, int array_of_indices[],
                  MPI_Status *array_of_statuses)
{
    return complete_some(MODE_WAIT, incount, array_of_requests, outcount, array_of_indices, array_of_statuses,
                         __func__);
}
MPI_ALIAS(MPI_Waitsome);

int PMPI_Waitall(int count, MPI_Request array_of_requests[], MPI_Status *array_of_statuses)
{
    return wait_all(count, array_of_requests, array_of_statuses, __func__);
}
MPI_ALIAS(MPI_Waitall);

int PMPI_Testany(int count, MPI_Request array_of_requests[], int *indx, int *flag, MPI_Status *status)
{
    return complete_any(MODE_TEST, count, array_of_requests, indx, flag, status, __func__);
}
MPI_ALIAS(MPI_Testany);

int PMPI_Testsome(int incount, MPI_Request array_of_requests[], int *outcount, int array_of_indices[],
                  MPI_Status *array_of_statuses)
{
    return complete_some(MODE_TEST, incount, array_of_requests, outcount, array_of_indices, array_of_statuses,
                         __func__);
}
MPI_ALIAS(MPI_Testsome);

int PMPI_Testall(int count, MPI_Request array_of_requests[], int *flag, MPI_Status *array_of_statuses)
{
    return test_all(MODE_TEST, count, array_of_requests, flag, array_of_statuses, __func__);
}
MPI_ALIAS(MPI_Testall);

int PMPI_Request_get_status_any(int count, const MPI_Request array_of_requests[], int *indx, int *flag,
                                MPI_Status *status)
{
    return complete_any(MODE_LOOK, count, (MPI_Request *)array_of_requests, indx, flag, status, __func__);
}
MPI_ALIAS(MPI_Request_get_status_any);

int PMPI_Request_get_status_some(int incount, const MPI_Request array_of_requests[], int *outcount,
                                 int array_of_indices[], MPI_Status *array_of_statuses)
{
    return complete_some(MODE_LOOK, incount, (MPI_Request *)array_of_requests, outcount, array_of_indices,
                         array_of_statuses, __func__);
}
MPI_ALIAS(MPI_Request_get_status_some);

int PMPI_Request_get_status_all(int count, const MPI_Request array_of_requests[], int *flag,
                                MPI_Status *array_of_statuses)
{
    return test_all(MODE_LOOK, count, (MPI_Request *)array_of_requests, flag, array_of_statuses, __func__);
}
MPI_ALIAS(MPI_Request_get_status_all);
