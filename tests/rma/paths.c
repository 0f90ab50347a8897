/* Each way really runs where it should, and a target trusts no offset that arrives in a packet. */
#include "tests/rma/windows.h"

#include "src/rma/gate.h"
#include "src/rma/stream.h"

enum { MEMORY = 1 << 16, BURST = 64 };

static char data[MEMORY];

typedef struct {
    uint64_t steps, batches, copies, counted, reported, atomics;
} Counts;

/* Since the last call, which was on the same window or is to be ignored. */
static Counts counts_since(const Window *window)
{
    static Counts last;
    const StreamCounts packets = stream_counts(window_from(window->win));
    const NetRmaCounts native = net_rma_counts();
    const Counts before = last;
    last = (Counts){packets.steps,  packets.batches, packets.copies,
                    native.counted, native.reported, native.atomics};
    return (Counts){last.steps - before.steps,       last.batches - before.batches,
                    last.copies - before.copies,     last.counted - before.counted,
                    last.reported - before.reported, last.atomics - before.atomics};
}

static void lock_burst_and_unlock(const Window *window, bool by_packets)
{
    counts_since(window);
    for (int i = 0; i < 3; i++) {
        MPI_Win_lock_all(0, window->win);
        MPI_Win_unlock_all(window->win);
    }
    CHECK_EQUAL(counts_since(window).batches, 0);
    CHECK_EQUAL(gate_requests(window_from(window->win)), by_packets);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window->win);
    MPI_Win_unlock(1, window->win);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window->win);
    for (int i = 0; i < BURST; i++)
        MPI_Put(data, 8, MPI_BYTE, 1, window->starts[1] + 8 * i, 8, MPI_BYTE, window->win);
    MPI_Win_unlock(1, window->win);
    const Counts counts = counts_since(window);
    const bool by_copies = !by_packets && !window_from(window->win)->mapped;
    const uint64_t alone = by_copies && counts.steps < BURST; /* the first may not be known for a burst */
    CHECK_EQUAL(counts.steps + alone, by_packets || by_copies ? BURST : 0);
    CHECK_EQUAL(counts.copies, by_copies);
    CHECK_EQUAL(counts.batches, by_packets);
    CHECK_EQUAL(gate_requests(window_from(window->win)), 2 * by_packets);
}

static void short_runs(const Window *window, bool by_packets)
{
    MPI_Datatype column;
    MPI_Type_vector(100, 1, 2, MPI_INT, &column);
    MPI_Type_commit(&column);
    MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window->win);
    MPI_Put(data, 100, MPI_INT, 1, window->starts[1], 1, column, window->win);
    MPI_Win_unlock(1, window->win);
    CHECK_EQUAL(counts_since(window).steps, by_packets ? 3 : 0); /* the opening, the type and the data */
    MPI_Type_free(&column);
}

static void large_transfers(const Window *window, bool has_counters)
{
    MPI_Request request;
    MPI_Win_lock_all(0, window->win);
    memset(data, 3, MEMORY);
    MPI_Put(data, MEMORY, MPI_BYTE, 1, 0, MEMORY, MPI_BYTE, window->win);
    MPI_Win_flush(1, window->win);
    Counts counts = counts_since(window);
    CHECK_EQUAL(counts.steps, 1); /* for the key */
    CHECK_EQUAL(counts.counted + counts.reported, 1);
    CHECK(counts.counted || !has_counters);

    memset(data, 0, MEMORY);
    MPI_Rget(data, MEMORY, MPI_BYTE, 1, 0, MEMORY, MPI_BYTE, window->win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    counts = counts_since(window);
    CHECK(counts.steps == 0 && counts.counted == 0 && counts.reported == 1);
    CHECK(data[0] == 3 && data[MEMORY - 1] == 3);
    MPI_Win_unlock_all(window->win);
}

static void fetch_and_add(const Window *window, bool native)
{
    int64_t old[2];
    MPI_Win_lock_all(MPI_MODE_NOCHECK, window->win);
    MPI_Fetch_and_op(&(int64_t){5}, &old[0], MPI_INT64_T, 1, 1024, MPI_SUM, window->win);
    MPI_Win_flush(1, window->win);
    counts_since(window);
    MPI_Fetch_and_op(&(int64_t){5}, &old[1], MPI_INT64_T, 1, 1024, MPI_SUM, window->win);
    MPI_Win_unlock_all(window->win);
    const Counts counts = counts_since(window);
    CHECK_EQUAL(counts.atomics, native);
    CHECK_EQUAL(counts.steps, !native);
    CHECK_EQUAL(old[1], old[0] + 5);
}

/* Steps that an origin's own checks would never let out. */
static void send_steps_out_of_range(const Window *window)
{
    const Buffer buffer = buffer_of_bytes(memset(data, 9, 16), 16);
    const int64_t places[] = {MEMORY - 8, -8, INT64_MAX - 8};
    MPI_Win_set_errhandler(window->win, MPI_ERRORS_RETURN);
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window->win);
        Stream *stream = stream_home(target_get(window_from(window->win), 1));
        stream_add(stream, (Step){.kind = STEP_PUT, .size = 16, .place = places[i]}, &buffer, 0, NULL);
        CHECK_ERROR(MPI_Win_unlock(1, window->win), MPI_ERR_RMA_RANGE, "16 bytes");
    }
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    const char *provider = getenv("FI_PROVIDER");
    const bool remote = getenv("STRAND_TRANSPORT"), sockets = provider && !strcmp(provider, "sockets");
    for (Kind kind = 0; kind < KINDS; kind++) {
        Window window = window_open(kind, MEMORY);
        const bool on_node = window_from(window.win)->on_node;
        CHECK(remote || kind == DYNAMIC ? !on_node
                                        : on_node || kind == CREATED || kind == ALLOCATED_PRIVATELY);
        if (world_rank == 0) {
            lock_burst_and_unlock(&window, !on_node);
            short_runs(&window, remote || !window_from(window.win)->mapped);
        }
        if (world_rank == 0 && remote && kind == CREATED)
            large_transfers(&window, provider && !strstr("cxi verbs", provider)); /* those register puts */
        if (world_rank == 0 && remote && (kind == ALLOCATED || kind == ALLOCATED_FINE)) {
            CHECK(!sockets || net_atomic_works(NET_INT64, NET_SUM));
            fetch_and_add(&window, kind == ALLOCATED_FINE && net_atomic_works(NET_INT64, NET_SUM));
        }
        if (world_rank == 0 && remote && kind == ALLOCATED)
            send_steps_out_of_range(&window);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Win_sync(window.win);
        CHECK(kind != ALLOCATED || !memchr(window.memory, 9, MEMORY));
        window_close(&window);
    }
    return test_finish();
}
