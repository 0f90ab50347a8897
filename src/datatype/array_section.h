/* A Fortran array section with gaps. Its runs, in order, stand for one buffer with none, and the count and
 * the datatype of a call describe that buffer. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { SECTION_RANK_MAX = 15 };

typedef struct {
    int64_t count, stride; /* the stride is in bytes, and may be negative */
} SectionDimension;

/* No dimension has a count below 2, or merely continues the one before it. */
typedef struct {
    char *base;  /* of the first run */
    int64_t run; /* bytes */
    int64_t rank;
    SectionDimension dimensions[SECTION_RANK_MAX]; /* the fastest first */
} ArraySection;

/* The bytes of the first `rank` dimensions. */
static inline int64_t section_size(const ArraySection *section, int64_t rank)
{
    int64_t size = section->run;
    for (int64_t i = 0; i < rank; i++)
        size *= section->dimensions[i].count;
    return size;
}

/* Where a byte of the buffer lies. */
static inline int64_t section_displacement(const ArraySection *section, int64_t offset)
{
    int64_t displacement = offset % section->run, runs = offset / section->run;
    for (int64_t i = 0; i < section->rank; i++) {
        displacement += runs % section->dimensions[i].count * section->dimensions[i].stride;
        runs /= section->dimensions[i].count;
    }
    return displacement;
}

/* What a call says of the buffer. All but partitioned calls have one partition. */
typedef struct {
    int64_t partitions, count;
    struct Datatype *type;
} SectionUse;

/* A committed type of which one element, from the section's base, is a partition. The use has passed the
 * checks of counts and types, and is not empty. End the type with object_release. `regular` says that its
 * size does not grow with the count. Returns an MPI error code. Call with no lock held. */
int datatype_over_section(const ArraySection *section, SectionUse use, struct Datatype **result,
                          bool *regular);
