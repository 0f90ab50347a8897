/* Address space and file size follow use, so a job runs under the limits that batch systems set. A burst that
 * is larger than a file may be still arrives. */
#include "locks/sanitizer.h"
#include "tests/endpoints/mappings.h"
#include "tests/p2p/pattern.h"

#include <sys/resource.h>

enum { ADDRESS_BYTES = 256 << 20, FILE_BYTES = 4 << 20, IDLE_BYTES_A_RANK = 2 << 20 };
enum { SIZE = 16384, MESSAGES = 4 * FILE_BYTES / SIZE };

static void limit(int resource, rlim_t bytes)
{
    CHECK_EQUAL(setrlimit(resource, &(struct rlimit){bytes, bytes}), 0);
}

/* The sanitizers reserve terabytes for themselves. */
static void limit_address_space(void)
{
#if !defined(STRAND_THREAD_SANITIZER) && !defined(STRAND_ADDRESS_SANITIZER)
    limit(RLIMIT_AS, ADDRESS_BYTES);
#endif
}

static void greet_everyone(void)
{
    for (int rank = 0; rank < world_size; rank++)
        MPI_Sendrecv(NULL, 0, MPI_BYTE, rank, 0, NULL, 0, MPI_BYTE, rank, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
}

/* The receiver stays outside MPI for a while, so that the payloads pile up at the sender. */
static void burst(void)
{
    static MPI_Request requests[MESSAGES];
    const bool sending = world_rank % 2 == 0;
    unsigned char *data = sending ? pattern_new(world_rank, SIZE) : test_alloc(SIZE);
    if (!sending)
        usleep(300000);
    for (int i = 0; i < MESSAGES; i++) {
        if (sending) {
            MPI_Isend(data, SIZE, MPI_BYTE, world_rank + 1, 1, MPI_COMM_WORLD, &requests[i]);
        } else {
            data[SIZE - 1]++;
            MPI_Recv(data, SIZE, MPI_BYTE, world_rank - 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            CHECK_EQUAL(data[SIZE - 1], pattern_byte(world_rank - 1, SIZE - 1));
        }
    }
    if (sending)
        MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
    free(data);
}

int main(void)
{
    limit_address_space();
    limit(RLIMIT_FSIZE, FILE_BYTES);
    test_start(MPI_THREAD_MULTIPLE);
    greet_everyone();
    const Mappings idle = mappings_read();
    CHECK(idle.files >= world_size);
    CHECK(idle.bytes <= (size_t)world_size * IDLE_BYTES_A_RANK);
    MPI_Barrier(MPI_COMM_WORLD);
    burst();
    CHECK(mappings_read().bytes <= idle.bytes + 2 * (size_t)FILE_BYTES);
    return test_finish();
}
