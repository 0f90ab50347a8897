/* Describing errors. An error is described where it is found, travels up as an int, and is raised once by
 * the entry point: comm_raise, or its like for windows, files and sessions. */
#pragma once

#include "endpoints/base/result.h"

/* Returns a code of that class, whose MPI_Error_string is the text. Name the argument and its value:
 *     return error_new(MPI_ERR_COUNT, "count is %lld, which is negative", count); */
COLD int error_describe(int error_class, const char *format, ...) PRINTF_LIKE(2, 3);

/* Lets compilers and analysers see that a described error is not MPI_SUCCESS. */
static ALWAYS_INLINE int error_nonzero(int code)
{
    if (code == 0)
        __builtin_unreachable();
    return code;
}

#define error_new(...) error_nonzero(error_describe(__VA_ARGS__))

/* Names the limits on memory that are set. */
COLD int error_describe_no_memory(void);
#define error_no_memory() error_nonzero(error_describe_no_memory())

/* MPI_ERR_ARG for a pointer argument that is NULL. */
#define error_null(argument) error_new(MPI_ERR_ARG, "%s is NULL", argument)

int error_class_of(int code);

COLD int error_describe_result(Result result);

/* MPI_SUCCESS, or the error for a result of the endpoints layer. */
static ALWAYS_INLINE int error_from(Result result)
{
    return LIKELY(result == RESULT_OK) ? 0 : error_nonzero(error_describe_result(result));
}

/* Raises an error that belongs to no object: on MPI_COMM_SELF, or the initial handler without one.
 * `function` is the entry point's __func__. Returns what the entry point returns. */
COLD int error_raise_unattached(int code, const char *function);

static ALWAYS_INLINE int error_raise(int code, const char *function)
{
    return LIKELY(code == 0) ? 0 : error_raise_unattached(code, function);
}
