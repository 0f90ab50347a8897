/* Described errors. A code is FIRST_DESCRIBED + slot * CLASS_SPAN + class, where the slot is in a ring of the
 * latest messages, so a code keeps its class for good and its message until the ring comes round.
 *
 * Errors are described under any of the library's locks and before those work, hence a plain mutex. */
#include "src/core/error_codes.h"

#include "endpoints/base/ulimits.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    CLASS_SPAN = 64,
    FIRST_DESCRIBED = 2048, /* above the classes of MPI_T */
    SLOTS = (MPI_ERR_LASTCODE + 1 - FIRST_DESCRIBED) / CLASS_SPAN,
    CAUSE_MAX = MPI_MAX_ERROR_STRING - 80 /* leaves room for the function and the class */
};

typedef struct {
    int number;
    const char *name, *meaning;
} ErrorClass;

static const ErrorClass classes[] = {
#define ERROR_CLASS(constant, meaning) {constant, #constant, meaning},
#include "src/core/error_classes.def"
#undef ERROR_CLASS
};

typedef struct {
    int code;
    const char *function;
    char cause[CAUSE_MAX];
} Description;

static pthread_mutex_t ring_mutex = PTHREAD_MUTEX_INITIALIZER;
static Description ring[SLOTS];
static int next_slot;

static const ErrorClass *class_find(int number)
{
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        if (classes[i].number == number)
            return &classes[i];
    return NULL;
}

const char *error_class_name(int error_class)
{
    const ErrorClass *found = class_find(error_class);
    return found ? found->name : NULL;
}

static bool is_described(int code)
{
    return code >= FIRST_DESCRIBED && code < MPI_ERR_LASTCODE && code % CLASS_SPAN != MPI_SUCCESS &&
           code % CLASS_SPAN <= MPI_ERR_ABI;
}

static Description *description_of(int code)
{
    return &ring[(code - FIRST_DESCRIBED) / CLASS_SPAN];
}

/* -1 if `code` is none. */
static int class_of(int code)
{
    if (is_described(code))
        return code % CLASS_SPAN;
    return class_find(code) ? code : user_code_find(code, NULL);
}

int error_class_of(int code)
{
    const int error_class = class_of(code);
    return error_class < 0 ? MPI_ERR_UNKNOWN : error_class;
}

int error_describe(int error_class, const char *format, ...)
{
    if (error_class <= MPI_SUCCESS || error_class > MPI_ERR_ABI)
        error_class = MPI_ERR_OTHER;
    Description described = {0};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(described.cause, sizeof described.cause, format, arguments);
    va_end(arguments);

    pthread_mutex_lock(&ring_mutex);
    described.code = FIRST_DESCRIBED + next_slot * CLASS_SPAN + error_class;
    ring[next_slot] = described;
    next_slot = (next_slot + 1) % SLOTS;
    pthread_mutex_unlock(&ring_mutex);
    return described.code;
}

int error_describe_no_memory(void)
{
    char limits[ULIMITS_TEXT_MAX];
    return error_new(MPI_ERR_NO_MEM, "out of memory%s", ulimits_on_memory(limits));
}

int error_describe_result(Result result)
{
    switch (result) {
    case RESULT_NO_MEMORY:
        return error_no_memory();
    case RESULT_TRUNCATED:
        return error_new(MPI_ERR_TRUNCATE, "the message is longer than the buffer");
    case RESULT_CANCELLED:
        return error_new(MPI_ERR_OTHER, "the operation was cancelled");
    case RESULT_UNSUPPORTED:
        return error_new(MPI_ERR_UNSUPPORTED_OPERATION, "the transport cannot do this");
    case RESULT_UNREACHABLE:
        return error_new(MPI_ERR_PROC_ABORTED, "the other process has ended, or the network has lost it");
    case RESULT_COPY_FAILED:
        return error_new(MPI_ERR_BUFFER,
                         "the data cannot be copied: the buffer on one side is shorter than its "
                         "count says");
    case RESULT_FAILED:
        return error_new(MPI_ERR_OTHER, "%s", result_cause());
    default:
        return error_new(MPI_ERR_INTERN, "unexpected result %d", (int)result);
    }
}

int error_from_callback(int code, const char *callback)
{
    if (code == MPI_SUCCESS || is_described(code) || user_code_find(code, NULL) >= 0)
        return code;
    return error_new(code, "the %s returned %d", callback, code);
}

void error_name_function(int code, const char *function)
{
    if (!is_described(code))
        return;
    pthread_mutex_lock(&ring_mutex);
    if (description_of(code)->code == code)
        description_of(code)->function = error_public_name(function);
    pthread_mutex_unlock(&ring_mutex);
}

bool error_text(int code, char text[MPI_MAX_ERROR_STRING])
{
    if (code > MPI_ERR_LASTCODE)
        return user_code_find(code, text) >= 0;
    const ErrorClass *found = class_find(class_of(code));
    if (!found)
        return false;
    pthread_mutex_lock(&ring_mutex);
    const Description *described = is_described(code) ? description_of(code) : NULL;
    if (!described || described->code != code)
        snprintf(text, MPI_MAX_ERROR_STRING, "%s: %s", found->name, found->meaning);
    else if (described->function)
        snprintf(text, MPI_MAX_ERROR_STRING, "%s: %s: %s", described->function, found->name,
                 described->cause);
    else
        snprintf(text, MPI_MAX_ERROR_STRING, "%s: %s", found->name, described->cause);
    pthread_mutex_unlock(&ring_mutex);
    return true;
}

static int no_such_code(int code)
{
    return error_new(MPI_ERR_ARG, "errorcode is %d, which is not an error code", code);
}

int PMPI_Error_class(int errorcode, int *errorclass)
{
    if (!errorclass)
        return error_raise(error_null("errorclass"), __func__);
    const int found = class_of(errorcode);
    if (found < 0)
        return error_raise(no_such_code(errorcode), __func__);
    *errorclass = found;
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_Error_class);

int PMPI_Error_string(int errorcode, char *string, int *resultlen)
{
    if (!string || !resultlen)
        return error_raise(error_null(string ? "resultlen" : "string"), __func__);
    if (!error_text(errorcode, string))
        return error_raise(no_such_code(errorcode), __func__);
    *resultlen = (int)strlen(string);
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_Error_string);
