/* The start and end of an MPI test, and a check of errors. */
#pragma once

#include "tests/support/check.h"

#include <mpi.h>

static int world_rank, world_size;

static inline void test_start(int thread_level)
{
    int provided;
    MPI_Init_thread(NULL, NULL, thread_level, &provided);
    CHECK(provided >= thread_level);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world_size);
}

static inline void test_return_errors(void)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
}

/* What main returns. */
static inline int test_finish(void)
{
    CHECK_EQUAL(MPI_Finalize(), MPI_SUCCESS);
    return 0;
}

static inline void check_error(int code, int wanted, const char *words, const char *file, int line)
{
    char text[MPI_MAX_ERROR_STRING];
    int length, found;
    MPI_Error_class(code, &found);
    MPI_Error_string(code, text, &length);
    if (found != wanted || !strstr(text, words)) {
        fprintf(stderr, "%s:%d: wanted class %d with \"%s\", got class %d: %s\n", file, line, wanted, words,
                found, text);
        _exit(1);
    }
}

/* The call fails with that class, and its message holds those words. */
#define CHECK_ERROR(call, error_class, words) check_error(call, error_class, words, __FILE__, __LINE__)
