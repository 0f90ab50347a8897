/* The buffers of mpi_f08, which come as the descriptors of Fortran 2018. Any thread may enter. */
#pragma once

#include "src/abi/fortran/runtime.h"
#include "src/binding/sections.h"

#include <ISO_Fortran_binding.h>

/* False for nearly all buffers that have none. */
static ALWAYS_INLINE bool may_have_gaps(const CFI_cdesc_t *buffer)
{
    CFI_index_t size = (CFI_index_t)buffer->elem_len;
    if (LIKELY(buffer->rank == 1))
        return buffer->dim[0].sm != size;
    for (int i = 0; i < buffer->rank; size *= buffer->dim[i++].extent)
        if (buffer->dim[i].sm != size)
            return true;
    return false;
}

/* What gfortran passes to a procedure without BIND(C). */
typedef struct {
    void *base;
    ptrdiff_t offset;
    size_t element_size;
    int version;
    signed char rank, type;
    short attribute;
    ptrdiff_t span; /* the unit of the strides */
    struct {
        ptrdiff_t stride, lower, upper;
    } dimensions[CFI_MAX_RANK];
} FortranDescriptor;

#pragma GCC visibility push(hidden)

/* These return the address to pass for a buffer, with or without gaps. They stand on src/binding/sections.h.
 */
void *section_described(Sections *sections, const CFI_cdesc_t *buffer, int partitions, MPI_Count *count,
                        int *datatype);
void *section_staged(Sections *sections, const CFI_cdesc_t *buffer, bool written);
void *section_as_storage(Sections *sections, const CFI_cdesc_t *buffer, const char *argument);

/* The descriptor for a profiler that is written in Fortran. It may be put in `room`. */
const void *descriptor_for_fortran(const CFI_cdesc_t *buffer, FortranDescriptor *room);

#pragma GCC visibility pop
