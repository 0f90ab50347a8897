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

bool is_profiled;

void mpi_isend_f08ts_(void), pmpi_isend_f08ts_(void), mpi_irecv_f08ts_(void), pmpi_irecv_f08ts_(void);

__attribute__((constructor)) static void look_for_profilers(void)
{
    /* A compiler would take two functions for different, without a look. */
    const void *volatile const names[][2] = {{MPI_Isend, PMPI_Isend},
                                             {MPI_Irecv, PMPI_Irecv},
                                             {MPI_Waitall, PMPI_Waitall},
                                             {mpi_isend_f08ts_, pmpi_isend_f08ts_},
                                             {mpi_irecv_f08ts_, pmpi_irecv_f08ts_}};
    is_profiled = strand_is_checked();
    for (size_t i = 0; i < COUNT_OF(names); i++)
        is_profiled |= names[i][0] != names[i][1];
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
