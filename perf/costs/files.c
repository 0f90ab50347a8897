/* Crowds of open files and of their requests. The files are in the working directory, and go when closed. */
#include "perf/costs/costs.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The operations use `file`. Rank r starts its collectives on lanes[r], where they stay pending until the
 * peer joins them. */
static MPI_File file, lanes[2];
static MPI_Request *joined;
static int joined_count, job;

static MPI_File open_new(void)
{
    static int serial;
    char name[64];
    MPI_File opened;
    snprintf(name, sizeof name, "costs.%d.%d", job, serial++);
    MPI_File_open(main_comm, name, MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL,
                  &opened);
    return opened;
}

static void open_files(int count)
{
    job = getpid();
    MPI_Bcast(&job, 1, MPI_INT, 0, main_comm);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    file = open_new();
    for (int i = 0; i < 2; i++)
        lanes[i] = open_new();
    joined = allocate((size_t)count, sizeof *joined);
    joined_count = 0;
}

static void close_files(void)
{
    MPI_Waitall(joined_count, joined, MPI_STATUSES_IGNORE);
    free(joined);
    for (int i = 0; i < 2; i++)
        MPI_File_close(&lanes[i]);
    MPI_File_close(&file);
}

static void write_independently(void)
{
    MPI_File_write_at(file, own_rank * (MPI_Offset)sizeof(int), &own_rank, 1, MPI_INT, MPI_STATUS_IGNORE);
}

static void write_collectively(void)
{
    MPI_File_write_at_all(file, own_rank * (MPI_Offset)sizeof(int), &own_rank, 1, MPI_INT, MPI_STATUS_IGNORE);
}

static void read_shared_pointer(void)
{
    MPI_Offset position;
    MPI_File_get_position_shared(file, &position);
}

static const Operation operations[] = {{"write-at", write_independently},
                                       {"write-at-all", write_collectively},
                                       {"shared-pointer", read_shared_pointer},
                                       {0}};

static void add_file(Member *member)
{
    member->file = open_new();
}

static void close_file(Member *member)
{
    MPI_File_close(&member->file);
}

/* Each rank has its own place for each member, past those of the operations. */
static MPI_Offset place_of(const Member *member)
{
    return (2 * ((MPI_Offset)member->index + 1) + own_rank) * (MPI_Offset)sizeof(int);
}

static void start_write(Member *member)
{
    MPI_File_iwrite_at(file, place_of(member), &member->index, 1, MPI_INT, &member->request);
}

static void finish_write(Member *member)
{
    MPI_Wait(&member->request, MPI_STATUS_IGNORE);
}

static void start_collective(Member *member)
{
    MPI_File_iwrite_at_all(lanes[own_rank], place_of(member), &member->index, 1, MPI_INT, &member->request);
}

static void join_collective(Member *member)
{
    MPI_File_iwrite_at_all(lanes[1 - own_rank], place_of(member), &member->index, 1, MPI_INT,
                           &joined[joined_count++]);
}

const Crowd file_crowds[] = {
    {"open-files", 20, add_file, close_file, operations, open_files, close_files, false},
    {"file-requests", 2000, start_write, finish_write, operations, open_files, close_files, false},
    {"pending-file-collectives", 100, start_collective, join_collective, operations, open_files, close_files,
     true},
    {0}};
