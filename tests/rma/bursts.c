/* A burst of operations takes bounded memory, gives it back, and waits for no timer. */
#include "tests/rma/windows.h"

#include "endpoints/transport/net/service.h"
#include "src/rma/window.h"

enum { MEMORY = 1 << 14, SLACK_BYTES = 1 << 20 };

static Window window;
static char data[MEMORY];
static int target_pid;

static void small_gets_leave_nothing(void)
{
    enum { GETS = 40000 };
    const long before = heap_in_use();
    for (int i = 0; i < GETS; i++)
        MPI_Get(&data[i % MEMORY], 1, MPI_CHAR, 1, window.starts[1], 1, MPI_CHAR, window.win);
    MPI_Win_flush(1, window.win);
    CHECK(heap_in_use() - before < SLACK_BYTES);
}

/* Each get keeps its origin's type until it is answered, and the window of those in flight is short. */
static void freed_types_go_before_the_flush(void)
{
    enum { GETS = 10000, RUN = 2000 };
    memset(data, 0, MEMORY);
    const long before = heap_in_use();
    for (int i = 0; i < GETS; i++) {
        MPI_Datatype type;
        MPI_Type_vector(2, RUN, RUN + 1, MPI_CHAR, &type);
        MPI_Type_commit(&type);
        MPI_Get(data, 1, type, 1, window.starts[1], 2 * RUN, MPI_CHAR, window.win);
        MPI_Type_free(&type);
    }
    CHECK(heap_in_use() - before < 2 * SLACK_BYTES);
    MPI_Win_flush(1, window.win);
    CHECK(data[2 * RUN] == 1);
}

static void only_a_refused_fetch_keeps_the_window(MPI_Request *refused)
{
    const Object *object = &window_from(window.win)->object;
    MPI_Request request;
    MPI_Rget(data, 1, MPI_CHAR, 1, window.starts[1], 1, MPI_CHAR, window.win, &request);
    CHECK_EQUAL(object->references, 1);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Win_set_errhandler(window.win, MPI_ERRORS_RETURN);
    MPI_Rget(data, 1, MPI_CHAR, 1, window.starts[1] + MEMORY, 1, MPI_CHAR, window.win, refused);
    CHECK_ERROR(MPI_Win_flush(1, window.win), MPI_ERR_RMA_RANGE, "outside");
}

enum { NATIVE_PUTS = 2000 };
static _Atomic int puts_started;

static void put_natively(void)
{
    MPI_Put(data, MEMORY, MPI_CHAR, 1, 0, MEMORY, MPI_CHAR, window.win);
}

static void put_to_a_stopped_target(int thread)
{
    for (; thread == 0 && puts_started < NATIVE_PUTS; puts_started++)
        put_natively();
    if (thread == 0)
        return;
    for (int before = 0; !before || puts_started != before; usleep(50000))
        before = puts_started;
    const int started = puts_started;
    CHECK(!kill(target_pid, SIGCONT));
    CHECK(started < NATIVE_PUTS);
}

/* Serving a peer's writes completes nothing, so a helper thread that only ticked would serve a few a tick. */
static void native_puts_are_watched_and_held_back(void)
{
    put_natively();
    MPI_Win_flush(1, window.win);
    stop_process(target_pid);
    put_natively();
    bool watched = net_abilities()->lacks_descriptor, soon;
    for (int i = 0; i < 1000 && !watched; i++) {
        MPI_Win_sync(window.win);
        watched = net_prepare_sleep(0, &soon) >= 0;
    }
    test_threads(2, put_to_a_stopped_target);
    CHECK(watched);
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    CHECK_EQUAL(world_size, 2);
    target_pid = getpid();
    MPI_Bcast(&target_pid, 1, MPI_INT, 1, MPI_COMM_WORLD);

    MPI_Request refused = MPI_REQUEST_NULL;
    window = window_open(DYNAMIC, MEMORY);
    memset(window.memory, 1, MEMORY);
    MPI_Win_lock_all(0, window.win);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 0) {
        small_gets_leave_nothing();
        freed_types_go_before_the_flush();
        only_a_refused_fetch_keeps_the_window(&refused);
    }
    MPI_Win_unlock_all(window.win);
    window_close(&window);
    if (world_rank == 0)
        CHECK_ERROR(MPI_Wait(&refused, MPI_STATUS_IGNORE), MPI_ERR_RMA_RANGE, "outside");

    window = window_open(CREATED, MEMORY);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, window.win);
    if (world_rank == 0 && getenv("STRAND_TRANSPORT"))
        native_puts_are_watched_and_held_back();
    MPI_Win_unlock_all(window.win);
    window_close(&window);
    return test_finish();
}
