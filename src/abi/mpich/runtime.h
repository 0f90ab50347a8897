/* What the translation from MPICH's ABI stands on: Strand's own functions, handles, error codes, and room for
 * translated arrays. Any thread may use all of it, and nothing here takes a lock.
 *
 * MPICH's handles are integers. One that is not predefined is the integer of MPI_*_toint, which an object
 * keeps for life and a request's slot for ever, so both directions are a load or two. */
#pragma once

#include "native.h"
#include "src/core/object.h"

#include <stdlib.h>

/* Loading these through the global offset table would lengthen every call. */
#pragma GCC visibility push(hidden)

enum {
    CACHED_HANDLES = 1 << 20,
    NEAR_ELEMENTS = 256 /* arrays up to this long are translated on the stack */
};

extern Native native;
extern const char native_names[]; /* in the order of Native's members, each terminated */
extern const unsigned predefined_out[PREDEFINED_HANDLES];
extern void *_Atomic cached_objects[CACHED_HANDLES];

COLD void *uncached_object(int handle);
COLD int uncached_handle(void *object);

int error_in(int code);
int error_out(int code);

/* These raise an error on MPI_COMM_SELF, and return it in MPICH's terms. */
COLD int refuse(int error_class, const char *cause);
COLD int refuse_memory(void);
COLD int refuse_callback(void);
COLD int refuse_extension(const char *name);

typedef void AnyFunction(void);

/* The function's place among the slots, where it is put if need be. -1 for NULL, or if all are taken. */
int callback_slot(AnyFunction *_Atomic slots[CALLBACK_SLOTS], AnyFunction *function);

#pragma GCC visibility pop

static ALWAYS_INLINE void *cached_object(int handle)
{
    return atomic_load_explicit(&cached_objects[(unsigned)handle], memory_order_relaxed);
}

static ALWAYS_INLINE int handle_out(void *handle)
{
    if (UNLIKELY((uintptr_t)handle < PREDEFINED_HANDLES))
        return (int)predefined_out[(uintptr_t)handle];
    const int integer = atomic_load_explicit(&((Object *)handle)->integer, memory_order_relaxed);
    return LIKELY(cached_object(integer & (CACHED_HANDLES - 1)) == handle) ? integer : uncached_handle(handle);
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

/* `near` if that is long enough, else an allocation or NULL. */
static ALWAYS_INLINE void *array_take(void *near, int64_t length, size_t size)
{
    return LIKELY(length <= NEAR_ELEMENTS) ? near : reallocarray(NULL, (size_t)length, size);
}

static ALWAYS_INLINE void array_give_back(void *array, const void *near)
{
    if (UNLIKELY(array != near))
        free(array);
}

typedef struct {
    unsigned count_low;
    unsigned count_high_and_cancelled; /* the lowest bit says cancelled */
    int source, tag, error;
} MpichStatus;
