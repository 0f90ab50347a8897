/* A large message from or into memory that is not all there fails in the calls of both ranks, and the job
 * goes on. The hole is in either half, since the sender may copy the second. */
#include "tests/endpoints/copying.h"

#include <sys/mman.h>

enum { COPIED_ALONE = 65400, COPIED_TOGETHER = 4 << 20 };

static void test_hole(int faulty_rank, int size, int offset, bool blocking)
{
    const long page = sysconf(_SC_PAGESIZE);
    char *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(data != MAP_FAILED);
    if (world_rank == faulty_rank) /* unlike a page that is unmapped, this one cannot be mapped by another */
        CHECK_EQUAL(mprotect(data + offset / page * page, page, PROT_NONE), 0);
    MPI_Request request;
    int code;
    if (world_rank == 0)
        code = blocking ? MPI_Send(data, size, MPI_BYTE, 1, 0, MPI_COMM_WORLD)
                        : MPI_Isend(data, size, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
    else
        code = blocking ? MPI_Recv(data, size, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
                        : MPI_Irecv(data, size, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
    if (!blocking) {
        CHECK_EQUAL(code, MPI_SUCCESS);
        code = MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    CHECK_ERROR(code, MPI_ERR_BUFFER, "cannot be copied");
    munmap(data, size);
    check_transfer(0, size);
}

int main(void)
{
    const bool allowed = start_copying();
    for (int variant = 0; allowed && variant < 16; variant++) {
        const int size = variant & 1 ? COPIED_TOGETHER : COPIED_ALONE;
        test_hole(variant >> 1 & 1, size, variant & 4 ? size - 1 : 0, variant & 8);
    }
    test_finish();
    return allowed ? 0 : TEST_SKIPPED;
}
