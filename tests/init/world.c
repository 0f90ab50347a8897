/* The world model at the thread level that the argument names: its stages, its queries and MPI_Alloc_mem. */
#include "tests/support/test.h"

static int level;

static void check_stage(bool initialized, bool finalized)
{
    int flag, version, subversion, length;
    char text[MPI_MAX_LIBRARY_VERSION_STRING];
    MPI_Initialized(&flag);
    CHECK_EQUAL(flag, initialized);
    MPI_Finalized(&flag);
    CHECK_EQUAL(flag, finalized);
    MPI_Get_version(&version, &subversion);
    CHECK(version == MPI_VERSION && subversion == MPI_SUBVERSION);
    MPI_Get_library_version(text, &length);
    CHECK(strncmp(text, "Strand ", 7) == 0 && length == (int)strlen(text));
}

static void check_thread(bool main_thread)
{
    int flag, provided;
    MPI_Is_thread_main(&flag);
    MPI_Query_thread(&provided);
    CHECK_EQUAL(flag, main_thread);
    CHECK_EQUAL(provided, level);
}

static void in_another_thread(int thread)
{
    int sum = 1;
    check_thread(false);
    if (level >= MPI_THREAD_SERIALIZED) {
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        CHECK_EQUAL(sum + thread, world_size);
    }
}

static void test_queries(void)
{
    char name[MPI_MAX_PROCESSOR_NAME], host[MPI_MAX_PROCESSOR_NAME];
    int length;
    MPI_Get_processor_name(name, &length);
    gethostname(host, sizeof host);
    CHECK(strcmp(name, host) == 0 && length == (int)strlen(host));
    const double before = MPI_Wtime();
    usleep(2000);
    CHECK(MPI_Wtime() - before > 0.0019);
    CHECK(MPI_Wtick() > 0 && MPI_Wtick() < 0.1);
}

static void test_memory(void)
{
    MPI_Info info;
    char *plain, *aligned, *empty;
    test_return_errors();
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_minimum_memory_alignment", " 65536\n");
    CHECK_EQUAL(MPI_Alloc_mem(100, MPI_INFO_NULL, &plain), MPI_SUCCESS);
    CHECK_EQUAL(MPI_Alloc_mem(100, info, &aligned), MPI_SUCCESS);
    CHECK_EQUAL(MPI_Alloc_mem(0, MPI_INFO_NULL, &empty), MPI_SUCCESS);
    CHECK((uintptr_t)plain % 64 == 0 && (uintptr_t)aligned % 65536 == 0);
    memset(plain, world_rank, 100);
    MPI_Sendrecv(plain, 100, MPI_CHAR, !world_rank, 0, aligned, 100, MPI_CHAR, !world_rank, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    CHECK_EQUAL(aligned[99], !world_rank);

    CHECK_ERROR(MPI_Alloc_mem(-1, MPI_INFO_NULL, &empty), MPI_ERR_SIZE, "size is -1");
    CHECK_ERROR(MPI_Alloc_mem(INTPTR_MAX, MPI_INFO_NULL, &empty), MPI_ERR_NO_MEM, "no memory");
    MPI_Info_set(info, "mpi_minimum_memory_alignment", "48");
    CHECK_ERROR(MPI_Alloc_mem(1, info, &empty), MPI_ERR_INFO_VALUE, "not a power of two");
    MPI_Info_free(&info);
    CHECK_ERROR(MPI_Free_mem(plain + 1), MPI_ERR_BASE, "not from MPI_Alloc_mem");
    CHECK_EQUAL(MPI_Free_mem(plain), MPI_SUCCESS);
    CHECK_EQUAL(MPI_Free_mem(aligned), MPI_SUCCESS);
    CHECK_EQUAL(MPI_Free_mem(empty), MPI_SUCCESS);
    CHECK_ERROR(MPI_Free_mem(plain), MPI_ERR_BASE, "not from MPI_Alloc_mem");
}

int main(int argc, char **argv)
{
    CHECK_EQUAL(argc, 2);
    level = strcmp(argv[1], "single") == 0       ? MPI_THREAD_SINGLE
            : strcmp(argv[1], "funneled") == 0   ? MPI_THREAD_FUNNELED
            : strcmp(argv[1], "serialized") == 0 ? MPI_THREAD_SERIALIZED
                                                 : MPI_THREAD_MULTIPLE;
    check_stage(false, false);
    test_start(level);
    CHECK_EQUAL(world_size, 2);
    check_stage(true, false);
    check_thread(true);
    if (level != MPI_THREAD_SINGLE)
        test_threads(1, in_another_thread);
    test_queries();
    test_memory();
    test_finish();
    check_stage(true, true);
    return 0;
}
