/* A loop on one-sided calls that never have to wait still moves a nonblocking collective on, and a message.
 */
#include "tests/rma/windows.h"

#include <time.h>

enum { MEMORY = 64, LONG_MESSAGE = 1 << 16, HANG_SECONDS = 30 };

typedef enum {
    SYNC,
    FLUSH,
    FLUSH_LOCAL,
    FLUSH_ALL,
    FLUSH_LOCAL_ALL,
    GET_WORD,
    GET,
    FETCH_AND_OP,
    COMPARE_AND_SWAP,
    GET_ACCUMULATE,
    REQUESTED_GET,
    REQUESTED_PUT,
    REQUESTED_ACCUMULATE,
    LOCK_SHARED, /* these open their own epochs */
    LOCK_EXCLUSIVE,
    LOCK_ALL,
    FENCE,
    START,
    CALLS
} Call;

static Window window;
static MPI_Win solitary; /* of one rank, which can repeat a collective call alone */

/* All are on rank 0's own memory, which takes no packet on any path. */
static void make_call(Call call)
{
    const MPI_Win win = window.win;
    const MPI_Aint at = window.starts[0];
    static int64_t zero, old[2]; /* an operation may use them until the epoch ends */
    MPI_Request request = MPI_REQUEST_NULL;
    switch (call) {
    case SYNC:
        MPI_Win_sync(win);
        break;
    case FLUSH:
    case FLUSH_LOCAL:
        (call == FLUSH ? MPI_Win_flush : MPI_Win_flush_local)(0, win);
        break;
    case FLUSH_ALL:
    case FLUSH_LOCAL_ALL:
        (call == FLUSH_ALL ? MPI_Win_flush_all : MPI_Win_flush_local_all)(win);
        break;
    case GET_WORD:
    case GET:
        MPI_Get(old, 1 + (call == GET), MPI_INT64_T, 0, at, 1 + (call == GET), MPI_INT64_T, win);
        break;
    case FETCH_AND_OP:
        MPI_Fetch_and_op(NULL, old, MPI_INT64_T, 0, at, MPI_NO_OP, win);
        break;
    case COMPARE_AND_SWAP:
        MPI_Compare_and_swap(&zero, &zero, old, MPI_INT64_T, 0, at, win);
        break;
    case GET_ACCUMULATE:
        MPI_Get_accumulate(NULL, 0, MPI_INT64_T, old, 2, MPI_INT64_T, 0, at, 2, MPI_INT64_T, MPI_NO_OP, win);
        break;
    case REQUESTED_GET:
        MPI_Rget(old, 1, MPI_INT64_T, 0, at, 1, MPI_INT64_T, win, &request);
        break;
    case REQUESTED_PUT:
        MPI_Rput(&zero, 1, MPI_INT64_T, 0, at, 1, MPI_INT64_T, win, &request);
        break;
    case REQUESTED_ACCUMULATE:
        MPI_Raccumulate(&zero, 1, MPI_INT64_T, 0, at, 1, MPI_INT64_T, MPI_SUM, win, &request);
        break;
    case LOCK_SHARED:
    case LOCK_EXCLUSIVE:
        MPI_Win_lock(call == LOCK_SHARED ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, 0, MPI_MODE_NOCHECK, win);
        MPI_Win_unlock(0, win);
        break;
    case LOCK_ALL:
        MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
        MPI_Win_unlock_all(win);
        break;
    case FENCE:
        MPI_Win_fence(0, solitary);
        break;
    default:
        MPI_Win_start(MPI_GROUP_EMPTY, 0, win);
        MPI_Win_complete(win);
    }
    if (request != MPI_REQUEST_NULL)
        MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static _Atomic bool reduced;

static void note_reduction(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)in, (void)inout, (void)count, (void)type;
    reduced = true;
}

/* Only a program's thread may call a user's operation, so the helper thread cannot end the loop. Rank 1 joins
 * the reduction once rank 0 has taken its message. */
static void loop_until_reduced(Call call, MPI_Op op)
{
    static char message[LONG_MESSAGE];
    int value = 0, result;
    MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    reduced = false;
    if (world_rank == 1)
        MPI_Ssend(message, LONG_MESSAGE, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    MPI_Ireduce(&value, &result, 1, MPI_INT, op, 0, MPI_COMM_WORLD, &requests[0]);
    if (world_rank == 0) {
        MPI_Irecv(message, LONG_MESSAGE, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &requests[1]);
        if (call < LOCK_SHARED)
            MPI_Win_lock(MPI_LOCK_SHARED, 0, MPI_MODE_NOCHECK, window.win);
        for (const time_t end = time(NULL) + HANG_SECONDS; !reduced && time(NULL) < end;)
            make_call(call);
        CHECK_EQUAL(reduced ? CALLS : call, CALLS);
        if (call < LOCK_SHARED)
            MPI_Win_unlock(0, window.win);
    }
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    CHECK_EQUAL(world_size, 2);
    MPI_Op op;
    MPI_Op_create(note_reduction, 1, &op);
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_SELF, &solitary);
    static const Kind kinds[] = {ALLOCATED, CREATED, DYNAMIC};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        window = window_open(kinds[i], MEMORY);
        for (Call call = 0; call < CALLS; call++)
            loop_until_reduced(call, op);
        window_close(&window);
    }
    MPI_Win_free(&solitary);
    MPI_Op_free(&op);
    return test_finish();
}
