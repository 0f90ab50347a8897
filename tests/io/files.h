/* What the tests of files share. Each runs in a folder of its own, which has to be empty at the end. */
#pragma once

#include "tests/support/test.h"

#include <fcntl.h>

#define OK(call) CHECK_EQUAL(call, MPI_SUCCESS)

enum { SCRATCH = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE };

static char folder[] = "io-test-XXXXXX";

static inline void files_start(int thread_level)
{
    test_start(thread_level);
    CHECK(world_rank != 0 || mkdtemp(folder));
    MPI_Bcast(folder, sizeof folder, MPI_CHAR, 0, MPI_COMM_WORLD);
    CHECK(chdir(folder) == 0);
}

static inline int files_finish(void)
{
    CHECK(chdir("..") == 0);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(world_rank != 0 || rmdir(folder) == 0);
    return test_finish();
}

static inline MPI_File open_world(const char *name, int amode)
{
    MPI_File file;
    OK(MPI_File_open(MPI_COMM_WORLD, name, amode, MPI_INFO_NULL, &file));
    return file;
}

static inline void set_hint(MPI_File file, const char *key, const char *value)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    OK(MPI_File_set_info(file, info));
    MPI_Info_free(&info);
}

/* Sets a view and frees its filetype. */
static inline void set_view(MPI_File file, MPI_Offset disp, MPI_Datatype etype, MPI_Datatype filetype,
                            const char *datarep)
{
    MPI_Type_commit(&filetype);
    OK(MPI_File_set_view(file, disp, etype, filetype, datarep, MPI_INFO_NULL));
    MPI_Type_free(&filetype);
}

/* The ranks take the file's elements in turn. */
static inline void set_cyclic_view(MPI_File file, MPI_Datatype etype, const char *datarep)
{
    MPI_Datatype filetype;
    MPI_Type_create_subarray(1, &world_size, (int[]){1}, &world_rank, MPI_ORDER_C, etype, &filetype);
    set_view(file, 0, etype, filetype, datarep);
}

static inline MPI_Count count_of(const MPI_Status *status, MPI_Datatype type)
{
    MPI_Count count;
    MPI_Get_count_c(status, type, &count);
    return count;
}

static inline MPI_Offset size_of(MPI_File file)
{
    MPI_Offset size;
    OK(MPI_File_get_size(file, &size));
    return size;
}

static inline MPI_Offset position_of(MPI_File file)
{
    MPI_Offset position;
    OK(MPI_File_get_position(file, &position));
    return position;
}

static inline MPI_Offset shared_position_of(MPI_File file)
{
    MPI_Offset position;
    OK(MPI_File_get_position_shared(file, &position));
    return position;
}

/* Collective: reads a file without MPI, between what all ranks did before and do afterwards. */
static inline long read_raw(const char *name, void *data, size_t size)
{
    MPI_Barrier(MPI_COMM_WORLD);
    const int descriptor = open(name, O_RDONLY);
    CHECK(descriptor >= 0);
    const long got = read(descriptor, data, size);
    close(descriptor);
    MPI_Barrier(MPI_COMM_WORLD);
    return got;
}
