/* The classes, codes and strings that the user adds. They are numbered from MPI_ERR_LASTCODE + 1, and a new
 * one is always the highest. Any thread may enter, also before the library's locks work. */
#include "endpoints/base/memory.h"
#include "src/core/error_codes.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { FIRST_USER = MPI_ERR_LASTCODE + 1, USER_CODES_MAX = 1 << 24, NEW_CLASS = -1 };

typedef struct {
    int error_class; /* its own number for a class; MPI_SUCCESS once removed */
    int members;     /* codes of this class */
    char *text;
} UserCode;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static UserCode *codes;
static int capacity;
int user_code_last = MPI_ERR_LASTCODE;

static UserCode *find_locked(int code)
{
    if (code < FIRST_USER || code > user_code_last || codes[code - FIRST_USER].error_class == MPI_SUCCESS)
        return NULL;
    return &codes[code - FIRST_USER];
}

int user_code_find(int code, char *text)
{
    pthread_mutex_lock(&mutex);
    const UserCode *found = find_locked(code);
    const int error_class = found ? found->error_class : -1;
    if (found && text)
        snprintf(text, MPI_MAX_ERROR_STRING, "%s", found->text ? found->text : "");
    pthread_mutex_unlock(&mutex);
    return error_class;
}

static int add_locked(int error_class, int *code)
{
    const int index = user_code_last + 1 - FIRST_USER;
    if (index == USER_CODES_MAX)
        return error_new(MPI_ERR_OTHER, "there can be at most %d added classes and codes", USER_CODES_MAX);
    if (index == capacity) {
        const int larger = capacity ? 2 * capacity : 16;
        UserCode *moved = memory_resize(codes, larger * sizeof *codes);
        if (!moved)
            return error_no_memory();
        codes = moved;
        capacity = larger;
    }
    if (error_class >= FIRST_USER)
        codes[error_class - FIRST_USER].members++;
    *code = ++user_code_last;
    codes[index] = (UserCode){.error_class = error_class == NEW_CLASS ? *code : error_class};
    return MPI_SUCCESS;
}

static int remove_locked(int code, bool is_class)
{
    const char *argument = is_class ? "errorclass" : "errorcode";
    UserCode *found = find_locked(code);
    if (!found || (found->error_class == code) != is_class)
        return error_new(MPI_ERR_ARG, "%s is %d, which MPI_Add_error_%s did not give", argument, code,
                         is_class ? "class" : "code");
    if (found->text || found->members)
        return error_new(MPI_ERR_ARG, "%s is %d, which still has %s", argument, code,
                         found->members ? "codes" : "a string");
    if (!is_class && found->error_class >= FIRST_USER)
        codes[found->error_class - FIRST_USER].members--;
    found->error_class = MPI_SUCCESS;
    while (user_code_last >= FIRST_USER && !find_locked(user_code_last))
        user_code_last--;
    return MPI_SUCCESS;
}

static int remove_code(int code, bool is_class)
{
    pthread_mutex_lock(&mutex);
    const int error = remove_locked(code, is_class);
    pthread_mutex_unlock(&mutex);
    return error;
}

/* Takes `text` over. NULL removes the string. */
static int replace_text(int code, char *text)
{
    int error = MPI_SUCCESS;
    pthread_mutex_lock(&mutex);
    UserCode *found = find_locked(code);
    if (!found) {
        error = error_new(MPI_ERR_ARG, "errorcode is %d, which is not an added class or code", code);
        free(text);
    } else if (!text && !found->text) {
        error = error_new(MPI_ERR_ARG, "errorcode is %d, which has no string", code);
    } else {
        free(found->text);
        found->text = text;
    }
    pthread_mutex_unlock(&mutex);
    return error;
}

int PMPI_Add_error_class(int *errorclass)
{
    if (!errorclass)
        return error_raise(error_null("errorclass"), __func__);
    pthread_mutex_lock(&mutex);
    const int error = add_locked(NEW_CLASS, errorclass);
    pthread_mutex_unlock(&mutex);
    return error_raise(error, __func__);
}
MPI_ALIAS(MPI_Add_error_class);

int PMPI_Add_error_code(int errorclass, int *errorcode)
{
    if (!errorcode)
        return error_raise(error_null("errorcode"), __func__);
    pthread_mutex_lock(&mutex);
    const UserCode *added = find_locked(errorclass);
    const bool valid = added ? added->error_class == errorclass : errorclass && error_class_name(errorclass);
    const int error =
        valid ? add_locked(errorclass, errorcode)
              : error_new(MPI_ERR_ARG, "errorclass is %d, which is not an error class", errorclass);
    pthread_mutex_unlock(&mutex);
    return error_raise(error, __func__);
}
MPI_ALIAS(MPI_Add_error_code);

int PMPI_Add_error_string(int errorcode, const char *string)
{
    if (!string)
        return error_raise(error_null("string"), __func__);
    if (strlen(string) >= MPI_MAX_ERROR_STRING)
        return error_raise(error_new(MPI_ERR_ARG, "string has %zu characters, and the limit is %d",
                                     strlen(string), MPI_MAX_ERROR_STRING - 1),
                           __func__);
    char *text = memory_copy_text(string);
    return error_raise(text ? replace_text(errorcode, text) : error_no_memory(), __func__);
}
MPI_ALIAS(MPI_Add_error_string);

int PMPI_Remove_error_class(int errorclass)
{
    return error_raise(remove_code(errorclass, true), __func__);
}
MPI_ALIAS(MPI_Remove_error_class);

int PMPI_Remove_error_code(int errorcode)
{
    return error_raise(remove_code(errorcode, false), __func__);
}
MPI_ALIAS(MPI_Remove_error_code);

int PMPI_Remove_error_string(int errorcode)
{
    return error_raise(replace_text(errorcode, NULL), __func__);
}
MPI_ALIAS(MPI_Remove_error_string);
