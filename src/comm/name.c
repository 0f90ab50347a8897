/* Names of objects. They are seldom touched, so one lock serves them all. */
#include "src/comm/name.h"

#include "endpoints/base/memory.h"
#include "locks/lock.h"
#include "src/core/api.h"

#include <stdio.h>
#include <string.h>

static Lock names_lock;

static void replace(ObjectName *name, char *text)
{
    lock_acquire(&names_lock, LOCK_LEAF);
    char *old = name->text;
    name->text = text;
    lock_release(&names_lock);
    free(old);
}

int object_name_set(ObjectName *name, const char *text)
{
    if (!text)
        return error_null("the name");
    /* The standard cuts a long name short, and has spaces count at its start but not at its end. */
    size_t length = strnlen(text, MPI_MAX_OBJECT_NAME - 1);
    while (length && text[length - 1] == ' ')
        length--;
    char *copy = memory_zeroed(length + 1, 1);
    if (!copy)
        return error_no_memory();
    replace(name, memcpy(copy, text, length));
    return MPI_SUCCESS;
}

int object_name_get(const ObjectName *name, const char *initial, char *text, int *length)
{
    if (!text || !length)
        return error_null(text ? "resultlen" : "the buffer for the name");
    lock_acquire(&names_lock, LOCK_LEAF);
    *length = snprintf(text, MPI_MAX_OBJECT_NAME, "%s", name->text ? name->text : initial ? initial : "");
    lock_release(&names_lock);
    return MPI_SUCCESS;
}

void object_name_clear(ObjectName *name)
{
    if (name->text)
        replace(name, NULL);
}
