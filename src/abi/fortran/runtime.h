/* What the Fortran entry points stand on: strings, room for converted arrays, and errors. Any thread may use
 * all of it, and nothing here takes a lock.
 *
 * A handle is the integer of MPI_*_toint, a status is C's, and .TRUE. is 1, so those need little or nothing.
 */
#pragma once

#include "src/abi/fortran/special.h"
#include "src/binding/binding.h"
#include "src/core/near.h"
#include "src/p2p/integer_calls.h"

#pragma GCC visibility push(hidden)

enum { STRING_ROOM = MPI_MAX_LIBRARY_VERSION_STRING }; /* the longest that any function returns */

/* The length without trailing blanks. With `trimmed`, moves *text past the leading ones too. */
size_t string_bounds(const char **text, size_t length, bool trimmed);

/* A terminated copy within those bounds, for array_give_back. NULL without memory. */
char *string_take(char near[NEAR_ELEMENTS], const char *text, size_t length, bool trimmed);

/* Stores what fits, and fills up with blanks. */
void string_store(char *text, size_t length, const char *terminated);

/* These raise an error of the binding's own, as strand_error_raise does. */
COLD int refuse(int code, ObjectKind kind, int handle, const char *function);
COLD int refuse_memory(ObjectKind kind, int handle, const char *function);

#pragma GCC visibility pop

/* The count and an index may be MPI_UNDEFINED. */
static inline void indices_count_from_one(int *indices, int count)
{
    for (int i = 0; i < count; i++)
        indices[i] += indices[i] >= 0;
}
