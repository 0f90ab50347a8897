/* Shared memory that one size or one endpoint has used serves another, and goes back to the kernel once it is
 * idle. STRAND_SHM_BYTES holds one burst, but not two. */
#include "endpoints/base/settings.h"
#include "endpoints/transport/shm/arena.h"
#include "endpoints/transport/shm/chunk.h"
#include "tests/p2p/pattern.h"

#include <signal.h>
#include <sys/stat.h>

enum { BURST_BYTES = 10 << 20, IDLE_BYTES = 2 << 20, SIZE_LEAST = 2048, SIZE_MOST = 32768, THREADS = 3 };
enum { TAG_DATA, TAG_STEP };

static sigset_t resume;
static int receiver;
static pthread_barrier_t turn;

static struct stat blocks_file(void)
{
    struct stat status;
    CHECK_EQUAL(fstat(arena_self.blocks.kept, &status), 0);
    return status;
}

static long long resident_bytes(void)
{
    return (long long)blocks_file().st_blocks * 512;
}

/* The receiver is outside MPI, so a send completes only if there is memory for its payload. */
static void send_burst(int size)
{
    unsigned char *data = pattern_new(size, size);
    usleep(20000); /* the library searches other endpoints' memory at most every 10 ms */
    for (int i = 0, done; i < BURST_BYTES / size; i++) {
        MPI_Request request;
        MPI_Isend(data, size, MPI_BYTE, 1, TAG_DATA, MPI_COMM_WORLD, &request);
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        CHECK(done);
    }
    CHECK(resident_bytes() >= BURST_BYTES);
    CHECK(blocks_file().st_size <= setting_shm_bytes + (endpoint_count - 1L) * CHUNK_BYTES);
    kill(receiver, SIGUSR1);
    MPI_Recv(NULL, 0, MPI_BYTE, 1, TAG_STEP, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    free(data);
}

static void receive_burst(int size)
{
    unsigned char *data = test_alloc(size);
    sigwait(&resume, &(int){0});
    for (int i = 0; i < BURST_BYTES / size; i++) {
        data[size - 1]++;
        MPI_Recv(data, size, MPI_BYTE, 0, TAG_DATA, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(data[size - 1], pattern_byte(size, size - 1));
    }
    MPI_Send(NULL, 0, MPI_BYTE, 0, TAG_STEP, MPI_COMM_WORLD);
    free(data);
}

/* They all stay alive, so each has another endpoint. */
static void send_in_turn(int thread)
{
    for (int i = 0; i < THREADS; i++) {
        if (i == thread)
            send_burst(SIZE_MOST);
        pthread_barrier_wait(&turn);
    }
}

static void sleep_until_memory_is_back(int thread)
{
    if (thread == 0) {
        MPI_Recv(NULL, 0, MPI_BYTE, 1, TAG_STEP, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        return;
    }
    for (int looks = 0; resident_bytes() > IDLE_BYTES; looks++) {
        CHECK(looks < 2000);
        usleep(10000);
    }
    kill(receiver, SIGUSR1);
}

int main(void)
{
    sigemptyset(&resume);
    sigaddset(&resume, SIGUSR1);
    sigprocmask(SIG_BLOCK, &resume, NULL);
    test_start(MPI_THREAD_MULTIPLE);
    CHECK(setting_shm_bytes < 2 * BURST_BYTES);
    receiver = getpid();
    if (world_rank == 0)
        MPI_Recv(&receiver, 1, MPI_INT, 1, TAG_STEP, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else
        MPI_Send(&receiver, 1, MPI_INT, 0, TAG_STEP, MPI_COMM_WORLD);
    for (int size = SIZE_LEAST; size <= SIZE_MOST; size *= 2)
        (world_rank == 0 ? send_burst : receive_burst)(size);
    if (world_rank == 0) {
        pthread_barrier_init(&turn, NULL, THREADS);
        test_threads(THREADS, send_in_turn);
        test_threads(2, sleep_until_memory_is_back);
        send_burst(SIZE_LEAST);
    } else {
        for (int i = 0; i < THREADS; i++)
            receive_burst(SIZE_MOST);
        sigwait(&resume, &(int){0});
        MPI_Send(NULL, 0, MPI_BYTE, 0, TAG_STEP, MPI_COMM_WORLD);
        receive_burst(SIZE_LEAST);
    }
    return test_finish();
}
