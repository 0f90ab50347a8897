/* What the translation from MPICH's ABI stands on: Strand's own functions, handles, error codes, and room for
 * translated arrays. Any thread may use all of it, and nothing here takes a lock.
 *
 * MPICH's handles are integers, and each is turned into a slot of one table of our handles by a rotation.
 * That brings the bits which tell the kinds of predefined handle apart down beside those which number them.
 * Any other object has the slot after those that its MPI_*_toint gives, which it keeps for life and a
 * request's memory for ever. So both directions take a load or two, and the way in has no branch. */
#pragma once

#include "native.h"
#include "src/binding/binding.h"
#include "src/core/near.h"

#include <limits.h>
#include <stdlib.h>

/* Loading these through the global offset table would lengthen every call. */
#pragma GCC visibility push(hidden)

enum {
    KIND_BITS = 6,
    PREDEFINED_SLOTS = 1 << 20,
    HANDLE_SLOTS = 1 << 24 /* only the pages that are used take memory */
};

extern Native native;
extern const char native_names[];                   /* in the order of Native's members, each terminated */
extern unsigned predefined_out[PREDEFINED_HANDLES]; /* fixed once the library is loaded */
extern void *_Atomic handle_slots[HANDLE_SLOTS];

COLD int handle_out_first(void *object);

/* What a call returns when its error handler wants the program to see MPI_SUCCESS. It is no success until
 * error_out, so that results which the call has not written are not translated. */
enum { ERROR_SILENCED = INT_MIN };

int error_in(int code);
int error_out(int code);

/* These raise an error that belongs to no object, and return it in MPICH's terms. `function` is a PMPI_ name.
 */
COLD int refuse(int error_class, const char *cause, const char *function);
COLD int refuse_memory(const char *function);

COLD _Noreturn void end_for_missing(const char *name);

#pragma GCC visibility pop

static ALWAYS_INLINE unsigned slot_of(unsigned handle)
{
    return (handle << KIND_BITS | handle >> (32 - KIND_BITS)) % HANDLE_SLOTS;
}

static ALWAYS_INLINE int handle_of(unsigned slot)
{
    return (int)(slot >> KIND_BITS | slot << (32 - KIND_BITS));
}

static ALWAYS_INLINE size_t slot_of_object(const void *object)
{
    return PREDEFINED_SLOTS +
           (size_t)atomic_load_explicit(&((const Object *)object)->integer, memory_order_relaxed);
}

static ALWAYS_INLINE void *slot_content(size_t slot)
{
    return atomic_load_explicit(&handle_slots[slot], memory_order_relaxed);
}

/* NULL, which every function refuses, for a number that has never been a handle. */
static ALWAYS_INLINE void *handle_in(int handle)
{
    return slot_content(slot_of((unsigned)handle));
}

static ALWAYS_INLINE int handle_out(void *handle)
{
    if (UNLIKELY((uintptr_t)handle < PREDEFINED_HANDLES))
        return (int)predefined_out[(uintptr_t)handle];
    const size_t slot = slot_of_object(handle);
    return LIKELY(slot_content(slot) == handle) ? handle_of((unsigned)slot) : handle_out_first(handle);
}

/* A file is a pointer in both ABIs. */
typedef MPI_File MpichFile;

static inline MPI_File File_in(MpichFile file)
{
    return file ? file : MPI_FILE_NULL;
}

static inline MpichFile File_out(MPI_File file)
{
    return file == MPI_FILE_NULL ? NULL : file;
}

static ALWAYS_INLINE int result_out(int code)
{
    return LIKELY(code == MPI_SUCCESS) ? MPI_SUCCESS : error_out(code);
}

/* Is given the state of an operation or an error handler when that goes. */
typedef void MpichDestructor(void *extra_state);

typedef struct {
    unsigned count_low;
    unsigned count_high_and_cancelled; /* the lowest bit says cancelled */
    int source, tag, error;
} MpichStatus;
