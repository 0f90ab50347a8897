/* The tables of the quick paths, which never change once they are filled. */
#include "src/rma/plain.h"

#include "src/datatype/datatype.h"

uint8_t plain_sizes[PREDEFINED_HANDLES], plain_word_sizes[PREDEFINED_HANDLES];

static void fill(void)
{
    const uintptr_t first = (uintptr_t)MPI_DATATYPE_NULL, end = 2 * first; /* the ABI's range for datatypes */
    for (uintptr_t handle = first; handle < end; handle++) {
        const Datatype *type = object_from((void *)handle, OBJECT_DATATYPE);
        if (!type || !type->dense)
            continue;
        plain_sizes[handle] = (uint8_t)type->size;
        if ((type->family == FAMILY_C_INTEGER || type->family == FAMILY_INTEGER) && type->size <= WORD_BYTES)
            plain_word_sizes[handle] = (uint8_t)type->size;
    }
}

void plain_types_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill);
}
