/* The buffers of mpi_f08, which come as descriptors: those of Fortran 2018 through BIND(C), and else the
 * compiler's own. Any thread may enter. */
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

#if FORTRAN_IS_GNU
typedef struct {
    void *base_addr;
    ptrdiff_t offset;
    size_t elem_len;
    int version;
    signed char rank, type;
    short attribute;
    ptrdiff_t span; /* the unit of the strides */
    struct {
        ptrdiff_t stride, lower, upper;
    } dimensions[CFI_MAX_RANK];
} FortranDescriptor;

static ALWAYS_INLINE bool may_have_gaps_in_fortran(const FortranDescriptor *buffer)
{
    ptrdiff_t elements = 1;
    for (int i = 0; i < buffer->rank; i++) {
        if (buffer->dimensions[i].stride != elements)
            return true;
        elements *= buffer->dimensions[i].upper - buffer->dimensions[i].lower + 1;
    }
    return buffer->rank && buffer->span != (ptrdiff_t)buffer->elem_len;
}
#else
typedef CFI_cdesc_t FortranDescriptor;
#define may_have_gaps_in_fortran may_have_gaps
#endif

typedef CFI_CDESC_T(CFI_MAX_RANK) DescriptorRoom;

#pragma GCC visibility push(hidden)

/* These return the address to pass for a buffer, with or without gaps. They stand on src/binding/sections.h.
 */
void *section_described(Sections *sections, const CFI_cdesc_t *buffer, int partitions, MPI_Count *count,
                        int *datatype);
void *section_staged(Sections *sections, const CFI_cdesc_t *buffer, bool written);
void *section_as_storage(Sections *sections, const CFI_cdesc_t *buffer, const char *argument);
void *section_as_element(Sections *sections, const CFI_cdesc_t *buffer, int datatype, const char *argument);

/* Each kind of descriptor from the other. It may be put in `room`. */
const CFI_cdesc_t *descriptor_for_c(const FortranDescriptor *buffer, DescriptorRoom *room);
const FortranDescriptor *descriptor_for_fortran(const CFI_cdesc_t *buffer, FortranDescriptor *room);

#pragma GCC visibility pop
