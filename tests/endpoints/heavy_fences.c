/* A membarrier call interrupts every running thread, so sleepers share them: at most one in 10 ms however
 * many threads keep falling asleep, and none for those that stay asleep beside a busy one. Sweeps
 * make at most one a second. Among many ranks, each makes fewer: one in as many milliseconds as there are
 * ranks. */
#include "tests/endpoints/inside.h"

enum { RECEIVERS = 8, TAG_BUSY = RECEIVERS, WAKINGS = 60, BUSY_MESSAGES = 100, VISITS = 150 };

static const double FENCE_SECONDS = 0.01, RANK_FENCE_SECONDS = 0.001, WINDOW_SECONDS = 0.2,
                    SWEEP_FENCE_SECONDS = 1;

static _Atomic int visits;

static void receive_until_told(int thread)
{
    for (int more = 1; more;)
        MPI_Recv(&more, 1, MPI_INT, 0, thread, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void wake_receivers(int more)
{
    for (int thread = 0; thread < RECEIVERS; thread++) {
        MPI_Send(&more, 1, MPI_INT, 0, thread, MPI_COMM_WORLD);
        usleep(500);
    }
}

/* Load can only make the bound looser. */
static void test_woken_often(void)
{
    const double start = MPI_Wtime();
    const uint64_t before = heavy_fences.begun;
    for (int i = 0; i < WAKINGS; i++) {
        wake_receivers(1);
        usleep(2000);
    }
    const uint64_t fences = heavy_fences.begun - before;
    CHECK(fences > 0);
    CHECK(fences <= 2 + (MPI_Wtime() - start) / FENCE_SECONDS);
    CHECK(fences <= 2 + (MPI_Wtime() - start) / (world_size * RANK_FENCE_SECONDS));
}

static uint64_t fences_while_busy(void)
{
    const uint64_t before = heavy_fences.begun;
    for (const double start = MPI_Wtime(); MPI_Wtime() < start + WINDOW_SECONDS;)
        for (int i = 0; i < BUSY_MESSAGES; i++)
            MPI_Sendrecv(NULL, 0, MPI_BYTE, 0, TAG_BUSY, NULL, 0, MPI_BYTE, 0, TAG_BUSY, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
    return heavy_fences.begun - before;
}

/* The receivers need a few to settle, and the fallback waiter one whenever the busy thread has lost its core.
 */
static void test_idle_beside_busy(void)
{
    for (int windows = 0; fences_while_busy() > 2; windows++)
        CHECK(windows < 25);
}

static void play(int thread)
{
    if (thread < RECEIVERS) {
        receive_until_told(thread);
        return;
    }
    test_woken_often();
    if (world_size == 1)
        test_idle_beside_busy();
    wake_receivers(0);
}

/* Neither thread sleeps in MPI. Each message rings a doorbell that the other's sweeps have armed. */
static void probe_or_visit(int thread)
{
    while (thread == 0 && visits < VISITS) {
        MPI_Iprobe(0, 0, MPI_COMM_WORLD, &(int){0}, MPI_STATUS_IGNORE);
        usleep(100);
    }
    for (; thread == 1 && visits < VISITS; visits++) {
        MPI_Request request;
        MPI_Isendrecv(NULL, 0, MPI_BYTE, 0, 0, NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF, &request);
        for (int done = 0; !done;)
            MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        usleep(2000);
    }
}

static void test_sweeps(void)
{
    const double start = MPI_Wtime();
    const uint64_t before = heavy_fences.begun;
    test_threads(2, probe_or_visit);
    CHECK(heavy_fences.begun - before <= 3 + (MPI_Wtime() - start) / SWEEP_FENCE_SECONDS);
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    const bool has_membarrier = park_asymmetric;
    if (has_membarrier && world_size == 1)
        test_sweeps();
    if (has_membarrier && world_rank == 0)
        test_threads(RECEIVERS + 1, play);
    test_finish();
    return has_membarrier ? 0 : TEST_SKIPPED;
}
