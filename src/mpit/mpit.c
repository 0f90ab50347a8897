/* The start and end of the tool interface, its conventions, and its enumerations. Any thread may enter. */
#include "src/mpit/mpit.h"

#include "endpoints/base/memory.h"
#include "src/core/settings.h"
#include "src/info/info.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

typedef struct Enumeration {
    struct MPI_ABI_T_enum public;
    struct Enumeration *next;
} Enumeration;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static atomic_int users;
static Enumeration *enumerations; /* never freed, since their handles have no end */

void mpit_lock(void)
{
    pthread_mutex_lock(&mutex);
}

void mpit_unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

bool mpit_ready(void)
{
    return users > 0;
}

int mpit_check_index(int index, int count)
{
    if (!mpit_ready())
        return MPI_T_ERR_NOT_INITIALIZED;
    return index >= 0 && index < count ? MPI_SUCCESS : MPI_T_ERR_INVALID_INDEX;
}

int mpit_return_number(int number, int *result)
{
    if (!mpit_ready())
        return MPI_T_ERR_NOT_INITIALIZED;
    mpit_answer(result, number);
    return result ? MPI_SUCCESS : MPI_T_ERR_INVALID;
}

int mpit_find_name(const char *name, const char *(*name_of)(int index), int count, int *index)
{
    if (!mpit_ready())
        return MPI_T_ERR_NOT_INITIALIZED;
    if (!name)
        return MPI_T_ERR_INVALID;
    for (int i = 0; i < count; i++)
        if (strcmp(name, name_of(i)) == 0)
            return mpit_return_number(i, index);
    return MPI_T_ERR_INVALID_NAME;
}

void mpit_return_text(const char *text, char *buffer, int *length)
{
    if (!length)
        return;
    if (buffer && *length > 0) {
        snprintf(buffer, (size_t)*length, "%s", text);
        text = buffer;
    }
    *length = (int)strlen(text) + 1;
}

int mpit_return_info(MPI_Info *info)
{
    return info && info_finish(info_new(), info) ? MPI_T_ERR_MEMORY : MPI_SUCCESS;
}

int PMPI_T_init_thread(int required, int *provided)
{
    if (!provided || (required != MPI_THREAD_SINGLE && required != MPI_THREAD_FUNNELED &&
                      required != MPI_THREAD_SERIALIZED && required != MPI_THREAD_MULTIPLE))
        return MPI_T_ERR_INVALID;
    if (settings_preview())
        return MPI_T_ERR_CANNOT_INIT;
    users++;
    *provided = required;
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_T_init_thread);

int PMPI_T_finalize(void)
{
    int before = users;
    while (before > 0 && !atomic_compare_exchange_weak(&users, &before, before - 1))
        ;
    if (before == 1) {
        pvar_sessions_end();
        event_registrations_end();
    }
    return before > 0 ? MPI_SUCCESS : MPI_T_ERR_NOT_INITIALIZED;
}
MPI_ALIAS(MPI_T_finalize);

/* The standard gives this meaning only in a profiling library that replaces it. */
int PMPI_Pcontrol(UNUSED const int level, ...)
{
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_Pcontrol);

MPI_T_enum mpit_enum(const char *name, const char *items)
{
    mpit_lock();
    Enumeration *found = enumerations;
    while (found && strcmp(found->public.name, name) != 0)
        found = found->next;
    if (!found && (found = memory_alloc(sizeof *found))) {
        *found = (Enumeration){{name, items}, enumerations};
        enumerations = found;
    }
    mpit_unlock();
    return found ? &found->public : NULL;
}

static int check_enum(MPI_T_enum handle)
{
    if (!mpit_ready())
        return MPI_T_ERR_NOT_INITIALIZED;
    mpit_lock();
    const Enumeration *found = enumerations;
    while (found && &found->public != handle)
        found = found->next;
    mpit_unlock();
    return found ? MPI_SUCCESS : MPI_T_ERR_INVALID_HANDLE;
}

int PMPI_T_enum_get_info(MPI_T_enum enumtype, int *num, char *name, int *name_len)
{
    const int error = check_enum(enumtype);
    if (error)
        return error;
    mpit_answer(num, choices_count(enumtype->items));
    mpit_return_text(enumtype->name, name, name_len);
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_T_enum_get_info);

int PMPI_T_enum_get_item(MPI_T_enum enumtype, int indx, int *value, char *name, int *name_len)
{
    const int error = check_enum(enumtype);
    if (error)
        return error;
    char item[CHOICE_MAX];
    if (!choices_name(enumtype->items, indx, item))
        return MPI_T_ERR_INVALID_INDEX;
    mpit_answer(value, indx);
    mpit_return_text(item, name, name_len);
    return MPI_SUCCESS;
}
MPI_ALIAS(MPI_T_enum_get_item);
