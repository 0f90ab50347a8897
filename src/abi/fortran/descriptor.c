/* Reads descriptors, and has MPI_Sizeof, which needs nothing else. */
#include "src/abi/fortran/descriptor.h"

#include <stdio.h>

_Static_assert(CFI_MAX_RANK <= SECTION_RANK_MAX, "a section has room for every dimension");

/* For CLASS(*), gfortran 12 gives the size of its own record of the array. Elements do not overlap. */
static int64_t element_size(const CFI_cdesc_t *buffer)
{
    const int64_t stated = (int64_t)buffer->elem_len;
    if (buffer->type != CFI_type_other || !buffer->rank || buffer->dim[0].extent < 2)
        return stated;
    const int64_t stride = llabs(buffer->dim[0].sm);
    return stride < stated ? stride : stated;
}

/* Returns whether the buffer has gaps. An array of assumed size has none, and a last extent of -1. */
static ALWAYS_INLINE bool section_read(const CFI_cdesc_t *buffer, ArraySection *section)
{
    section->base = buffer->base_addr;
    section->run = element_size(buffer);
    section->rank = 0;
    if (!buffer->base_addr) /* it is not allocated, and its shape is whatever the memory held */
        return false;
    for (int i = 0; i < buffer->rank; i++) {
        const SectionDimension next = {buffer->dim[i].extent, buffer->dim[i].sm};
        SectionDimension *last = section->rank ? &section->dimensions[section->rank - 1] : NULL;
        if (next.count <= 0 || section->run == 0)
            return false;
        if (!last && next.stride == section->run)
            section->run *= next.count;
        else if (last && next.stride == last->count * last->stride)
            last->count *= next.count;
        else if (next.count > 1)
            section->dimensions[section->rank++] = next;
    }
    return section->rank > 0;
}

void *section_described(Sections *sections, const CFI_cdesc_t *buffer, int partitions, MPI_Count *count,
                        int *datatype)
{
    ArraySection section;
    MPI_Datatype handle = integer_handle(*datatype);
    if (section_read(buffer, &section) && handle) {
        strand_section_describe(sections, &section, partitions, count, &handle);
        *datatype = integer_of(handle);
    }
    return buffer->base_addr;
}

void *section_staged(Sections *sections, const CFI_cdesc_t *buffer, bool written)
{
    ArraySection section;
    return section_read(buffer, &section) ? strand_section_stage(sections, &section, written)
                                          : buffer->base_addr;
}

static void refuse_gaps(Sections *sections, const char *argument)
{
    char text[MPI_MAX_ERROR_STRING];
    snprintf(text, sizeof text, "%s is an array section with gaps, and must be contiguous", argument);
    sections->error = strand_error_new(MPI_ERR_BUFFER, text);
}

void *section_as_storage(Sections *sections, const CFI_cdesc_t *buffer, const char *argument)
{
    ArraySection section;
    if (section_read(buffer, &section))
        refuse_gaps(sections, argument);
    return buffer->base_addr;
}

void *section_as_element(Sections *sections, const CFI_cdesc_t *buffer, int datatype, const char *argument)
{
    ArraySection section;
    if (section_read(buffer, &section) && strand_datatype_reach(integer_handle(datatype)) > section.run)
        refuse_gaps(sections, argument);
    return buffer->base_addr;
}

#if FORTRAN_IS_GNU
const CFI_cdesc_t *descriptor_for_c(const FortranDescriptor *buffer, DescriptorRoom *room)
{
    CFI_cdesc_t *made = (CFI_cdesc_t *)room;
    made->base_addr = buffer->base_addr;
    made->elem_len = buffer->elem_len;
    made->rank = buffer->rank;
    made->type = CFI_type_other;
    const ptrdiff_t unit = buffer->span ? buffer->span : (ptrdiff_t)buffer->elem_len;
    for (int i = 0; i < buffer->rank; i++)
        made->dim[i] = (CFI_dim_t){.extent = buffer->dimensions[i].upper - buffer->dimensions[i].lower + 1,
                                   .sm = buffer->dimensions[i].stride * unit};
    return made;
}

const FortranDescriptor *descriptor_for_fortran(const CFI_cdesc_t *buffer, FortranDescriptor *room)
{
    enum { GFORTRAN_ASSUMED_TYPE = 11 };
    const int64_t size = element_size(buffer);
    *room = (FortranDescriptor){.base_addr = buffer->base_addr,
                                .elem_len = (size_t)size,
                                .rank = buffer->rank,
                                .type = GFORTRAN_ASSUMED_TYPE,
                                .span = size ? size : 1};
    for (int i = 0; i < buffer->rank; i++)
        if (buffer->dim[i].sm % room->span)
            room->span = 1;
    for (int i = 0; i < buffer->rank; i++) {
        room->dimensions[i].stride = buffer->dim[i].sm / room->span;
        room->dimensions[i].lower = 1;
        room->dimensions[i].upper = buffer->dim[i].extent;
        room->offset -= room->dimensions[i].stride;
    }
    return room;
}
#else
const CFI_cdesc_t *descriptor_for_c(const FortranDescriptor *buffer, UNUSED DescriptorRoom *room)
{
    return buffer;
}

const FortranDescriptor *descriptor_for_fortran(const CFI_cdesc_t *buffer, UNUSED FortranDescriptor *room)
{
    return buffer;
}
#endif

void pmpi_sizeof_f08ts_(const FortranDescriptor *x, int *size, int *ierror)
{
    *size = (int)x->elem_len;
    reply(MPI_SUCCESS, ierror);
}
extern __typeof__(pmpi_sizeof_f08ts_) mpi_sizeof_f08ts_ __attribute__((alias("pmpi_sizeof_f08ts_")));
