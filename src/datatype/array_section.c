/* Datatypes that reach the elements of an array section where they lie. Any thread may enter. */
#include "src/datatype/array_section.h"

#include "endpoints/base/memory.h"
#include "src/datatype/internal.h"

static void drop(MPI_Datatype type)
{
    if (type)
        object_release(object_from(type, OBJECT_DATATYPE));
}

static Argument numbers(int64_t count, const int64_t *values)
{
    return (Argument){"the array section", FIELD_COUNT, count, values};
}

static int make_struct(int64_t count, const int64_t *lengths, const int64_t *displacements,
                       const MPI_Datatype *types, MPI_Datatype *result)
{
    const Argument arguments[FIELDS_MAX] = {numbers(1, &count), numbers(count, lengths),
                                            numbers(count, displacements)};
    return datatype_derive(MPI_COMBINER_STRUCT, arguments, types, count, result);
}

static int make_vector(int64_t count, int64_t stride, MPI_Datatype type, MPI_Datatype *result)
{
    const int64_t one = 1;
    const Argument arguments[FIELDS_MAX] = {numbers(1, &count), numbers(1, &one), numbers(1, &stride)};
    return datatype_derive(MPI_COMBINER_HVECTOR, arguments, &type, 1, result);
}

/* The first `size` bytes of the first `rank` dimensions, as elements of a type whose extent divides a run. */
static int make_regular(const ArraySection *section, int64_t rank, int64_t size, const Datatype *unit,
                        MPI_Datatype *result)
{
    while (rank > 0 && size <= section_size(section, rank - 1))
        rank--;
    if (rank == 0)
        return make_vector(size / unit->extent, unit->extent, datatype_handle(unit), result);
    const int64_t step = section_size(section, rank - 1), stride = section->dimensions[rank - 1].stride;
    MPI_Datatype one_step = NULL, parts[2] = {NULL, NULL};
    int error = make_regular(section, rank - 1, step, unit, &one_step);
    if (!error)
        error = make_vector(size / step, stride, one_step, size % step ? &parts[0] : result);
    if (!error && size % step)
        error = make_regular(section, rank - 1, size % step, unit, &parts[1]);
    if (!error && size % step)
        error = make_struct(2, (int64_t[]){1, 1}, (int64_t[]){0, size / step * stride}, parts, result);
    drop(one_step);
    drop(parts[0]);
    drop(parts[1]);
    return error;
}

/* The blocks of a struct. They are only counted while the arrays are NULL. */
typedef struct {
    const ArraySection *section;
    int64_t count, *lengths, *displacements;
    MPI_Datatype *types;
} Blocks;

static int add_elements(void *context, const Datatype *element, int64_t offset, int64_t count)
{
    Blocks *blocks = context;
    const int64_t run = blocks->section->run, end = offset + count * element->size;
    for (int64_t size; offset < end; offset += size, blocks->count++) {
        const int64_t room = (int64_t)size_min((size_t)(run - offset % run), (size_t)(end - offset));
        /* An element that lies across a gap goes as bytes. */
        const int64_t rest_of_element = (end - offset) % element->size;
        const bool whole = !rest_of_element && room >= element->size;
        size = whole                                       ? room - room % element->size
               : rest_of_element && rest_of_element < room ? rest_of_element
                                                           : room;
        if (blocks->types) {
            blocks->lengths[blocks->count] = whole ? size / element->size : size;
            blocks->displacements[blocks->count] = section_displacement(blocks->section, offset);
            blocks->types[blocks->count] = whole ? datatype_handle(element) : MPI_BYTE;
        }
    }
    return MPI_SUCCESS;
}

static int make_irregular(const ArraySection *section, SectionUse use, MPI_Datatype *result)
{
    Blocks blocks = {.section = section};
    datatype_walk_elements(use.type, 0, use.count * use.type->size, add_elements, &blocks);
    const size_t count = (size_t)blocks.count;
    blocks = (Blocks){section, 0, memory_zeroed(count, sizeof(int64_t)),
                      memory_zeroed(count, sizeof(int64_t)), memory_zeroed(count, sizeof(MPI_Datatype))};
    int error = blocks.lengths && blocks.displacements && blocks.types ? MPI_SUCCESS : error_no_memory();
    if (!error)
        error = datatype_walk_elements(use.type, 0, use.count * use.type->size, add_elements, &blocks);
    if (!error)
        error = make_struct(blocks.count, blocks.lengths, blocks.displacements, blocks.types, result);
    free(blocks.lengths);
    free(blocks.displacements);
    free(blocks.types);
    return error;
}

/* The type or its basic type, if no element of that lies across a gap. */
static const Datatype *unit_of(const ArraySection *section, const Datatype *type)
{
    if (type->true_lb >= 0 && type->true_lb + type->true_extent <= type->extent &&
        section->run % type->extent == 0)
        return type;
    const Datatype *basic = type->dense && type->true_lb == 0 ? type->basic : NULL;
    return basic && basic->dense && section->run % basic->extent == 0 ? basic : NULL;
}

static int check_use(const ArraySection *section, SectionUse use)
{
    const int64_t size = section_size(section, section->rank);
    const Span span = datatype_span(use.type, use.partitions * use.count);
    if (span.low < 0 || span.low + span.size > size)
        return error_new(
            MPI_ERR_BUFFER,
            "the array section has %lld bytes, and the count and datatype reach from %lld to %lld",
            (long long)size, (long long)span.low, (long long)(span.low + span.size));
    const int64_t partition = use.count * use.type->extent, step = section_size(section, section->rank - 1);
    if (use.partitions > 1 && (partition <= 0 || partition % step))
        return error_new(
            MPI_ERR_BUFFER,
            "a partition has %lld bytes, and in this array section it must have a multiple of %lld",
            (long long)partition, (long long)step);
    return MPI_SUCCESS;
}

/* Gives a type the extent that leads from one partition to the next. */
static int space_out(const ArraySection *section, SectionUse use, MPI_Datatype *type)
{
    const int64_t lower = 0, extent = section_displacement(section, use.count * use.type->extent);
    const Argument arguments[FIELDS_MAX] = {numbers(1, &lower), numbers(1, &extent)};
    const MPI_Datatype partition = *type;
    const int error = datatype_derive(MPI_COMBINER_RESIZED, arguments, &partition, 1, type);
    drop(partition);
    return error;
}

int datatype_over_section(const ArraySection *section, SectionUse use, Datatype **result, bool *regular)
{
    const Datatype *unit = unit_of(section, use.type);
    MPI_Datatype made = NULL;
    int error = check_use(section, use);
    if (!error)
        error = unit ? make_regular(section, section->rank, use.count * use.type->extent, unit, &made)
                     : make_irregular(section, use, &made);
    if (!error && use.partitions > 1)
        error = space_out(section, use, &made);
    if (error)
        return error;
    *result = (Datatype *)made;
    (*result)->committed = true;
    *regular = unit != NULL;
    return MPI_SUCCESS;
}
