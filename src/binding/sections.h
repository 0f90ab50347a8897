/* Array sections with gaps as the buffers of a call, for the Fortran bindings. Any thread may enter.
 *
 * A buffer that has a count and a datatype of its own is described by another datatype, and its data moves in
 * place. Any other, such as a collective's, is staged in contiguous memory. */
#pragma once

#include "src/datatype/array_section.h"

#include <mpi.h>

enum { SECTIONS_PER_CALL = 2 };

/* Zeroed at the start of a call. After an error the functions do nothing, and the call is not made. */
typedef struct {
    int error;
    int type_count;
    struct Datatype *types[SECTIONS_PER_CALL]; /* made for this call alone */
    struct Staging *staging;
} Sections;

/* Replaces the count and the datatype, unless they are empty or not valid, which the call itself will see. */
void strand_section_describe(Sections *sections, const ArraySection *section, int partitions,
                             MPI_Count *count, MPI_Datatype *datatype);

/* Returns the memory that stands for the section. */
void *strand_section_stage(Sections *sections, const ArraySection *section, bool written);

/* How far one element reaches, or 0 for a handle that is not valid. */
int64_t strand_datatype_reach(MPI_Datatype datatype);

/* Ends the call. If it has made a request, staged data follows that request's starts and completions. */
void strand_sections_end(Sections *sections, MPI_Request request);

void staging_end(struct Staging *staging, MPI_Request request);
