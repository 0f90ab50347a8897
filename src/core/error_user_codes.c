/* The classes, codes and strings that the user adds. They are numbered from MPI_ERR_LASTCODE + 1, and a new
 * one is always the highest. Any thread may enter, also before the library's locks work. */
#include "endpoints/base/list.h"
#include "endpoints/base/map.h"
#include "endpoints/base/memory.h"
#include "src/core/error_codes.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

/* The MPICH ABI uses the next bit to tell these numbers from its own. */
enum { FIRST_USER = MPI_ERR_LASTCODE + 1, LAST_USER = (1 << 30) - 2, NEW_CLASS = -1 };

typedef struct {
    ListLink link;
    int number;
    int error_class; /* its own number for a class */
    int members;     /* codes of this class */
    char *text;
} UserCode;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static Map codes; /* by number */
static List highest_first;
int user_code_last = MPI_ERR_LASTCODE;

static UserCode *find_locked(int code)
{
    return map_find(&codes, (uint64_t)code);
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
    if (user_code_last == LAST_USER)
        return error_new(MPI_ERR_OTHER, "the highest added class or code is %d, and none can be higher",
                         LAST_USER);
    const int number = user_code_last + 1;
    UserCode *added = memory_alloc(sizeof *added);
    if (!added || !map_put(&codes, (uint64_t)number, added)) {
        free(added);
        return error_no_memory();
    }
    heap_note_taken(sizeof *added);
    *added = (UserCode){.number = number, .error_class = error_class == NEW_CLASS ? number : error_class};
    list_push(&highest_first, &added->link);
    if (error_class >= FIRST_USER)
        find_locked(error_class)->members++;
    *code = user_code_last = number;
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
        find_locked(found->error_class)->members--;
    map_remove(&codes, (uint64_t)code);
    list_remove(&found->link);
    free(found);
    heap_note_freed(sizeof *found);
    user_code_last =
        highest_first.first ? CONTAINER_OF(highest_first.first, UserCode, link)->number : MPI_ERR_LASTCODE;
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
        const size_t old_bytes = found->text ? strlen(found->text) : 0;
        heap_note_taken(text ? strlen(text) : 0);
        free(found->text);
        heap_note_freed(old_bytes);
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
