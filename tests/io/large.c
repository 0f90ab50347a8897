/* Counts and offsets past 32 bits. The kernel moves less than 2 GiB in one call. */
#include "tests/io/files.h"

static void one_call_moves_more_than_2_gib(void)
{
    const MPI_Count size = (1LL << 31) + 5;
    char *data = test_alloc(size);
    MPI_Status status;
    MPI_File file;
    OK(MPI_File_open(MPI_COMM_SELF, "/dev/null", MPI_MODE_WRONLY, MPI_INFO_NULL, &file));
    OK(MPI_File_write_c(file, data, size, MPI_BYTE, &status));
    CHECK_EQUAL(count_of(&status, MPI_BYTE), size);
    CHECK_EQUAL(position_of(file), size);
    OK(MPI_File_close(&file));
    free(data);
}

static void two_phases_work_far_into_a_file(void)
{
    const MPI_Offset far = 1LL << 32;
    const int values[] = {world_rank, world_size + world_rank};
    int back[2];
    MPI_File file = open_world("large", SCRATCH);
    set_cyclic_view(file, MPI_INT, "native");
    OK(MPI_File_write_at_all(file, far, values, 2, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_set_view(file, far * world_size * (MPI_Offset)sizeof(int), MPI_INT, MPI_INT, "native",
                         MPI_INFO_NULL));
    OK(MPI_File_read_at_all(file, world_rank, back, 2, MPI_INT, MPI_STATUS_IGNORE));
    CHECK(back[0] == world_rank && back[1] == world_rank + 1);
    OK(MPI_File_close(&file));
}

int main(void)
{
    files_start(MPI_THREAD_SINGLE);
    one_call_moves_more_than_2_gib();
    two_phases_work_far_into_a_file();
    return files_finish();
}
