/* The slow halves of runtime.h and quick.h. */
#include "bodies.h"
#include "src/abi/fortran/quick.h"

#include <string.h>

size_t string_bounds(const char **text, size_t length, bool trimmed)
{
    while (length && (*text)[length - 1] == ' ')
        length--;
    for (; trimmed && length && **text == ' '; length--)
        ++*text;
    return length;
}

char *string_take(char near[NEAR_ELEMENTS], const char *text, size_t length, bool trimmed)
{
    length = string_bounds(&text, length, trimmed);
    char *copy = array_take(near, (int64_t)length + 1, 1);
    if (copy)
        *(char *)mempcpy(copy, text, length) = '\0';
    return copy;
}

void string_store(char *text, size_t length, const char *terminated)
{
    const size_t used = strnlen(terminated, length);
    memset(mempcpy(text, terminated, used), ' ', length - used);
}

void reply_with_any_request(int code, MPI_Request ours, int *request, int *ierror)
{
    if (ours)
        *request = integer_of(ours);
    reply(code, ierror);
}

int refuse(int code, ObjectKind kind, int handle, const char *function)
{
    return strand_error_raise(kind, integer_handle(handle), code, function);
}

int refuse_memory(ObjectKind kind, int handle, const char *function)
{
    return refuse(strand_error_new(MPI_ERR_NO_MEM, "out of memory for converting Fortran's arguments"), kind,
                  handle, function);
}

/* The call itself keeps the compiler from holding the buffer in registers. */
void fortran_F_sync_reg(UNUSED void *buf)
{
}
